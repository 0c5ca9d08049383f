//! Weight matrices in panels of sixteen outputs, each contiguous in the order that it is read.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{
    arena::{Arena, Region},
    simd::{LANES, Simd},
    tiles::{Block, InputGroup, add_block, add_panel},
};
use crate::{
    Error, Precision,
    kernels::quantise::{GROUP, quantise},
    weights::Rows,
};

/// Panels in one parallel task: a few microseconds of work at one row.
const TASK_PANELS: usize = 4;
/// Rows from which quantising the input is worth sharing out.
const PARALLEL_ROWS: usize = 8;

/// A panel is a [`Block`] for each group of inputs, or at full precision a float for each input
/// and lane. Outputs and groups are padded with zeros.
pub struct Matrix {
    pub outputs: usize,
    pub inputs: usize,
    precision: Precision,
    panel_bytes: usize,
    region: Region,
}

impl Matrix {
    pub fn new(
        outputs: usize,
        inputs: usize,
        precision: Precision,
        arena: &mut Arena,
    ) -> Result<Self, Error> {
        let panel_bytes = match precision {
            Precision::Full => inputs * size_of::<[f32; LANES]>(),
            Precision::Int8 => inputs.div_ceil(GROUP) * size_of::<Block>(),
        };
        let region = arena.allocate(outputs.div_ceil(LANES) * panel_bytes)?;
        Ok(Self {
            outputs,
            inputs,
            precision,
            panel_bytes,
            region,
        })
    }

    pub fn write_rows(&self, simd: impl Simd, arena: &mut Arena, first_row: usize, rows: Rows<'_>) {
        let end_row = first_row + rows.count();
        let panels = arena
            .get_mut::<u8>(&self.region)
            .par_chunks_mut(self.panel_bytes)
            .enumerate();
        let touched = panels.take(end_row.div_ceil(LANES)).skip(first_row / LANES);
        touched.for_each(|(index, panel)| {
            let mut values = vec![0.0; self.inputs];
            for row in first_row.max(index * LANES)..end_row.min((index + 1) * LANES) {
                simd.vectorise(
                    #[inline(always)]
                    || {
                        rows.read(row - first_row, &mut values);
                        self.write_lane(panel, row % LANES, &values);
                    },
                );
            }
        });
    }

    #[inline(always)]
    fn write_lane(&self, panel: &mut [u8], lane: usize, values: &[f32]) {
        match self.precision {
            Precision::Full => {
                let panel: &mut [[f32; LANES]] = bytemuck::cast_slice_mut(panel);
                for (lanes, value) in panel.iter_mut().zip(values) {
                    lanes[lane] = *value;
                }
            }
            Precision::Int8 => {
                let panel: &mut [Block] = bytemuck::cast_slice_mut(panel);
                for (block, group) in panel.iter_mut().zip(values.chunks(GROUP)) {
                    let mut pairs = [[0; 2]; GROUP / 2];
                    block.scales[lane] = quantise(group, pairs.as_flattened_mut());
                    for (lanes, pair) in block.pairs.iter_mut().zip(pairs) {
                        lanes[lane] = pair;
                    }
                }
            }
        }
    }

    /// Appends one row of the matrix to `values`.
    pub fn read_row(&self, arena: &Arena, row: usize, values: &mut Vec<f32>) {
        let panel =
            &arena.get::<u8>(&self.region)[row / LANES * self.panel_bytes..][..self.panel_bytes];
        let lane = row % LANES;
        match self.precision {
            Precision::Full => {
                let panel: &[[f32; LANES]] = bytemuck::cast_slice(panel);
                values.extend(panel.iter().map(|lanes| lanes[lane]));
            }
            Precision::Int8 => {
                let row = bytemuck::cast_slice::<_, Block>(panel)
                    .iter()
                    .flat_map(|block| {
                        let levels = block.pairs.iter().flat_map(move |lanes| lanes[lane]);
                        levels.map(move |level| f32::from(level) * block.scales[lane])
                    });
                values.extend(row.take(self.inputs));
            }
        }
    }

