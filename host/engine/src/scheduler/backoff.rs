//! Keeps a job from verifying drafts that do not pay.

/// Verifying about this many drafted tokens costs as much as the pass that one accepted token saves.
const REWARD: usize = 4;
/// A job's first credit, and the most that it can save up.
const FULL_CREDIT: usize = 32;

/// An account of drafted tokens: each costs one, and each right one earns [`REWARD`]. A job whose
/// drafts miss runs out of credit, so it can lose no more time than its first credit is worth.
pub struct Backoff {
    credit: usize,
    /// The first token of a draft that there was no credit for. Checking it costs nothing.
    watched: Option<u32>,
}

impl Backoff {
    pub fn new() -> Self {
        Self {
            credit: FULL_CREDIT,
            watched: None,
        }
    }

    /// Cuts a draft to what the job can afford.
    pub fn afford(&mut self, draft: &mut Vec<u32>) {
        self.watched = draft.first().copied().filter(|_| self.credit == 0);
        draft.truncate(self.credit);
        self.credit -= draft.len();
    }

    /// Takes note of a generated token, and of whether it had been drafted.
    pub fn record(&mut self, token: u32, drafted: bool) {
        if drafted || self.watched.take() == Some(token) {
            self.credit = FULL_CREDIT.min(self.credit + REWARD);
        }
    }
}
