//! Weight matrices in panels of sixteen outputs, each contiguous in the order that it is read.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{
    arena::{Arena, Region},
    simd::{LANES, Simd},
    tiles::{Block, InputGroup, TASK_PANELS, add_float_panel, add_int8_task},
};
use crate::{
    Error, Precision,
    kernels::quantise::{GROUP, quantise},
    weights::Rows,
};

/// Rows up to which a task's totals are kept on the stack: with so few, allocating would show.
const STACK_ROWS: usize = 8;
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
        let panels = outputs.div_ceil(LANES).next_multiple_of(TASK_PANELS);
        let region = arena.allocate(panels * panel_bytes)?;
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
            Precision::Full => self.map_tasks(arena, rows, |weights, totals| {
                let panels = bytemuck::cast_slice::<_, [f32; LANES]>(weights).chunks(self.inputs);
                for (panel, totals) in panels.zip(totals.chunks_mut(rows)) {
                    let next = panel.as_ptr_range().end;
                    simd.vectorise(
                        #[inline(always)]
                        || add_float_panel(simd, panel, next, input, self.inputs, totals),
                    );
                }
            }),
            Precision::Int8 => {
                let groups = self.quantise_input(simd, input, rows);
                self.map_tasks(arena, rows, |weights, totals| {
                    simd.vectorise(
                        #[inline(always)]
                        || add_int8_task(simd, bytemuck::cast_slice(weights), &groups, totals),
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

    /// Runs `multiply` on each task's panels, in parallel, and lays the totals out as `[rows, outputs]`.
    fn map_tasks(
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
            .for_each(|(index, weights)| {
                let totals: &mut [[f32; LANES]] = if rows <= STACK_ROWS {
                    &mut [[0.0; LANES]; TASK_PANELS * STACK_ROWS][..TASK_PANELS * rows]
                } else {
                    &mut vec![[0.0; LANES]; TASK_PANELS * rows]
                };
                multiply(weights, totals);
                let columns = (index * TASK_PANELS * LANES..self.outputs).step_by(LANES);
                for (panel, column) in totals.chunks(rows).zip(columns) {
                    for (row, lanes) in panel.iter().enumerate() {
                        // SAFETY: the row and the columns are in range, and no other panel has these columns.
                        unsafe {
                            cells.write(row * self.outputs + column, lanes, self.outputs - column)
                        };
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
    /// Writes as many of the lanes as there is `room` for.
    ///
    /// # Safety
    ///
    /// Those cells must lie within the allocation, and no other thread may touch them.
    #[inline(always)]
    unsafe fn write(&self, offset: usize, lanes: &[f32; LANES], room: usize) {
        // SAFETY: guaranteed by the caller. The usual case has a fixed size, so that it is inlined.
        unsafe {
            if room >= LANES {
                self.0.add(offset).cast::<[f32; LANES]>().write(*lanes);
            } else {
                self.0
                    .add(offset)
                    .copy_from_nonoverlapping(lanes.as_ptr(), room);
            }
        }
    }
}
