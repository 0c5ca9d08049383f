//! The two inner loops: a few rows of input against sixteen outputs, in integers or in floats.
//!
//! Outputs lie across the lanes and inputs are broadcast, so there is no horizontal sum, and each
//! weight that is loaded serves every row of the tile.

use std::{array, ptr};

use bytemuck::{Pod, Zeroable};

use super::simd::{Float, LANES, Simd};
use crate::kernels::quantise::GROUP;

/// Six rows' sums, one load of weights and two temporaries fill AVX2's sixteen registers.
const TILE_ROWS: usize = 6;

/// Panels that one parallel task multiplies, side by side where the registers allow.
pub const TASK_PANELS: usize = 4;

/// One group of the int8 weights of sixteen outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    /// For each two inputs, each output's two weights.
    pub pairs: [[[i8; 2]; LANES]; GROUP / 2],
    pub scales: [f32; LANES],
}

/// The cache lines that a block's weights fill.
const BLOCK_LINES: usize = GROUP / 4;

impl Block {
    /// Fetches a block's worth from `distance` bytes on, over the course of `tiles` tiles.
    #[inline(always)]
    fn prefetcher(&self, distance: usize, tiles: usize) -> Prefetcher {
        let address = ptr::from_ref(self).cast::<u8>().wrapping_add(distance);
        Prefetcher {
            address,
            step: size_of::<Self>().div_ceil(BLOCK_LINES * tiles),
        }
    }
}

/// One group of an input row. Without VNNI, 16 bits multiply as fast as 8, and lose next to nothing.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct InputGroup {
    pub pairs: [[i16; 2]; GROUP / 2],
    pub scale: f32,
}

/// Splits `$rows` into nearly equal tiles and runs `$body` for each, with its height as a constant.
macro_rules! for_each_tile {
    ($rows:expr, |$first:ident, $height:ident| $body:expr) => {
        let mut $first = 0;
        for tiles_left in (1..=$rows.div_ceil(TILE_ROWS)).rev() {
            // Only the last two tiles share out their rows: a tile of one or two is inefficient.
            let height = match tiles_left {
                1 => $rows - $first,
                2 => ($rows - $first).div_ceil(2),
                _ => TILE_ROWS,
            };
            for_each_tile!(@match height, $height, $body, 1 2 3 4 5 6);
            $first += height;
        }
    };
    (@match $value:ident, $height:ident, $body:expr, $($case:literal)*) => {
        match $value {
            $($case => {
                const $height: usize = $case;
                $body
            })*
            _ => unreachable!("no tile is higher than TILE_ROWS"),
        }
    };
}

/// Asks for memory at an even pace, so that fetching overlaps the arithmetic of every tile.
struct Prefetcher {
    address: *const u8,
    step: usize,
}

