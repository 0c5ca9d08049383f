//! A request to choose one token.

use crate::Sampling;

/// Tokens below e⁻²⁵ of the likeliest are left out: a whole vocabulary of them would be drawn
/// about once in a million tokens, and weighing them takes most of the time.
const NEGLIGIBLE: f32 = 25.0;

/// All that a device needs to sample a row of the latest pass's logits.
pub struct Draw {
    /// Counts the pass's scored rows.
    pub row: usize,
    pub sampling: Sampling,
    /// Uniform, from zero to one.
    pub random: f64,
    /// Changes to some tokens' logits, in the order of the tokens.
    pub adjustments: Vec<(u32, Adjustment)>,
    /// As [`Guide::allowed`](crate::Guide::allowed) returns it.
    pub allowed: Option<Vec<u32>>,
}

/// What biases and penalties do to one token's logit, in vLLM's order.
#[derive(Clone, Copy)]
pub struct Adjustment {
    pub bias: f32,
    pub repetition: f32,
    pub penalty: f32,
}

impl Adjustment {
    pub const NONE: Self = Self {
        bias: 0.0,
        repetition: 1.0,
        penalty: 0.0,
    };

    /// `adjust_logits` in `sample.wgsl` does the same.
    #[cfg(not(target_family = "wasm"))]
    pub fn apply(self, logit: f32) -> f32 {
        let biased = logit + self.bias;
        let scaled = if biased > 0.0 {
            biased / self.repetition
        } else {
            biased * self.repetition
        };
        scaled - self.penalty
    }
}

impl Draw {
    pub fn is_greedy(&self) -> bool {
        self.sampling.temperature == 0.0
    }

    /// How far below the largest logit a token can be and still be chosen.
    pub fn widest_distance(&self) -> f32 {
        self.sampling.min_p.ln().abs().min(NEGLIGIBLE) * self.sampling.temperature
    }

    /// Whether this draw is sure to choose the token that it chose without its mask.
    pub fn mask_keeps(&self, token: u32) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| {
            let word = allowed.get(token as usize / 32).copied().unwrap_or(0);
            self.is_greedy() && word & (1 << (token % 32)) != 0
        })
    }
}
