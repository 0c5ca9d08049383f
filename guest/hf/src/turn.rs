//! Reads a turn: text outside the template's fields, and the fields that open in it.

use std::cell::Cell;

use toolsift_sdk::attempt::{self, Outcome};
use toolsift_sdk::{ByteSet, Channel, Form, Quotes, Reader, Stops};

use super::calls::Calls;
use super::regex::{Found, Regex};
use super::template::{Field, Role, Template};

/// A broken call may be read to the end of the input in vain, so only so many are looked into.
const MAX_FAILURES: usize = 8;

pub struct Turn<'a> {
    reader: &'a Reader,
    template: &'a Template,
    calls: Option<&'a Field>,
    /// The field whose text is being read.
    open: Option<&'a Field>,
    quotes: Quotes,
    /// Up to here, calls in reasoning are known to end the turn.
    calls_until: usize,
    failures: Cell<usize>,
}

impl<'a> Turn<'a> {
    pub async fn read(reader: &'a Reader, template: &'a Template, reasoning_open: bool) {
        let mut fields = template.fields.iter();
        let calls = fields
            .clone()
            .find(|field| field.holds_calls() && reader.may_call());
        let mut turn = Self {
            reader,
            template,
            calls,
            open: None,
            quotes: Quotes::default(),
            calls_until: 0,
            failures: Cell::new(0),
        };
        let is_reasoning = |field: &&Field| field.channel() == Some(Channel::Reasoning);
        if template.outside == Channel::Reasoning {
            reader.switch(template.outside);
        }
        match fields.find(is_reasoning).filter(|_| reasoning_open) {
            Some(field) => turn.enter(Some(field)),
            None => drop(turn.read_delimiter(true).await),
        }
        let mut stops = turn.stops();
        loop {
            let with_quotes = stops.or(*turn.quotes.stops());
            let at_stop = reader.scan_to(&with_quotes);
            reader.text();
            if at_stop {
                if turn.read_delimiter(false).await {
                    stops = turn.stops();
                } else {
                    turn.pass_text().await;
                }
            } else if !reader.more_text(&with_quotes).await {
                return reader.finish_prose();
            }
        }
    }

    /// The delimiters that count now, each with the field that it opens.
    fn watched(&self) -> Vec<(&'a Regex, Option<&'a Field>)> {
        let reader = self.reader;
        let counts = |field: &&Field| match (&field.role, self.open) {
            (Role::Calls(_), None) => self.calls.is_some(),
            (Role::Calls(_), Some(_)) => {
                self.calls.is_some() && reader.channel() == Channel::Reasoning
            }
            (
                Role::Text {
                    channel, reopens, ..
                },
                None,
            ) => *reopens || *channel == Channel::Content || !reader.has_text(Channel::Content),
            // The prompt may have opened the field, and the model may open it again.
            (Role::Text { channel, .. }, Some(_)) => {
                *channel == reader.channel() && !reader.has_text(*channel)
            }
        };
        let closers = self
            .open
            .map_or(&self.template.markup[..], |field| field.close.as_slice());
        let openers = self
            .template
            .fields
            .iter()
            .filter(counts)
            .map(|field| (&field.open, Some(field)));
        openers
            .chain(closers.iter().map(|close| (close, None)))
            .collect()
    }

    fn stops(&self) -> Stops {
        let watched = self.watched();
        let starts = watched
            .iter()
            .fold(ByteSet::NONE, |set, (regex, _)| regex.and_starts(set));
        Stops::at(starts)
    }

    /// Acts on the longest delimiter at the position. False if the position holds only text.
    async fn read_delimiter(&mut self, is_start: bool) -> bool {
        let (reader, start) = (self.reader, self.reader.position());
        let mut best: Option<(Found, Option<&Field>)> = None;
        for (regex, field) in self.watched() {
            // An empty match must not go back and forth between two states for ever.
            let may_be_empty = is_start || field.map_or(self.open.is_some(), Field::holds_calls);
            if let Ok(found) = regex.peek(reader, &Found::default(), is_start).await
                && (found.length > 0 || may_be_empty)
                && best
                    .as_ref()
                    .is_none_or(|(best, _)| found.length > best.length)
            {
                best = Some((found, field));
            }
        }
        match best {
            None => false,
            Some((_, Some(field))) if field.holds_calls() => {
                self.read_or_quote(is_start).await;
                reader.position() > start
            }
            Some((found, field)) => {
                reader.advance(found.length);
                if self.quotes.spans_exactly(reader, start).await {
                    reader.text();
                } else {
                    self.enter(field);
                }
                true
            }
        }
    }

