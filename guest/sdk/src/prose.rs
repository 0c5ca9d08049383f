//! Reasoning and content, and the whitespace that is held back from them.

use std::mem::take;

use crate::packed::{Reply, TextKind};

/// Where text outside calls goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Channel {
    /// What the model thinks.
    Reasoning,
    /// What the model says.
    #[default]
    Content,
}

impl Channel {
    fn kind(self) -> TextKind {
        match self {
            Self::Reasoning => TextKind::Reasoning,
            Self::Content => TextKind::Content,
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
    fn release(&mut self, channel: Channel, reply: &mut Reply) {
        if !self.text.is_empty() {
            let source = self.end.saturating_sub(self.text.len())..self.end;
            reply.text(channel.kind(), &self.text, source);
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

    /// Whether the text so far ends with a space between words.
    pub(crate) fn is_mid_sentence(&self) -> bool {
        !self.at_line_start() && !self.trailing.text.is_empty()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.before_markup.text.len() + self.trailing.text.len()
    }

    /// Adds `text`, which ends at offset `end` of the input.
    pub(crate) fn write(&mut self, text: &str, end: usize, reply: &mut Reply) {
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
            self.before_markup.release(self.channel, reply);
            self.trailing.release(self.channel, reply);
            reply.text(self.channel.kind(), word, word_start..solid_end);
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

    pub(crate) fn finish(&mut self, reply: &mut Reply) {
        if !self.after_markup {
            self.trailing.release(self.channel, reply);
        }
    }
}
