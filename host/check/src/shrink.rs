//! Making a failing input as small as it will go.

use std::iter::successors;
use std::time::{Duration, Instant};

use crate::finding::Violation;

/// A parser that loops uses up its whole time limit on every try.
const PATIENCE: Duration = Duration::from_secs(10);
/// Up to this length, every run of items is tried.
const SHORT: usize = 48;

pub(crate) type Candidates<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

pub(crate) trait Shrink: Sized {
    /// Simpler values, the boldest steps first.
    fn smaller(&self) -> Candidates<'_, Self>;
}

/// Judges `value`, and if it fails, returns the smallest value found that has the same problem.
pub(crate) fn smallest_failure<T: Shrink>(
    mut value: T,
    judge: impl Fn(&T) -> Result<(), Violation>,
) -> Option<(T, Violation)> {
    let mut violation = judge(&value).err()?;
    let start = Instant::now();
    loop {
        let step = value
            .smaller()
            .take_while(|_| start.elapsed() < PATIENCE)
            .find_map(|candidate| {
                let found = judge(&candidate)
                    .err()
                    .filter(|found| found.problem == violation.problem)?;
                Some((candidate, found))
            });
        match step {
            Some(step) => (value, violation) = step,
            None => return Some((value, violation)),
        }
    }
}

/// `items` less one run of them, long runs first.
pub(crate) fn with_parts_removed<T: Clone>(items: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    let count = items.len();
    let is_short = count <= SHORT;
    let lengths = successors(Some(count), move |length| {
        Some(if is_short {
            length.saturating_sub(1)
        } else {
            length / 2
        })
    });
    let runs = lengths
        .take_while(|&length| length > 0)
        .flat_map(move |length| {
            let starts = (0..=count - length).step_by(if is_short { 1 } else { length });
            starts.map(move |start| start..start + length)
        });
    runs.map(move |run| [&items[..run.start], &items[run.end..]].concat())
}

/// `text` less one run of its characters.
pub(crate) fn shorter_texts(text: &str) -> impl Iterator<Item = String> + use<> {
    with_parts_removed(text.chars().collect()).map(String::from_iter)
}
