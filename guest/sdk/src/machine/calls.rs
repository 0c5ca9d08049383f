//! Trying the dialect's forms at a place where a call may start.

use std::cell::Cell;

use super::data::Data;
use crate::attempt::{self, Outcome};
use crate::form::Form;
use crate::grammar::Place;
use crate::input::ORIGIN;
use crate::reader::Reader;

/// A false start is read again, as a real call may start inside it. Nested false starts would make
/// that quadratic, so past this many readings of the input on average they are plain text.
const MAX_REREADINGS: usize = 8;
/// The most markers of one stream that are looked into for leading to no call.
const MAX_FALSE_STARTS: usize = 100;

/// Which forms are tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    /// Those that structure the turn.
    Headers,
    NoHeaders,
}

/// The forms, and what the turn so far means for them.
#[derive(Default)]
pub(super) struct Calls<'a> {
    forms: &'a [Form<'static>],
    pub(super) data: Cell<Data>,
    /// Markup has gone out as text since the last call, so closing tags may belong to that.
    pub(super) has_loose_markup: Cell<bool>,
    has_marked_call: Cell<bool>,
    false_starts: Cell<usize>,
    /// How much has been read twice because of false starts, and up to where no call is looked for.
    reread_bytes: Cell<usize>,
    text_until: Cell<usize>,
}

impl<'a> Calls<'a> {
    pub(super) fn new(forms: &'a [Form<'static>]) -> Self {
        Self {
            forms,
            ..Self::default()
        }
    }

    /// Reads the calls that start at the position, if any do.
    pub(super) async fn read(&self, reader: &Reader, wanted: Wanted) -> Outcome {
        let start = reader.position();
        reader.input.furthest.set(start);
        reader.fault.clear();
        let mut outcome = Outcome::Missed;
        let mut is_data = false;
        for form in self.starting_here(reader) {
            if self.counts_here(reader, form, wanted) && reader.sees(&form.openers).await.is_ok() {
                outcome = attempt::read(reader, form).await;
                if outcome != Outcome::Missed {
                    self.note_calls(reader, outcome, !form.scope.doubtful);
                    break;
                }
                is_data |= form.scope.raw_json;
            }
        }
        if is_data && outcome == Outcome::Missed && !reader.is_looking_ahead() {
            self.expect_data();
        }
        if outcome != Outcome::Whole {
            self.count_rereading(reader, start);
        }
        outcome
    }

    /// As [`read`](Self::read), and deals with a marker that leads to no call.
    pub(super) async fn read_or_recover(&self, reader: &Reader, wanted: Wanted) -> Outcome {
        let outcome = self.read(reader, wanted).await;
        let may_recover = reader.may_call() && self.false_starts.get() < MAX_FALSE_STARTS;
        if outcome != Outcome::Missed || !may_recover || reader.is_looking_ahead() {
            return outcome;
        }
        let (forms, marker_bytes) = self.marked_here(reader, wanted).await;
        if forms.is_empty() {
            return outcome;
        }
        self.false_starts.update(|count| count + 1);
        let outcome = Box::pin(attempt::recover(reader, &forms, marker_bytes)).await;
        self.note_calls(reader, outcome, true);
        outcome
    }

    /// The forms whose marker is at the position, and the length of that marker.
    pub(super) async fn marked_here(
        &self,
        reader: &Reader,
        wanted: Wanted,
    ) -> (Vec<&'a Form<'static>>, usize) {
        let start = reader.position();
        let (mut forms, mut marker_bytes) = (Vec::new(), 0);
        for form in self.starting_here(reader) {
            if self.counts_here(reader, form, wanted)
                && reader.skip_tag_here(&form.markers).await.is_ok()
            {
                marker_bytes = marker_bytes.max(reader.position() - start);
                forms.push(form);
                reader.rewind(start);
            }
        }
        (forms, marker_bytes)
    }

    fn note_calls(&self, reader: &Reader, outcome: Outcome, is_marked: bool) {
        if !reader.is_looking_ahead() {
            let has_calls = outcome != Outcome::Missed && reader.writer.borrow().calls_started > 0;
            self.has_marked_call
                .update(|old| old || has_calls && is_marked);
            self.has_loose_markup.set(outcome != Outcome::Whole);
        }
    }

    /// Says that a bracket at the position opens data.
    pub(super) fn expect_data(&self) {
        let mut data = self.data.get();
        data.is_next = true;
        self.data.set(data);
    }

    /// Counts the input from `start` to the furthest position as read in vain.
    pub(super) fn count_rereading(&self, reader: &Reader, start: usize) {
        let furthest = reader.input.furthest.get();
        let reread = self.reread_bytes.get();
        let reread = reread.saturating_add(furthest.saturating_sub(start));
        self.reread_bytes.set(reread);
        if reread / MAX_REREADINGS > furthest.saturating_sub(ORIGIN) {
            self.text_until.update(|old| old.max(furthest));
        }
    }

    /// The forms that the next two bytes do not rule out.
    fn starting_here(&self, reader: &Reader) -> impl Iterator<Item = &'a Form<'static>> + use<'a> {
        let next = reader.next_pair();
        self.forms
            .iter()
            .filter(move |form| form.starts.admit(next))
    }

    fn counts_here(&self, reader: &Reader, form: &Form<'_>, wanted: Wanted) -> bool {
        let scope = form.scope;
        let is_wanted = match wanted {
            Wanted::All => true,
            Wanted::Headers => scope.structural,
            Wanted::NoHeaders => !scope.structural,
        };
        let is_in_place = || {
            reader.ask_prose(|prose| match scope.place {
                Place::Anywhere => true,
                Place::LineStart => prose.at_line_start(),
                Place::AfterMarkup => prose.is_fresh(),
                Place::Start => !prose.begun,
            })
        };
        is_wanted
            && is_in_place()
            && reader.position() >= self.text_until.get()
            && (scope.structural || !reader.is_for_user())
            && !(scope.doubtful && self.data.get().is_open())
            && !(scope.raw_json && self.has_marked_call.get())
    }
}
