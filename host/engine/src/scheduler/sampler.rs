//! One job's sampling state. The device does the choosing.

use std::collections::BTreeMap;

use crate::{
    Job, Sampling,
    kernels::{Adjustment, Draw},
};

/// Uses one random number for each token, so a seed gives the same tokens however they are spread
/// over forward passes.
pub struct Sampler {
    settings: Sampling,
    random: fastrand::Rng,
    /// The tokens that have a bias or a penalty.
    adjusted: BTreeMap<u32, History>,
}

#[derive(Default)]
struct History {
    bias: f32,
    is_in_prompt: bool,
    times_generated: u32,
}

impl Sampler {
    pub fn new(job: &Job) -> Self {
        let mut adjusted: BTreeMap<u32, History> = BTreeMap::new();
        for (&token, &bias) in &job.logit_bias {
            adjusted.entry(token).or_default().bias = bias;
        }
        if job.sampling.repetition_penalty != 1.0 {
            for &token in &job.prompt {
                adjusted.entry(token).or_default().is_in_prompt = true;
            }
        }
        Self {
            settings: job.sampling,
            random: fastrand::Rng::with_seed(job.sampling.seed),
            adjusted,
        }
    }

    pub fn adjusts_logits(&self) -> bool {
        self.has_penalties() || !self.adjusted.is_empty()
    }

    fn has_penalties(&self) -> bool {
        self.settings.presence_penalty != 0.0
            || self.settings.frequency_penalty != 0.0
            || self.settings.repetition_penalty != 1.0
    }

    /// The draw for the token that comes `ahead` tokens after the next one.
    pub fn draw(&self, row: usize, ahead: usize, allowed: Option<&[u32]>) -> Draw {
        let mut random = self.random.clone();
        for _ in 0..ahead {
            random.f64();
        }
        let adjusted = self.adjusted.iter();
        Draw {
            row,
            sampling: self.settings,
            random: random.f64(),
            adjustments: adjusted
                .map(|(&token, history)| (token, self.adjustment(history)))
                .collect(),
            allowed: allowed.map(Vec::from),
        }
    }

    fn adjustment(&self, history: &History) -> Adjustment {
        let mut adjustment = Adjustment {
            bias: history.bias,
            ..Adjustment::NONE
        };
        if history.is_in_prompt || history.times_generated > 0 {
            adjustment.repetition = self.settings.repetition_penalty;
        }
        if history.times_generated > 0 {
            adjustment.penalty = self.settings.presence_penalty
                + history.times_generated as f32 * self.settings.frequency_penalty;
        }
        adjustment
    }

    /// Moves on to the next token.
    pub fn accept(&mut self, token: u32) {
        self.random.f64();
        if self.has_penalties() {
            self.adjusted.entry(token).or_default().times_generated += 1;
        }
    }
}
