//! Symmetric quantisation of a group of values to integers that share a scale.

/// Values that share a scale. Sums of this many 8-bit by 16-bit products fit 32 bits.
pub const GROUP: usize = 128;

/// An integer type that values are rounded to.
pub trait Level: Copy {
    const LARGEST: f32;

    fn from_low_bits(bits: u32) -> Self;
}

impl Level for i8 {
    const LARGEST: f32 = i8::MAX as f32;

    #[inline(always)]
    fn from_low_bits(bits: u32) -> Self {
        bits as Self
    }
}

impl Level for i16 {
    const LARGEST: f32 = i16::MAX as f32;

    #[inline(always)]
    fn from_low_bits(bits: u32) -> Self {
        bits as Self
    }
}

/// Adding 1.5 × 2²³ rounds a small float and leaves the integer in the sum's low bits. Unlike
/// `round` and `as`, that vectorises on every processor.
pub const ROUNDER: f32 = 12_582_912.0;

/// Fills the start of `levels` and returns the scale that turns them back into `values`.
#[inline(always)]
pub fn quantise<L: Level>(values: &[f32], levels: &mut [L]) -> f32 {
    // Magnitudes order as their bits do, and an integer maximum vectorises.
    let largest_bits = values
        .iter()
        .fold(0, |largest, value| value.abs().to_bits().max(largest));
    let scale = f32::from_bits(largest_bits) / L::LARGEST;
    let inverse = if scale.is_normal() {
        scale.recip()
    } else {
        0.0
    };
    for (level, value) in levels.iter_mut().zip(values) {
        *level = L::from_low_bits((value * inverse + ROUNDER).to_bits());
    }
    scale
}
