//! Drafts text that the context already holds.

use std::collections::HashMap;

/// Shorter runs recur by chance.
const RUN: usize = 3;

/// The prompt and the output, indexed by their runs of tokens.
pub(super) struct Repeats {
    tokens: Vec<u32>,
    /// Where each run last ended, the run that ends `tokens` aside.
    ends: HashMap<[u32; RUN], usize>,
}

impl Repeats {
    pub(super) fn new(prompt: &[u32]) -> Self {
        let mut repeats = Self {
            tokens: Vec::with_capacity(prompt.len()),
            ends: HashMap::with_capacity(prompt.len()),
        };
        prompt.iter().for_each(|&token| repeats.push(token));
        repeats
    }

    pub(super) fn push(&mut self, token: u32) {
        if let Some(&run) = self.tokens.last_chunk() {
            self.ends.insert(run, self.tokens.len());
        }
        self.tokens.push(token);
    }

    /// What followed the last run before. The longer the copying has gone on, the longer it is
    /// likely to last, so this is as many tokens as match.
    pub(super) fn continuation(&self) -> &[u32] {
        const LONGEST: usize = 15;
        let Some(&end) = self.tokens.last_chunk().and_then(|run| self.ends.get(run)) else {
            return &[];
        };
        let (before, after) = self.tokens.split_at(end);
        let pairs = before.iter().rev().zip(self.tokens.iter().rev());
        let matching = pairs.take(LONGEST).take_while(|(a, b)| a == b).count();
        &after[..matching.min(after.len())]
    }
}
