//! Operations on one row at a time, written so that the compiler can vectorise them.

use std::f32::consts::{LN_2, LOG2_E};

use super::simd::LANES;
use crate::kernels::quantise::ROUNDER;

#[inline(always)]
pub fn rms_norm(input: &[f32], weight: &[f32], epsilon: f32, output: &mut [f32]) {
    let mean_square = fold_lanes(input, 0.0, |sum, value| sum + value * value)
        .iter()
        .sum::<f32>()
        / input.len() as f32;
    let scale = (mean_square + epsilon).sqrt().recip();
    for ((output, input), weight) in output.iter_mut().zip(input).zip(weight) {
        *output = input * scale * weight;
    }
}

#[inline(always)]
pub fn swiglu(gate_and_up: &[f32], output: &mut [f32]) {
    let (gates, ups) = gate_and_up.split_at(output.len());
    for ((output, &gate), up) in output.iter_mut().zip(gates).zip(ups) {
        let decay = exp_negative(-gate.abs());
        let sigmoid = if gate < 0.0 { decay } else { 1.0 } / (1.0 + decay);
        *output = gate * sigmoid * up;
    }
}

/// Rotates each head in place, pairing its first half with its second as transformers does.
#[inline(always)]
pub fn rotate(heads: &mut [f32], rotation: &[f32]) {
    let (cosines, sines) = rotation.split_at(rotation.len() / 2);
    for head in heads.chunks_exact_mut(rotation.len()) {
        let (firsts, seconds) = head.split_at_mut(cosines.len());
        for ((x, y), (cosine, sine)) in firsts
            .iter_mut()
            .zip(seconds)
            .zip(cosines.iter().zip(sines))
        {
            (*x, *y) = (*x * cosine - *y * sine, *y * cosine + *x * sine);
        }
    }
}

/// Turns scores into the numerators of their softmax and returns its denominator.
#[inline(always)]
pub fn exponentiate(scores: &mut [f32]) -> f32 {
    let larger = |left: f32, right: f32| if right > left { right } else { left };
    let largest = fold_lanes(scores, f32::MIN, larger)
        .into_iter()
        .fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp_negative(*score - largest);
    }
    fold_lanes(scores, 0.0, |sum, weight| sum + weight)
        .iter()
        .sum()
}

/// Folds every sixteenth value together: an order that vectorises.
#[inline(always)]
fn fold_lanes(values: &[f32], start: f32, fold: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    let mut lanes = [start; LANES];
    let (whole, rest) = values.as_chunks::<LANES>();
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], chunk[lane]);
        }
    }
    for (lane, value) in lanes.iter_mut().zip(rest) {
        *lane = fold(*lane, *value);
    }
    lanes
}

/// `exp(x)` for `x <= 0`, within a few millionths, and exactly zero well before denormals begin.
#[inline(always)]
fn exp_negative(x: f32) -> f32 {
    // exp(x) = 2^n · exp(rest), where n is whole and |rest| <= ln(2) / 2.
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + coefficient;
    }
    if x < -60.0 { 0.0 } else { series * power }
}
