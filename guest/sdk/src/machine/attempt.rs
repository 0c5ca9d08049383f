//! Trying the dialect's forms at a place where a call may start.

use std::rc::Rc;

use super::{Form, Machine};
use crate::grammar::Place;
use crate::{Channel, Outcome};

/// A false start is read again, as a real call may start inside it. Nested false starts would make
/// that quadratic, so past this many readings of the input on average they are plain text.
const MAX_REREADINGS: usize = 8;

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
        let had_marked_call = self.has_marked_call;
        let start = reader.defer_calls();
        let mut end = start;
        let mut ends_turn = false;
        while !ends_turn && self.try_forms(|form| !form.scope.structural).await == Outcome::Whole {
            end = reader.position();
            while reader.tag(self.reasoning.markup).await.is_ok() {}
            ends_turn = reader.skip_space().await.is_err();
            reader.settle();
        }
        self.has_marked_call = had_marked_call;
        reader.resolve_deferred(end, ends_turn);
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
        let start = reader.start_attempt(form.scope.doubtful);
        let result = form.grammar.read(reader).await;
        let outcome = reader.end_attempt(start, result).await;
        self.has_marked_call |= reader.calls.borrow().started > 0 && !form.scope.doubtful;
        outcome
    }
}
