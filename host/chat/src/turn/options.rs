//! How the caller wants a turn to be run.

use crate::Trace;

/// How one turn is run. None of this changes its events.
#[derive(Clone, Default)]
pub struct TurnOptions {
    /// Is given the prompt and the raw output, of the first choice if there are several.
    pub trace: Option<Trace>,
    /// Runs the steps of a started turn that may take long: validating, and preparing a repair.
    pub blocking: Blocking,
}

/// A function that calls its argument once, and may first move other tasks off the thread.
#[derive(Clone, Copy)]
pub struct Blocking(pub fn(&mut dyn FnMut()));

impl Default for Blocking {
    fn default() -> Self {
        Self(|work| work())
    }
}

impl Blocking {
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        self.0(&mut || result = work.take().map(|work| work()));
        result.expect("the function calls its argument once")
    }
}
