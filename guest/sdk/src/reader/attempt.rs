//! Reading what may turn out not to be a call.

use std::mem::take;

use super::{Events, Failure, Reader, Trust};
use crate::wit::{CallEnd, DiagnosticKind};

/// What came of an attempt to read calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// Nothing was settled.
    Missed,
    /// The form was read to its end.
    Whole,
    /// It broke off inside a call.
    Broken,
}

impl Reader {
    /// Whether the tool list lets anything be a call.
    pub fn may_call(&self) -> bool {
        !self.tools.are_forbidden()
    }

    /// Prepares for a grammar to read at the position, which it returns.
    pub fn start_attempt(&self, is_doubtful: bool) -> usize {
        let mut calls = self.calls.borrow_mut();
        calls.trust = if is_doubtful {
            Trust::Doubtful
        } else {
            Trust::Marked
        };
        calls.started = 0;
        calls.mended.clear();
        self.position()
    }

    /// Ends a call that the grammar left open, and goes back over what it did not settle.
    pub async fn end_attempt(&self, start: usize, result: Result<(), Failure>) -> Outcome {
        let is_broken = self.calls.borrow().is_open;
        match result {
            Ok(()) => {}
            Err(Failure::Cut) if is_broken => self.settle_rest(),
            Err(_) => self.rewind(start),
        }
        if is_broken {
            if result == Err(Failure::Mismatch) && !self.calls.borrow().echoing {
                self.diagnose(
                    DiagnosticKind::Unreadable,
                    "the rest of the call cannot be read".into(),
                );
            }
            self.close_call(CallEnd::Incomplete);
        }
        let is_text = take(&mut self.calls.borrow_mut().echoing);
        if self.calls.borrow().started > 0 && !is_text && !is_broken {
            while self.tag(&self.closers).await.is_ok() {
                self.settle();
            }
        }
        match (self.position() > start, is_broken) {
            (false, _) => Outcome::Missed,
            (true, false) => Outcome::Whole,
            (true, true) => Outcome::Broken,
        }
    }

    /// Holds back the calls from the position on, which it returns, as they may be quotations.
    pub fn defer_calls(&self) -> usize {
        let (start, spans) = (self.position(), self.events.borrow().spans);
        self.input.borrow_mut().pinned = Some(start);
        self.calls.borrow_mut().deferred = Some(Events {
            list: Vec::new(),
            spans,
        });
        start
    }

    /// Releases the deferred calls if the turn stops with them. Otherwise they are text up to `end`.
    pub fn resolve_deferred(&self, end: usize, ends_input: bool) {
        let deferred = self.calls.borrow_mut().deferred.take().unwrap_or_default();
        let start = self.input.borrow_mut().pinned.take().unwrap_or(end);
        if ends_input && self.turn_stopped() {
            self.markup();
            self.events.borrow_mut().list.extend(deferred.list);
        } else {
            self.input.borrow_mut().settled = start;
            self.rewind(end);
            self.text();
        }
    }
}
