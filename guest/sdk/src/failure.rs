//! How reading goes on, and why it stops.

use std::pin::Pin;

/// Why a grammar stopped reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The input is not what the grammar reads. What is not settled becomes text.
    Mismatch,
    /// The input ended.
    Cut,
}

/// A grammar at work: `Box::pin(async move { ... })`.
pub type Reading<'a> = Pin<Box<dyn Future<Output = Result<(), Failure>> + 'a>>;
