//! Chooses a token from logits.

use crate::{Sampling, kernels::Draw};

#[derive(Clone, Copy)]
struct Candidate {
    token: u32,
    /// Its probability, as a share of the likeliest token's.
    weight: f32,
}

/// Returns `None` if no allowed token has a finite logit.
pub fn sample(logits: &mut [f32], draw: &Draw) -> Option<u32> {
    for &(token, adjustment) in &draw.adjustments {
        logits[token as usize] = adjustment.apply(logits[token as usize]);
    }
    if let Some(allowed) = &draw.allowed {
        mask(logits, allowed);
    }
    let largest = Some(maximum(logits)).filter(|largest| largest.is_finite())?;
    if draw.is_greedy() {
        let token = logits.iter().position(|&logit| logit == largest)?;
        return Some(token as u32);
    }
    let candidates = candidates(draw, logits, largest);
    let target = draw.random * total_weight(&candidates);
    reaching(&candidates, target).map(|index| candidates[index].token)
}

fn candidates(draw: &Draw, logits: &[f32], largest: f32) -> Vec<Candidate> {
    let Sampling {
        temperature,
        top_k,
        top_p,
        ..
    } = draw.sampling;
    let floor = (largest - draw.widest_distance()).max(f32::MIN);
    let mut candidates: Vec<Candidate> = (0..)
        .zip(logits)
        .filter(|&(_, &logit)| logit >= floor)
        .map(|(token, logit)| Candidate {
            token,
            weight: ((logit - largest) / temperature).exp(),
        })
        .collect();

    let likeliest_first = |left: &Candidate, right: &Candidate| {
        right
            .weight
            .total_cmp(&left.weight)
            .then(left.token.cmp(&right.token))
    };
    if (1..candidates.len()).contains(&top_k) {
        candidates.select_nth_unstable_by(top_k, likeliest_first);
        candidates.truncate(top_k);
    }
    if top_p < 1.0 {
        let total = total_weight(&candidates);
        // Together these weigh less than what top-p leaves out, so they need no sorting.
        let too_light = total * f64::from(1.0 - top_p) / candidates.len() as f64;
        candidates.retain(|candidate| f64::from(candidate.weight) >= too_light.min(1.0));
        candidates.sort_unstable_by(likeliest_first);
        if let Some(last) = reaching(&candidates, total * f64::from(top_p)) {
            candidates.truncate(last + 1);
        }
    }
    candidates
}

fn total_weight(candidates: &[Candidate]) -> f64 {
    candidates
        .iter()
        .map(|candidate| f64::from(candidate.weight))
        .sum()
}

/// The first candidate at which the running sum of weights reaches `target`.
fn reaching(candidates: &[Candidate], target: f64) -> Option<usize> {
    let mut sum = 0.0;
    candidates.iter().position(|candidate| {
        sum += f64::from(candidate.weight);
        sum >= target
    })
}

fn mask(logits: &mut [f32], allowed: &[u32]) {
    for (index, logits) in logits.chunks_mut(32).enumerate() {
        match allowed.get(index).copied().unwrap_or(0) {
            0 => logits.fill(f32::NEG_INFINITY),
            u32::MAX => {}
            word => {
                for (bit, logit) in logits.iter_mut().enumerate() {
                    *logit = if word & (1 << bit) == 0 {
                        f32::NEG_INFINITY
                    } else {
                        *logit
                    };
                }
            }
        }
    }
}

/// The largest value that is a number, found in lanes so that it vectorises.
fn maximum(values: &[f32]) -> f32 {
    let mut lanes = [f32::NEG_INFINITY; 16];
    let (whole, rest) = values.as_chunks::<16>();
    for chunk in whole {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = if value > *lane { value } else { *lane };
        }
    }
    lanes
        .iter()
        .chain(rest)
        .copied()
        .fold(f32::NEG_INFINITY, f32::max)
}
