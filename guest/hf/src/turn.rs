//! Reads a turn: text outside the template's fields, and the fields that open in it.

use toolsift_sdk::{ByteSet, Channel, Outcome, Reader};

use super::regex::{Found, Regex};
use super::template::{Field, Role, Template};

/// A broken call in reasoning may be read to the end of the input, so only so many are tried.
const MAX_BROKEN_QUOTES: usize = 8;

pub struct Turn<'a> {
    reader: &'a Reader,
    template: &'a Template,
    calls: Option<&'a Field>,
    /// The field whose text is being read.
    open: Option<&'a Field>,
    broken_quotes: usize,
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
            broken_quotes: 0,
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
            let at_stop = reader.scan(&stops);
            reader.text();
            if at_stop {
                if turn.read_delimiter(false).await {
                    stops = turn.stops();
                } else {
                    reader.advance_character();
                }
            } else if !reader.more_text(stops).await {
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

    fn stops(&self) -> ByteSet {
        self.watched()
            .iter()
            .fold(ByteSet::NONE, |set, (regex, _)| regex.and_starts(set))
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
            Some((found, Some(field))) if field.holds_calls() => {
                match self.open {
                    None => drop(self.read_calls(found).await),
                    Some(_) => self.read_quoted_run(found).await,
                }
                reader.position() > start
            }
            Some((found, field)) => {
                reader.advance(found.length);
                self.enter(field);
                true
            }
        }
    }

    fn enter(&mut self, field: Option<&'a Field>) {
        self.open = field;
        match field.map(|field| &field.role) {
            Some(Role::Text { channel, join, .. }) => {
                self.reader.switch(*channel);
                self.reader.separate(join);
            }
            _ => self.reader.switch(self.template.outside),
        }
    }

    async fn read_calls(&self, opening: Found) -> Outcome {
        let Some(Field {
            role: Role::Calls(body),
            close,
            ..
        }) = self.calls
        else {
            return Outcome::Missed;
        };
        // With no marker before it, only the tool list tells a call from text.
        let attempt = self.reader.start_attempt(opening.length == 0);
        self.reader.advance(opening.length);
        let result = body.read_calls(self.reader, &opening, close.as_ref()).await;
        self.reader.end_attempt(attempt, result).await
    }

    /// Reads calls inside reasoning. They are calls only if the turn stops with them.
    async fn read_quoted_run(&mut self, opening: Found) {
        let Some(calls) = self
            .calls
            .filter(|_| self.broken_quotes < MAX_BROKEN_QUOTES)
        else {
            return;
        };
        let reader = self.reader;
        let (mut end, mut ends_turn, mut opening) = (reader.defer_calls(), false, Ok(opening));
        while let Ok(found) = opening {
            let outcome = self.read_calls(found).await;
            self.broken_quotes += usize::from(outcome == Outcome::Broken);
            if outcome != Outcome::Whole {
                break;
            }
            end = reader.position();
            ends_turn = reader.skip_space().await.is_err();
            reader.settle();
            opening = calls.open.peek(reader, &Found::default(), false).await;
        }
        reader.resolve_deferred(end, ends_turn);
    }
}
