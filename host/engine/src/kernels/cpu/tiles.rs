//! The two inner loops: a few rows of input against sixteen outputs, in integers or in floats.
//!
//! Outputs lie across the lanes and inputs are broadcast, so there is no horizontal sum, and each
//! weight that is loaded serves every row of the tile.

use std::array;

use bytemuck::{Pod, Zeroable};

use super::simd::{Float, LANES, Simd};
use crate::kernels::quantise::GROUP;

/// Six rows' sums, one load of weights and two temporaries fill AVX2's sixteen registers.
const TILE_ROWS: usize = 6;

/// How far ahead of the integer loop weights are fetched: two blocks.
const PREFETCH_BYTES: usize = 2 * size_of::<Block>();

/// One group of the int8 weights of sixteen outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    /// For each two inputs, each output's two weights.
    pub pairs: [[[i8; 2]; LANES]; GROUP / 2],
    pub scales: [f32; LANES],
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

/// Adds each input group times `block` to that row's `totals`.
#[inline(always)]
pub fn add_block<S: Simd>(
    simd: S,
    block: &Block,
    inputs: &[InputGroup],
    totals: &mut [[f32; LANES]],
) {
    for_each_tile!(totals.len(), |first, HEIGHT| {
        integer_tile::<S, HEIGHT>(
            simd,
            block,
            &inputs[first..][..HEIGHT],
            &mut totals[first..][..HEIGHT],
        )
    });
}

#[inline(always)]
fn integer_tile<S: Simd, const HEIGHT: usize>(
    simd: S,
    block: &Block,
    inputs: &[InputGroup],
    totals: &mut [[f32; LANES]],
) {
    let mut sums = [simd.zero_sums(); HEIGHT];
    for (index, pairs) in block.pairs.iter().enumerate() {
        simd.prefetch(pairs.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES));
        let weights = simd.load_pairs(pairs);
        for row in 0..HEIGHT {
            sums[row] = simd.dot_add(weights, inputs[row].pairs[index], sums[row]);
        }
    }
    let weight_scales = simd.load(&block.scales);
    for row in 0..HEIGHT {
        let scales = simd.multiply(weight_scales, simd.splat(inputs[row].scale));
        let total = simd.multiply_add(simd.to_floats(sums[row]), scales, simd.load(&totals[row]));
        totals[row] = simd.store(total);
    }
}

/// Adds each input row times `panel` to that row's `totals`. Rows start `stride` values apart.
#[inline(always)]
pub fn add_panel<S: Simd, F: Float>(
    simd: S,
    panel: &[[F; LANES]],
    inputs: &[f32],
    stride: usize,
    totals: &mut [[f32; LANES]],
) {
    for_each_tile!(totals.len(), |first, HEIGHT| {
        let inputs = array::from_fn(|row| &inputs[(first + row) * stride..]);
        float_tile::<S, F, HEIGHT>(simd, panel, inputs, &mut totals[first..][..HEIGHT])
    });
}

#[inline(always)]
fn float_tile<S: Simd, F: Float, const HEIGHT: usize>(
    simd: S,
    panel: &[[F; LANES]],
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
        let weights = F::load(simd, &panel[index]);
        for row in 0..HEIGHT {
            sums[row] = simd.multiply_add(weights, simd.splat(inputs[row][index]), sums[row]);
        }
    }
    for row in 0..HEIGHT {
        totals[row] = simd.store(sums[row]);
    }
}
