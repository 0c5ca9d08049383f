//! Weight matrices on the GPU, split by outputs into buffers that the adapter can bind.

use std::{collections::HashMap, ops::Range};

#[cfg(not(target_family = "wasm"))]
use rayon::prelude::*;

use super::{
    adapter::Adapter,
    buffer::Buffer,
    shader::{Shader, wgsl},
};
use crate::{
    Error, Precision,
    kernels::{
        MatrixShape, Pairs,
        quantise::{GROUP, quantise},
    },
    weights::Rows,
};

/// Keeps a shard's grid below the limit of 65,535 workgroups.
const MAX_SHARD_QUADS: usize = 65_535;
/// Rows wait in main memory until about this many words can be uploaded together.
const UPLOAD_WORDS: usize = 1 << 20;

/// Blocks of four outputs by four inputs, laid out as in `weights_*.wgsl`. A quad is four neighbouring
/// values. The outputs of a pair are neighbours, so that one thread gets both.
pub struct Matrix {
    pub shape: MatrixShape,
    precision: Precision,
    /// The words that a quad of outputs takes.
    quad_words: usize,
    pub shards: Vec<Shard>,
    /// The uploads that have some of their rows, by their first quad.
    uploads: HashMap<usize, Upload>,
}

pub struct Shard {
    /// Its quads of outputs.
    pub quads: Range<usize>,
    pub buffer: Buffer,
}

struct Upload {
    words: Vec<u32>,
    rows_missing: usize,
}

impl Matrix {
    pub fn new(adapter: &Adapter, shape: MatrixShape, precision: Precision) -> Result<Self, Error> {
        // Each quad starts on a cache line of 128 bytes.
        let quad_words = (4 * row_words(shape.inputs, precision)).next_multiple_of(32);
        let quads = shape.outputs.div_ceil(4);
        let shard_quads = (adapter.binding_bytes / (4 * quad_words)).clamp(1, MAX_SHARD_QUADS);
        let shard = |start: usize| {
            let quads = start..quads.min(start + shard_quads);
            let buffer = Buffer::new(adapter, [quads.len(), quad_words])?;
            Ok(Shard { quads, buffer })
        };
        Ok(Self {
            shape,
            precision,
            quad_words,
            shards: (0..quads)
                .step_by(shard_quads)
                .map(shard)
                .collect::<Result<_, Error>>()?,
            uploads: HashMap::new(),
        })
    }

    pub fn write_rows(&mut self, adapter: &Adapter, first_row: usize, rows: Rows<'_>) {
        let (inputs, precision) = (self.shape.inputs, self.precision);
        let row_words = row_words(inputs, precision);
        let mut encoded = vec![0; rows.count() * row_words];
        #[cfg(target_family = "wasm")]
        let encoded_rows = encoded.chunks_mut(row_words);
        #[cfg(not(target_family = "wasm"))]
        let encoded_rows = encoded.par_chunks_mut(row_words);
        encoded_rows.enumerate().for_each(|(row, words)| {
            let mut values = vec![0.0; inputs];
            rows.read(row, &mut values);
            encode_row(&values, precision, words);
        });
        for (row, words) in (first_row..).zip(encoded.chunks(row_words)) {
            self.stage(adapter, stored_output(row, self.shape.pairs), words);
        }
    }

    /// Puts a row among its neighbours, and uploads them once they are all there.
    fn stage(&mut self, adapter: &Adapter, output: usize, row: &[u32]) {
        let quad = output / 4;
        let shard = &self.shards[quad / self.shards[0].quads.len()];
        let upload_quads = UPLOAD_WORDS.div_ceil(self.quad_words);
        let start = quad - (quad - shard.quads.start) % upload_quads;
        let end = shard.quads.end.min(start + upload_quads);
        let upload = self.uploads.entry(start).or_insert_with(|| Upload {
            words: vec![0; (end - start) * self.quad_words],
            rows_missing: self.shape.outputs.min(4 * end) - 4 * start,
        });
        let words = &mut upload.words[(quad - start) * self.quad_words..][..self.quad_words];
        match self.precision {
            Precision::Full => interleave::<4>(row, output % 4, words),
            Precision::Int8 => interleave::<1>(row, output % 4, words),
        }

        upload.rows_missing -= 1;
        if upload.rows_missing == 0 {
            let offset = (start - shard.quads.start) as u64 * shard.buffer.row_bytes();
            let bytes = bytemuck::cast_slice(&upload.words);
            adapter.queue.write_buffer(&shard.buffer.raw, offset, bytes);
            // Lets wgpu release its copy. A failure shows when loading finishes.
            adapter.queue.submit([]);
            self.uploads.remove(&start);
        }
    }

    /// Gives a shader access to one shard.
    pub fn bind(&self, shard: &Shard, shader: Shader) -> Shader {
        let (piece, block_words) = match self.precision {
            Precision::Full => (wgsl!("weights_full"), 16),
            Precision::Int8 => (wgsl!("weights_int8"), 4),
        };
        shader
            .piece(piece)
            .size("INPUT_QUADS", self.shape.inputs / 4)
            .size("GROUP_QUADS", GROUP / 4)
            .size("STRIDE", self.quad_words / block_words)
            .size("SHARD_START", shard.quads.start)
            .size("SHARD_QUADS", shard.quads.len())
            .buffer("weights", &shard.buffer)
    }
}

/// Where a row of the checkpoint goes. `load_bias` in `linear.wgsl` has the inverse.
fn stored_output(row: usize, pairs: Pairs) -> usize {
    if row >= pairs.outputs {
        return row;
    }
    let within = row % (2 * pairs.distance);
    row - within + 2 * (within % pairs.distance) + within / pairs.distance
}

fn row_words(inputs: usize, precision: Precision) -> usize {
    match precision {
        Precision::Full => inputs,
        Precision::Int8 => inputs / 4 + inputs.div_ceil(GROUP),
    }
}

/// A row is its floats, or else its bytes followed by the scales of their groups.
fn encode_row(values: &[f32], precision: Precision, words: &mut [u32]) {
    match precision {
        Precision::Full => words.copy_from_slice(bytemuck::cast_slice(values)),
        Precision::Int8 => {
            let (levels, scales) = words.split_at_mut(values.len() / 4);
            let levels = bytemuck::cast_slice_mut::<_, i8>(levels).chunks_mut(GROUP);
            for ((group, levels), scale) in values.chunks(GROUP).zip(levels).zip(scales) {
                *scale = quantise(group, levels).to_bits();
            }
        }
    }
}

/// Spreads one of a quad's four rows over its blocks, `WORDS` to each.
fn interleave<const WORDS: usize>(row: &[u32], index: usize, quad: &mut [u32]) {
    let (blocks, _) = quad.as_chunks_mut::<WORDS>().0.as_chunks_mut::<4>();
    for (block, words) in blocks.iter_mut().zip(row.as_chunks::<WORDS>().0) {
        block[index] = *words;
    }
}
