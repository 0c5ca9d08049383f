//! Weight matrices on the GPU, split by rows into buffers that fit WebGPU's default limits.

use std::{mem, ops::Range};

use burn::tensor::{Device, Tensor, TensorData};

use super::shader::{Buffer, Shader, integers};
use crate::{
    Precision,
    kernels::quantise::{GROUP, quantise},
    weights::Rows,
};

/// A quarter of the default limit on a binding, which also bounds what loading holds in memory.
const SHARD_BYTES: usize = 32 << 20;
/// Keeps a shard's grid below the limit of 65,535 workgroups.
const SHARD_ROWS: usize = 1 << 18;
/// As in `linear.wgsl`.
const WORKGROUP_OUTPUTS: usize = 8;

const FULL_WEIGHTS: &str = include_str!("shaders/weights_full.wgsl");
const INT8_WEIGHTS: &str = include_str!("shaders/weights_int8.wgsl");
const EMBED: &str = include_str!("shaders/embed.wgsl");
const LINEAR: &str = include_str!("shaders/linear.wgsl");

/// A row is its floats, or else its bytes followed by the scales of their groups.
pub struct Matrix {
    pub outputs: usize,
    pub inputs: usize,
    precision: Precision,
    row_words: usize,
    shards: Vec<Shard>,
}

struct Shard {
    rows: Range<usize>,
    rows_missing: usize,
    /// The rows that have arrived, until the last one does.
    staged: Vec<i32>,
    buffer: Option<Buffer>,
}

impl Matrix {
    pub fn new(outputs: usize, inputs: usize, precision: Precision) -> Self {
        let row_words = match precision {
            Precision::Full => inputs,
            Precision::Int8 => inputs / 4 + inputs.div_ceil(GROUP),
        };
        let shard_rows = SHARD_ROWS.min(SHARD_BYTES / (4 * row_words));
        let shard = |start: usize| {
            let rows = start..outputs.min(start + shard_rows);
            Shard {
                rows_missing: rows.len(),
                rows,
                staged: Vec::new(),
                buffer: None,
            }
        };
        let shards = (0..outputs).step_by(shard_rows).map(shard).collect();
        Self {
            outputs,
            inputs,
            precision,
            row_words,
            shards,
        }
    }

    pub fn write_rows(&mut self, first_row: usize, rows: Rows<'_>, device: &Device) {
        let shard_rows = self.shards[0].rows.len();
        let mut values = vec![0.0; self.inputs];
        for row in first_row..first_row + rows.count() {
            rows.read(row - first_row, &mut values);
            let shard = &mut self.shards[row / shard_rows];
            let length = shard.rows.len() * self.row_words;
            shard.staged.resize(length, 0);
            let words = &mut shard.staged[row % shard_rows * self.row_words..][..self.row_words];
            encode_row(&values, self.precision, words);

            shard.rows_missing -= 1;
            if shard.rows_missing == 0 {
                let data = TensorData::new(mem::take(&mut shard.staged), [length]);
                shard.buffer = Some(integers(Tensor::from_data(data, device)));
                // Lets go of the copy in main memory. A failure shows again in the first pass.
                device.flush().ok();
            }
        }
    }

    /// Fills `[rows, inputs]` with the matrix's rows for `tokens`.
    pub fn embed(&self, rows: usize, tokens: &Buffer, output: &Buffer) {
        for (shard, weights) in self.loaded_shards() {
            self.shader(EMBED, shard)
                .launch([1, rows], &[weights, tokens, output]);
        }
    }

    /// Fills `[rows, outputs]` with `input` times the transposed matrix. `row_count` holds `rows`.
    pub fn multiply(&self, rows: usize, row_count: &Buffer, input: &Buffer, output: &Buffer) {
        let tile_rows = match rows {
            1 => 1,
            2..=4 => 4,
            _ => 8,
        };
        for (shard, weights) in self.loaded_shards() {
            let grid = [
                shard.len().div_ceil(WORKGROUP_OUTPUTS),
                rows.div_ceil(tile_rows),
            ];
            self.shader(LINEAR, shard)
                .size("OUTPUTS", self.outputs)
                .size("TILE_ROWS", tile_rows)
                .launch(grid, &[weights, row_count, input, output]);
        }
    }

    fn loaded_shards(&self) -> impl Iterator<Item = (&Range<usize>, &Buffer)> {
        let shards = self.shards.iter();
        shards.map(|shard| {
            (
                &shard.rows,
                shard.buffer.as_ref().expect("loading has finished"),
            )
        })
    }

    fn shader(&self, body: &'static str, shard: &Range<usize>) -> Shader {
        let weights = match self.precision {
            Precision::Full => FULL_WEIGHTS,
            Precision::Int8 => INT8_WEIGHTS,
        };
        Shader::new(&[weights, body])
            .size("QUADS", self.inputs / 4)
            .size("GROUP_QUADS", GROUP / 4)
            .size("ROW_WORDS", self.row_words)
            .size("SHARD_START", shard.start)
            .size("SHARD_ROWS", shard.len())
    }
}

fn encode_row(values: &[f32], precision: Precision, words: &mut [i32]) {
    match precision {
        Precision::Full => words.copy_from_slice(bytemuck::cast_slice(values)),
        Precision::Int8 => {
            let (levels, scales) = words.split_at_mut(values.len() / 4);
            let levels = bytemuck::cast_slice_mut::<_, i8>(levels).chunks_mut(GROUP);
            for ((group, levels), scale) in values.chunks(GROUP).zip(levels).zip(scales) {
                *scale = bytemuck::cast(quantise(group, levels));
            }
        }
    }
}
