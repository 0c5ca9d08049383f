//! How many repairs a turn gets, and how each differs from those before it.

use serde_json::Value;
use toolsift_api::Sampling;

/// The most repairs in one turn.
const MAX_REPAIRS: usize = 8;

/// The least temperature for going on from a place where the model has already failed.
const RETRY_TEMPERATURE: f32 = 0.8;

/// Where a repair goes on from.
#[derive(PartialEq)]
pub(super) struct Place {
    /// The index of the call.
    pub call: usize,
    /// Its arguments up to there.
    pub arguments: String,
}

/// A turn's repairs so far, each with the values that were wrong at its place.
#[derive(Default)]
pub(super) struct Attempts(Vec<(Place, Vec<Value>)>);

impl Attempts {
    /// Counts one more repair, if any is left.
    pub fn add(&mut self, place: Place, wrong_values: &[Value]) -> Option<NextAttempt> {
        let number = self.0.len() + 1;
        if number > MAX_REPAIRS {
            return None;
        }
        let earlier = self.0.iter().rfind(|(earlier, _)| *earlier == place);
        let is_retry = earlier.is_some();
        let avoid = [earlier.map_or(&[][..], |(_, values)| values), wrong_values].concat();
        self.0.push((place, avoid.clone()));
        Some(NextAttempt {
            number,
            is_retry,
            avoid,
        })
    }
}

/// What a repair has to know of the earlier ones.
pub(super) struct NextAttempt {
    number: usize,
    /// Whether one of them went on from the same place.
    pub is_retry: bool,
    /// The values that have been wrong there.
    pub avoid: Vec<Value>,
}

impl NextAttempt {
    pub fn is_last(&self) -> bool {
        self.number == MAX_REPAIRS
    }

    /// Changes `sampling` so that it does not just repeat a fault. A repeatable request stays so.
    pub fn vary(&self, sampling: &mut Sampling) {
        let temperature = sampling.temperature.unwrap_or_default();
        sampling.temperature = Some(temperature.max(RETRY_TEMPERATURE));
        let seed = sampling.seed.unwrap_or_default();
        sampling.seed = Some(seed.wrapping_add(self.number as u64));
    }
}