    fn enter(&mut self, field: Option<&'a Field>) {
        self.open = field;
        self.quotes = Quotes::default();
        match field.map(|field| &field.role) {
            Some(Role::Text { channel, join, .. }) => {
                self.reader.switch(*channel);
                self.reader.separate(join);
            }
            _ => self.reader.switch(self.template.outside),
        }
    }

    /// Reads the calls at the position, if their opening delimiter is there.
    async fn read_calls(&self, is_start: bool, recovers: bool) -> Outcome {
        let Some(Field {
            open,
            role: Role::Calls(body),
            close,
        }) = self.calls
        else {
            return Outcome::Missed;
        };
        let reader = self.reader;
        let Ok(opening) = open.peek(reader, &Found::default(), is_start).await else {
            return Outcome::Missed;
        };
        let calls = Calls {
            open,
            body,
            close: close.as_ref(),
            is_unmarked: opening.length == 0,
            is_start,
        };
        let form = Form::new(&calls);
        match attempt::read(reader, &form).await {
            Outcome::Missed if recovers && !calls.is_unmarked && self.has_tries() => {
                self.failures.update(|count| count + 1);
                attempt::recover(reader, &[&form], opening.length).await
            }
            outcome => outcome,
        }
    }

    fn has_tries(&self) -> bool {
        self.failures.get() < MAX_FAILURES
    }

    /// Reads calls while looking ahead.
    async fn skip_calls(&self) -> Outcome {
        if !self.has_tries() {
            return Outcome::Missed;
        }
        let outcome = Box::pin(self.read_calls(false, false)).await;
        self.failures
            .update(|count| count + usize::from(outcome == Outcome::Broken));
        outcome
    }

    /// Reads the calls at the position, or the text that they turn out to be.
    async fn read_or_quote(&mut self, is_start: bool) {
        let reader = self.reader;
        if reader.position() >= self.calls_until {
            if reader.channel() == Channel::Reasoning && self.open.is_some() {
                return self.read_run().await;
            }
            let (mut quotes, stops) = (std::mem::take(&mut self.quotes), self.stops());
            let skip_calls = async || self.skip_calls().await;
            if quotes.is_open() && quotes.skip_quoted(reader, &stops, skip_calls).await {
                return;
            }
        }
        Box::pin(self.read_calls(is_start, true)).await;
    }

    /// Looks into calls inside reasoning. They are calls only if the turn stops with them, or with
    /// them and the end of the field.
    async fn read_run(&mut self) {
        let reader = self.reader;
        let (start, bookmark) = (reader.position(), reader.look_ahead());
        let (mut end, mut ends_turn) = (start, false);
        while self.skip_calls().await == Outcome::Whole {
            end = reader.position();
            let _ = reader.skip_space().await;
            let is_closed = match self.open.and_then(|field| field.close.as_ref()) {
                Some(close) => close.read(reader).await.is_ok(),
                None => false,
            };
            ends_turn = reader.ends_turn().await;
            if is_closed {
                break;
            }
            reader.settle();
        }
        reader.come_back(bookmark);
        if ends_turn {
            self.calls_until = end;
            Box::pin(self.read_calls(false, false)).await;
        } else {
            reader.advance(end - start);
            reader.text();
        }
    }

    /// Passes the character at the position as text, unless it opens a fence around the turn's calls.
    async fn pass_text(&mut self) {
        let (reader, mut quotes) = (self.reader, self.quotes);
        let is_leading = reader.channel() == Channel::Content
            && !reader.has_text(Channel::Content)
            && matches!(reader.next_byte(), Some(b'`' | b'~'));
        let read_calls = async || Box::pin(self.read_calls(false, false)).await;
        if !is_leading || !quotes.read_leading(reader, read_calls).await {
            quotes.pass(reader).await;
        }
        self.quotes = quotes;
    }
}
