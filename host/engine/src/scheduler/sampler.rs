//! Chooses a token from logits.

use std::collections::HashMap;

use crate::Sampling;

/// Tokens below e⁻²⁵ of the likeliest are left out: a whole vocabulary of them would be drawn
/// about once in a million tokens, and weighing them takes most of the time.
const NEGLIGIBLE: f32 = 25.0;

/// One job's random numbers and token counts.
pub struct Sampler {
    settings: Sampling,
    random: fastrand::Rng,
    counts: HashMap<u32, f32>,
}

#[derive(Clone, Copy)]
struct Candidate {
    token: u32,
    /// Its probability, as a share of the likeliest token's.
    weight: f32,
}

impl Sampler {
    pub fn new(settings: Sampling) -> Self {
        Self {
            settings,
            random: fastrand::Rng::with_seed(settings.seed),
            counts: HashMap::new(),
        }
    }

    /// Returns `None` if no allowed token has a finite logit.
    ///
    /// Draws one random number for each token, so a seed gives the same tokens however they are
    /// spread over forward passes.
    pub fn sample(&mut self, logits: &mut [f32], allowed: Option<&[u32]>) -> Option<u32> {
        let Sampling {
            presence_penalty,
            frequency_penalty,
            temperature,
            ..
        } = self.settings;
        for (&token, count) in &self.counts {
            logits[token as usize] -= presence_penalty + count * frequency_penalty;
        }
        if let Some(allowed) = allowed {
            mask(logits, allowed);
        }
        let largest = Some(maximum(logits)).filter(|largest| largest.is_finite())?;
        let token = if temperature == 0.0 {
            logits.iter().position(|&logit| logit == largest)? as u32
        } else {
            self.draw(&self.candidates(logits, largest))?
        };
        if presence_penalty != 0.0 || frequency_penalty != 0.0 {
            *self.counts.entry(token).or_default() += 1.0;
        }
        Some(token)
    }

    fn candidates(&self, logits: &[f32], largest: f32) -> Vec<Candidate> {
        let Sampling {
            temperature,
            top_k,
            top_p,
            ..
        } = self.settings;
        let floor = (largest - NEGLIGIBLE * temperature).max(f32::MIN);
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

    fn draw(&mut self, candidates: &[Candidate]) -> Option<u32> {
        let target = self.random.f64() * total_weight(candidates);
        reaching(candidates, target).map(|index| candidates[index].token)
    }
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