    /// `[rows, inputs]` times the transposed matrix gives `[rows, outputs]`.
    pub fn multiply(&self, simd: impl Simd, arena: &Arena, input: &[f32]) -> Vec<f32> {
        let rows = input.len() / self.inputs;
        match self.precision {
            Precision::Full => self.map_panels(arena, rows, |panel, totals| {
                let panel: &[[f32; LANES]] = bytemuck::cast_slice(panel);
                simd.vectorise(
                    #[inline(always)]
                    || add_panel(simd, panel, input, self.inputs, totals),
                );
            }),
            Precision::Int8 => {
                let groups = self.quantise_input(simd, input, rows);
                self.map_panels(arena, rows, |panel, totals| {
                    let panel: &[Block] = bytemuck::cast_slice(panel);
                    simd.vectorise(
                        #[inline(always)]
                        || {
                            for (block, inputs) in panel.iter().zip(groups.chunks_exact(rows)) {
                                add_block(simd, block, inputs, totals);
                            }
                        },
                    );
                })
            }
        }
    }

    /// Returns `[groups, rows]`, so that all that one block is multiplied by lies together.
    fn quantise_input(&self, simd: impl Simd, input: &[f32], rows: usize) -> Vec<InputGroup> {
        let count = self.inputs.div_ceil(GROUP);
        let mut groups = vec![InputGroup::zeroed(); count * rows];
        let columns = groups.par_chunks_mut(rows).enumerate();
        columns
            .with_min_len(if rows < PARALLEL_ROWS { count } else { 1 })
            .for_each(|(index, column)| {
                let range = index * GROUP..self.inputs.min((index + 1) * GROUP);
                simd.vectorise(
                    #[inline(always)]
                    || {
                        for (group, row) in column.iter_mut().zip(input.chunks_exact(self.inputs)) {
                            group.scale =
                                quantise(&row[range.clone()], group.pairs.as_flattened_mut());
                        }
                    },
                );
            });
        groups
    }

    /// Runs `multiply` on every panel, in parallel, and lays the totals out as `[rows, outputs]`.
    fn map_panels(
        &self,
        arena: &Arena,
        rows: usize,
        multiply: impl Fn(&[u8], &mut [[f32; LANES]]) + Sync,
    ) -> Vec<f32> {
        let mut output = Vec::with_capacity(rows * self.outputs);
        let cells = SharedCells(output.as_mut_ptr());
        let tasks = arena
            .get::<u8>(&self.region)
            .par_chunks(TASK_PANELS * self.panel_bytes);
        tasks
            .enumerate()
            .with_max_len(1)
            .for_each(|(task, panels)| {
                let mut totals = vec![[0.0; LANES]; rows];
                for (index, panel) in panels.chunks_exact(self.panel_bytes).enumerate() {
                    totals.fill([0.0; LANES]);
                    multiply(panel, &mut totals);
                    let column = (task * TASK_PANELS + index) * LANES;
                    let width = LANES.min(self.outputs - column);
                    for (row, lanes) in totals.iter().enumerate() {
                        // SAFETY: the row and the columns are in range, and no other panel has these columns.
                        unsafe { cells.write(row * self.outputs + column, &lanes[..width]) };
                    }
                }
            });
        // SAFETY: the panels cover all columns, and each has written all of its rows.
        unsafe { output.set_len(rows * self.outputs) };
        output
    }
}

/// An output that threads fill by columns, which slices cannot express.
struct SharedCells(*mut f32);

// SAFETY: the only access is `write`, whose callers keep to cells of their own.
unsafe impl Sync for SharedCells {}

impl SharedCells {
    /// # Safety
    ///
    /// The cells must lie within the allocation, and no other thread may touch them.
    unsafe fn write(&self, offset: usize, values: &[f32]) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0
                .add(offset)
                .copy_from_nonoverlapping(values.as_ptr(), values.len())
        };
    }
}
