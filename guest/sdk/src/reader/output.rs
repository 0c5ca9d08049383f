//! The events of a stream, and the whitespace that is held back from them.

use std::mem::take;
use std::ops::Range;

use crate::wit::{Event, EventKind, Span};

/// Where text outside calls goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Channel {
    /// What the model thinks.
    Reasoning,
    /// What the model says.
    #[default]
    Content,
}

#[derive(Clone, Copy)]
pub(crate) enum TextKind {
    Prose(Channel),
    Arguments,
}

#[derive(Default)]
pub(crate) struct Events {
    pub(crate) list: Vec<Event>,
    pub(crate) spans: bool,
}

impl Events {
    pub(crate) fn push(&mut self, kind: EventKind, source: Range<usize>) {
        let span = self.spans.then_some(Span {
            start: source.start as u64,
            end: source.end as u64,
        });
        self.list.push(Event { kind, span });
    }

    /// The string to add text of this kind to: the last event's, if it runs on.
    pub(crate) fn text(&mut self, kind: TextKind, source: Range<usize>) -> &mut String {
        let empty = match kind {
            TextKind::Prose(Channel::Reasoning) => EventKind::Reasoning(String::new()),
            TextKind::Prose(Channel::Content) => EventKind::Content(String::new()),
            TextKind::Arguments => EventKind::Arguments(String::with_capacity(32)),
        };
        let runs_on = |last: &&mut Event| {
            std::mem::discriminant(&last.kind) == std::mem::discriminant(&empty)
                && last.span.is_none_or(|span| span.end == source.start as u64)
        };
        match self.list.last_mut().filter(runs_on) {
            Some(Event {
                span: Some(span), ..
            }) => span.end = source.end as u64,
            Some(_) => {}
            None => self.push(empty, source),
        }
        match self.list.last_mut().map(|event| &mut event.kind) {
            Some(
                EventKind::Reasoning(text) | EventKind::Content(text) | EventKind::Arguments(text),
            ) => text,
            _ => unreachable!("the last event is text"),
        }
    }
}

/// Whitespace that is not yet known to be text.
#[derive(Default)]
struct Blank {
    text: String,
    end: usize,
}

impl Blank {
    fn release(&mut self, channel: Channel, events: &mut Events) {
        if !self.text.is_empty() {
            let source = self.end.saturating_sub(self.text.len())..self.end;
            events
                .text(TextKind::Prose(channel), source)
                .push_str(&self.text);
            self.text.clear();
        }
    }
}

/// One channel's text. Whitespace next to markup is dropped at either end of the channel, and kept
/// where it separates two runs of text.
#[derive(Default)]
pub(crate) struct Prose {
    channel: Channel,
    pub(crate) begun: bool,
    /// Markup came after the last text.
    after_markup: bool,
    before_markup: Blank,
    trailing: Blank,
}

impl Prose {
    pub(crate) fn new(channel: Channel) -> Self {
        Self {
            channel,
            after_markup: channel == Channel::Reasoning,
            ..Self::default()
        }
    }

    /// Nothing but whitespace has come since the start or the last markup.
    pub(crate) fn is_fresh(&self) -> bool {
        !self.begun || self.after_markup
    }

    pub(crate) fn at_line_start(&self) -> bool {
        self.is_fresh() || self.trailing.text.contains('\n')
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.before_markup.text.len() + self.trailing.text.len()
    }

    /// Adds `text`, which ends at offset `end` of the input.
    pub(crate) fn write(&mut self, text: &str, end: usize, events: &mut Events) {
        let (solid, trailing) = text.split_at(text.trim_ascii_end().len());
        if !solid.is_empty() {
            let solid_end = end.saturating_sub(trailing.len());
            let word = solid.trim_ascii_start();
            let word_start = solid_end.saturating_sub(word.len());
            self.hold(&solid[..solid.len() - word.len()], word_start);
            if self.after_markup && !self.begun {
                // The first line's indentation is text; what comes before it is padding.
                let blank = &mut self.trailing.text;
                blank.drain(..blank.rfind('\n').map_or(blank.len(), |newline| newline + 1));
            }
            self.before_markup.release(self.channel, events);
            self.trailing.release(self.channel, events);
            events
                .text(TextKind::Prose(self.channel), word_start..solid_end)
                .push_str(word);
            (self.begun, self.after_markup) = (true, false);
        }
        self.hold(trailing, end);
    }

    fn hold(&mut self, blank: &str, end: usize) {
        if !blank.is_empty() {
            self.trailing.text.push_str(blank);
            self.trailing.end = end;
        }
    }

    pub(crate) fn markup(&mut self) {
        if !self.is_fresh() {
            self.before_markup = take(&mut self.trailing);
        }
        self.trailing.text.clear();
        self.after_markup = true;
    }

    pub(crate) fn finish(&mut self, events: &mut Events) {
        if !self.after_markup {
            self.trailing.release(self.channel, events);
        }
    }
}
