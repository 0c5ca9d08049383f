//! Trying the dialect's forms at a place where a call may start.

use std::mem::take;
use std::rc::Rc;

use super::{Form, Machine};
use crate::grammar::Place;
use crate::reader::{Events, Trust};
use crate::wit::{CallEnd, DiagnosticKind};
use crate::{Channel, Failure};

/// A false start is read again, as a real call may start inside it. Nested false starts would make
/// that quadratic, so past this many readings of the input on average they are plain text.
const MAX_REREADINGS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// Nothing was settled.
    Missed,
    /// The form was read to its end.
    Whole,
    /// It broke off inside a call.
    Broken,
}

impl Machine {
    /// Reads the calls that start at the position, if any do.
    pub(super) async fn read_calls(&mut self) -> bool {
        if self.reader.channel() == Channel::Content || self.calls_in_reasoning {
            return self.try_forms(|_| true).await != Outcome::Missed;
        }
        self.try_forms(|form| form.scope.structural).await != Outcome::Missed
            || self.read_quoted_run().await
    }

    /// Reads calls inside reasoning. They are calls only if the turn stops with them, and
    /// otherwise part of the reasoning.
    async fn read_quoted_run(&mut self) -> bool {
        let reader = Rc::clone(&self.reader);
        let start = reader.position();
        let had_marked_call = self.has_marked_call;
        reader.input.borrow_mut().pinned = Some(start);
        reader.calls.borrow_mut().deferred = Some(Events {
            list: Vec::new(),
            spans: reader.events.borrow().spans,
        });

        let mut end = start;
        let mut ends_turn = false;
        while !ends_turn && self.try_forms(|form| !form.scope.structural).await == Outcome::Whole {
            end = reader.position();
            while reader.tag(self.reasoning.markup).await.is_ok() {}
            ends_turn = reader.skip_space().await.is_err();
            reader.settle();
        }

        let deferred = reader
            .calls
            .borrow_mut()
            .deferred
            .take()
            .unwrap_or_default();
        reader.input.borrow_mut().pinned = None;
        self.has_marked_call = had_marked_call;
        if ends_turn && reader.turn_stopped() {
            reader.markup();
            reader.events.borrow_mut().list.extend(deferred.list);
        } else {
            reader.input.borrow_mut().settled = start;
            reader.rewind(end);
            reader.text();
        }
        end > start
    }

    async fn try_forms(&mut self, is_wanted: fn(&Form) -> bool) -> Outcome {
        let (reader, forms) = (Rc::clone(&self.reader), Rc::clone(&self.forms));
        let start = reader.position();
        let first = reader.next_byte().unwrap_or_default();
        reader.furthest.set(start);
        let mut outcome = Outcome::Missed;
        let mut is_data = false;
        for form in forms
            .iter()
            .filter(|form| form.first_bytes.contains(first) && is_wanted(form))
        {
            if self.counts_here(form) && reader.peek_tag(&form.openers).await.is_ok() {
                outcome = self.try_form(form).await;
                if outcome != Outcome::Missed {
                    break;
                }
                is_data |= form.scope.raw_json;
            }
        }
        if is_data && outcome == Outcome::Missed {
            self.context.expect_data();
        }
        if outcome != Outcome::Whole {
            let furthest = reader.furthest.get();
            self.reread_bytes = self.reread_bytes.saturating_add(furthest - start);
            if self.reread_bytes / MAX_REREADINGS > furthest {
                self.text_until = self.text_until.max(furthest);
            }
        }
        outcome
    }

    fn counts_here(&self, form: &Form) -> bool {
        let prose = self.reader.prose(self.reader.channel());
        let is_in_place = match form.scope.place {
            Place::Anywhere => true,
            Place::LineStart => prose.at_line_start(),
            Place::AfterMarkup => prose.is_fresh(),
            Place::Start => !prose.begun,
        };
        is_in_place
            && self.reader.position() >= self.text_until
            && !(form.scope.doubtful && self.context.is_quoting())
            && !(form.scope.raw_json && self.has_marked_call)
    }

    async fn try_form(&mut self, form: &Form) -> Outcome {
        let reader = &*self.reader;
        let start = reader.position();
        {
            let mut calls = reader.calls.borrow_mut();
            calls.trust = if form.scope.doubtful {
                Trust::Doubtful
            } else {
                Trust::Marked
            };
            calls.started = 0;
            calls.mended.clear();
        }
        let result = form.grammar.read(reader).await;

        let is_broken = reader.calls.borrow().is_open;
        match result {
            Ok(()) => {}
            Err(Failure::Cut) if is_broken => reader.settle_rest(),
            Err(_) => reader.rewind(start),
        }
        if is_broken {
            if result == Err(Failure::Mismatch) && !reader.calls.borrow().echoing {
                reader.diagnose(
                    DiagnosticKind::Unreadable,
                    "the rest of the call cannot be read".into(),
                );
            }
            reader.close_call(CallEnd::Incomplete);
        }
        let is_text = take(&mut reader.calls.borrow_mut().echoing);
        let has_call = reader.calls.borrow().started > 0;
        self.has_marked_call |= has_call && !form.scope.doubtful;
        if has_call && !is_text && !is_broken {
            while reader.tag(&reader.closers).await.is_ok() {
                reader.settle();
            }
        }
        match (reader.position() > start, is_broken) {
            (false, _) => Outcome::Missed,
            (true, false) => Outcome::Whole,
            (true, true) => Outcome::Broken,
        }
    }
}
