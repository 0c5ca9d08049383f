//! Finds stop strings, and holds back what may be the start of one.

use std::collections::VecDeque;
use std::ops::Range;

use crate::unit::Unit;

pub(super) struct StopStrings {
    stops: Vec<String>,
    held: Vec<u8>,
    /// Where added tokens lie in `held`. They are released whole.
    tokens: VecDeque<(Range<usize>, u32)>,
}

impl StopStrings {
    pub(super) fn new(stops: &[String]) -> Option<Self> {
        let stops: Vec<String> = stops
            .iter()
            .filter(|stop| !stop.is_empty())
            .cloned()
            .collect();
        (!stops.is_empty()).then(|| Self {
            stops,
            held: Vec::new(),
            tokens: VecDeque::new(),
        })
    }

    /// Reads `bytes`, which are one added token if `id` is given, and passes on what cannot be
    /// part of a stop string. Returns the stop string that they complete, if any.
    pub(super) fn push<E>(
        &mut self,
        bytes: &[u8],
        id: Option<u32>,
        pass: impl FnMut(Unit) -> Result<(), E>,
    ) -> Result<Option<String>, E> {
        let start = self.held.len();
        self.held.extend_from_slice(bytes);
        self.tokens
            .extend(id.map(|id| (start..self.held.len(), id)));

        // The one that ends first wins, so that the cutting of the output makes no difference.
        let (stops, held) = (&self.stops, &self.held);
        let ending_at = |end| {
            stops
                .iter()
                .filter(move |stop| held[..end].ends_with(stop.as_bytes()))
        };
        let matched = (start + 1..=self.held.len())
            .find_map(|end| Some((end, ending_at(end).max_by_key(|stop| stop.len())?)));
        if let Some((end, stop)) = matched.map(|(end, stop)| (end, stop.clone())) {
            self.held.truncate(end - stop.len());
            self.tokens
                .retain(|(range, _)| range.end <= self.held.len());
            self.flush(pass)?;
            return Ok(Some(stop));
        }

        let may_start = |start: &usize| {
            self.stops
                .iter()
                .any(|stop| stop.as_bytes().starts_with(&self.held[*start..]))
        };
        let open = (0..self.held.len())
            .find(may_start)
            .unwrap_or(self.held.len());
        let around = self.tokens.iter().find(|(range, _)| range.contains(&open));
        self.release(around.map_or(open, |(range, _)| range.start), pass)?;
        Ok(None)
    }

    /// Passes on all that is held.
    pub(super) fn flush<E>(&mut self, pass: impl FnMut(Unit) -> Result<(), E>) -> Result<(), E> {
        self.release(self.held.len(), pass)
    }

    fn release<E>(
        &mut self,
        end: usize,
        mut pass: impl FnMut(Unit) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut passed = 0;
        while let Some((range, id)) = self.tokens.pop_front_if(|(range, _)| range.end <= end) {
            pass(Unit::Bytes(&self.held[passed..range.start]))?;
            pass(Unit::Token(id))?;
            passed = range.end;
        }
        pass(Unit::Bytes(&self.held[passed..end]))?;
        self.held.drain(..end);
        for (range, _) in &mut self.tokens {
            *range = range.start - end..range.end - end;
        }
        Ok(())
    }
}