impl Prefetcher {
    #[inline(always)]
    fn advance(&mut self, simd: impl Simd) {
        simd.prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}

/// Adds `inputs`, which are `[groups, rows]`, times `weights` to `totals`, which are `[panels, rows]`.
#[inline(always)]
pub fn add_int8_task<S: Simd>(
    simd: S,
    weights: &[Block],
    inputs: &[InputGroup],
    totals: &mut [[f32; LANES]],
) {
    let (groups, rows) = (weights.len() / TASK_PANELS, totals.len() / TASK_PANELS);
    if rows == 1 {
        // One row is bound by memory, which serves several streams faster than one.
        for group in 0..groups {
            let blocks = array::from_fn(|panel| &weights[panel * groups + group]);
            let mut ahead = blocks.map(|block| block.prefetcher(512, 1));
            int8_tile::<S, TASK_PANELS, 1>(simd, blocks, &mut ahead, &inputs[group..], totals, 1);
        }
    } else if S::FITS_ALL_PANELS {
        add_int8_panels::<S, TASK_PANELS>(simd, weights, inputs, totals);
    } else {
        for (panel, totals) in weights.chunks(groups).zip(totals.chunks_mut(rows)) {
            add_int8_panels::<S, 1>(simd, panel, inputs, totals);
        }
    }
}

/// Multiplies `WIDTH` panels side by side.
#[inline(always)]
fn add_int8_panels<S: Simd, const WIDTH: usize>(
    simd: S,
    panels: &[Block],
    inputs: &[InputGroup],
    totals: &mut [[f32; LANES]],
) {
    let (groups, rows) = (panels.len() / WIDTH, totals.len() / WIDTH);
    for group in 0..groups {
        let blocks: [_; WIDTH] = array::from_fn(|panel| &panels[panel * groups + group]);
        let inputs = &inputs[group * rows..];
        let tiles = rows.div_ceil(TILE_ROWS);
        let mut ahead = blocks.map(|block| block.prefetcher(2 * size_of::<Block>(), tiles));
        for_each_tile!(rows, |first, HEIGHT| {
            let (inputs, totals) = (&inputs[first..], &mut totals[first..]);
            int8_tile::<S, WIDTH, HEIGHT>(simd, blocks, &mut ahead, inputs, totals, rows)
        });
    }
}

/// The totals of neighbouring panels are `stride` apart.
#[inline(always)]
fn int8_tile<S: Simd, const WIDTH: usize, const HEIGHT: usize>(
    simd: S,
    blocks: [&Block; WIDTH],
    ahead: &mut [Prefetcher; WIDTH],
    inputs: &[InputGroup],
    totals: &mut [[f32; LANES]],
    stride: usize,
) {
    let inputs = &inputs[..HEIGHT];
    let mut sums = [[simd.zero_sums(); HEIGHT]; WIDTH];
    for line in 0..BLOCK_LINES {
        for panel in 0..WIDTH {
            ahead[panel].advance(simd);
            for half in 0..2 {
                let index = 2 * line + half;
                let weights = simd.load_pairs(&blocks[panel].pairs[index]);
                for row in 0..HEIGHT {
                    sums[panel][row] =
                        simd.dot_add(weights, inputs[row].pairs[index], sums[panel][row]);
                }
            }
        }
    }
    for panel in 0..WIDTH {
        let weight_scales = simd.load(&blocks[panel].scales);
        for row in 0..HEIGHT {
            let total = &mut totals[panel * stride + row];
            let scales = simd.multiply(weight_scales, simd.splat(inputs[row].scale));
            let sum = simd.to_floats(sums[panel][row]);
            *total = simd.store(simd.multiply_add(sum, scales, simd.load(total)));
        }
    }
}

/// Adds each input row times `panel` to that row's `totals`, and prefetches the `next` panel.
/// Rows start `stride` values apart.
#[inline(always)]
pub fn add_float_panel<S: Simd, F: Float>(
    simd: S,
    panel: &[[F; LANES]],
    next: *const [F; LANES],
    inputs: &[f32],
    stride: usize,
    totals: &mut [[f32; LANES]],
) {
    let step = size_of::<[F; LANES]>().div_ceil(totals.len().div_ceil(TILE_ROWS));
    let mut ahead = Prefetcher {
        address: next.cast(),
        step,
    };
    for_each_tile!(totals.len(), |first, HEIGHT| {
        let inputs = array::from_fn(|row| &inputs[(first + row) * stride..]);
        float_tile::<S, F, HEIGHT>(
            simd,
            panel,
            &mut ahead,
            inputs,
            &mut totals[first..][..HEIGHT],
        )
    });
}

#[inline(always)]
fn float_tile<S: Simd, F: Float, const HEIGHT: usize>(
    simd: S,
    panel: &[[F; LANES]],
    ahead: &mut Prefetcher,
    mut inputs: [&[f32]; HEIGHT],
    totals: &mut [[f32; LANES]],
) {
    let mut sums = [simd.splat(0.0); HEIGHT];
    for row in 0..HEIGHT {
        // Checked here once, so that the loop below has no bounds checks.
        inputs[row] = &inputs[row][..panel.len()];
        sums[row] = simd.load(&totals[row]);
    }
    for index in 0..panel.len() {
        ahead.advance(simd);
        let weights = F::load(simd, &panel[index]);
        for row in 0..HEIGHT {
            sums[row] = simd.multiply_add(weights, simd.splat(inputs[row][index]), sums[row]);
        }
    }
    for row in 0..HEIGHT {
        totals[row] = simd.store(sums[row]);
    }
}
