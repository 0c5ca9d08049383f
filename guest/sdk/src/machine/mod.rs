//! The one state machine that reads a turn: text, reasoning markers, and whatever forms of call the
//! dialect has.

mod attempt;
mod context;

use std::rc::Rc;

use crate::grammar::{Place, Scope};
use crate::reasoning::Reasoning;
use crate::{ByteSet, Channel, Dialect, Grammar, Reader};
use context::Context;

/// A grammar, with what is asked of it at every possible opener worked out once.
pub(crate) struct Form {
    grammar: &'static dyn Grammar,
    scope: Scope,
    openers: Vec<&'static str>,
    first_bytes: ByteSet,
}

impl Form {
    pub(crate) fn new(grammar: &'static dyn Grammar, openers: Vec<&'static str>) -> Self {
        let starts_with_slot = openers
            .iter()
            .any(|opener| crate::pattern::head(opener).is_empty());
        let first_bytes = if starts_with_slot {
            ByteSet::ALL
        } else {
            // Some dialects write a backslash and `n` before a tag.
            ByteSet::of(b"\\").and_starts(&openers)
        };
        Self {
            grammar,
            scope: grammar.scope(),
            openers,
            first_bytes,
        }
    }
}

/// The bytes at which running text may stop being text.
struct Stops {
    patterns: Vec<&'static str>,
    all: ByteSet,
    /// Without those that start a marker only as a token, which the host never passes.
    in_text: ByteSet,
    /// Those that matter only when doubled.
    doubled: &'static [u8],
}

pub(crate) struct Machine {
    reader: Rc<Reader>,
    forms: Rc<[Form]>,
    reasoning: &'static Reasoning,
    calls_in_reasoning: bool,
    /// What ends the open reasoning block, and the open wrapper of the content.
    block_close: Vec<&'static str>,
    wrapper_close: Option<&'static str>,
    /// Openers that are tokens, for when the model spells one out instead.
    spelt_openers: Vec<String>,
    stops: Option<Stops>,
    context: Context,
    has_marked_call: bool,
    /// How much has been read twice because of false starts, and up to where no call is looked for.
    reread_bytes: usize,
    text_until: usize,
}

impl Machine {
    pub(crate) fn new(
        reader: Rc<Reader>,
        forms: Vec<Form>,
        dialect: &Dialect,
        reasoning: &'static Reasoning,
    ) -> Self {
        let spelt_openers = {
            let tokens = &reader.input.borrow().tokens;
            let openers = || forms.iter().flat_map(|form| &form.openers);
            let has_text_form =
                openers().any(|opener| tokens.starting(opener.as_bytes()).is_none());
            let opens_form = |token: &&String| {
                has_text_form && openers().any(|opener| opener.starts_with(token.as_str()))
            };
            tokens
                .spellings
                .iter()
                .filter(opens_form)
                .cloned()
                .collect()
        };
        Self {
            reader,
            forms: forms.into(),
            reasoning,
            calls_in_reasoning: dialect.calls_in_reasoning,
            block_close: Vec::new(),
            wrapper_close: None,
            spelt_openers,
            stops: None,
            context: Context::default(),
            has_marked_call: false,
            reread_bytes: 0,
            text_until: 0,
        }
    }

    pub(crate) async fn run(mut self, reasoning_open: bool) {
        let reader = Rc::clone(&self.reader);
        self.block_close = self.reasoning.prompted_closers();
        if reasoning_open || self.reasoning.starts_open {
            reader.switch(Channel::Reasoning);
        }
        loop {
            let at_stop = self.scan();
            reader.text();
            if at_stop {
                self.read_stop().await;
                continue;
            }
            let (stops, doubled) = match &self.stops {
                Some(stops) => (stops.in_text.and(self.context.stops()), stops.doubled),
                None => (ByteSet::ALL, &b""[..]),
            };
            if !reader.more_text_doubling(stops, doubled).await {
                return reader.finish_prose();
            }
        }
    }

    /// Moves to where something other than text may start. False if that has not arrived.
    fn scan(&mut self) -> bool {
        if self.reader.prose(self.reader.channel()).is_fresh() {
            return self.reader.scan(&ByteSet::SPACE.complement());
        }
        let stops = self.stops.take().unwrap_or_else(|| self.find_stops());
        let stops = self.stops.insert(stops);
        match self.context.stops() {
            [] => self.reader.scan_for(&stops.all, &stops.patterns),
            nesting => self.reader.scan(&stops.all.and(nesting)),
        }
    }

    fn find_stops(&self) -> Stops {
        let forms = || {
            self.forms
                .iter()
                .filter(|form| matches!(form.scope.place, Place::Anywhere | Place::LineStart))
        };
        let mut patterns: Vec<&str> = forms().flat_map(|form| &form.openers).copied().collect();
        patterns.extend(self.reasoning.markup.iter().chain(&self.wrapper_close));
        if self.reader.channel() == Channel::Reasoning {
            patterns.extend(&self.block_close);
        } else if self.reasoning.reopens {
            patterns.extend(self.reasoning.block_markers());
        }
        // A spelt opener starts like the pattern that it is the start of.
        let is_spelt = |pattern: &str| {
            self.spelt_openers
                .iter()
                .any(|opener| pattern.starts_with(opener))
        };
        let tokens = &self.reader.input.borrow().tokens;
        let mut in_text = patterns.clone();
        in_text
            .retain(|pattern| tokens.starting(pattern.as_bytes()).is_none() || is_spelt(pattern));
        let has_fences = forms().any(|form| form.scope.doubtful);
        let doubled: &[u8] = if has_fences { b"`~" } else { b"" };
        if has_fences {
            patterns.extend(context::FENCES);
        }
        Stops {
            all: ByteSet::NONE.and_starts(&patterns),
            in_text: ByteSet::of(doubled).and_starts(&in_text),
            doubled,
            patterns,
        }
    }

    /// Reads whatever starts at the position: a marker, calls, or one character of text.
    async fn read_stop(&mut self) {
        let reader = Rc::clone(&self.reader);
        if reader.next_byte() != Some(b'\n') {
            if self.read_marker().await || self.read_calls().await {
                self.stops = None;
                return;
            }
            if self.pass_spelt_opener().await {
                return;
            }
        }
        self.context.pass_text(&reader).await;
    }

    /// Reads a marker of the reasoning style, if one counts here.
    async fn read_marker(&mut self) -> bool {
        let (reader, reasoning) = (&*self.reader, self.reasoning);
        let channel = reader.channel();
        let is_reasoning = channel == Channel::Reasoning;
        let (has_begun, is_fresh) = (
            reader.prose(channel).begun,
            reader.prose(channel).is_fresh(),
        );
        let may_open = !has_begun || reasoning.reopens && (is_fresh || !is_reasoning);

        for block in reasoning.blocks.iter().filter(|_| may_open) {
            if reader.tag_here(block.open).await.is_ok() {
                self.block_close = block.close.to_vec();
                self.context = Context::default();
                reader.switch(Channel::Reasoning);
                return true;
            }
        }
        // Before any content, a closing marker that closes nothing is markup too.
        if (is_reasoning || may_open) && reader.tag_here(&self.block_close).await.is_ok() {
            self.context = Context::default();
            reader.switch(Channel::Content);
            return true;
        }
        for &(open, close) in reasoning
            .wrappers
            .iter()
            .filter(|_| is_fresh && !is_reasoning)
        {
            if reader.tag_here(&[open]).await.is_ok() {
                self.wrapper_close = Some(close);
                reader.markup();
                return true;
            }
        }
        let is_markup = reader.tag_here(reasoning.markup).await.is_ok()
            || reader.tag_here(self.wrapper_close.as_slice()).await.is_ok()
                && self.wrapper_close.take().is_some();
        if is_markup {
            reader.markup();
        }
        is_markup
    }

    /// Passes, as text, an opener that is spelt with ordinary tokens, and the start of what it
    /// quotes, so that no form that is matched as text makes a call of it.
    async fn pass_spelt_opener(&mut self) -> bool {
        let reader = &*self.reader;
        let start = reader.position();
        if self.spelt_openers.is_empty() || reader.input.borrow().is_token_at(start) {
            return false;
        }
        let mut read = 0;
        let mut candidates: Vec<&str> = self.spelt_openers.iter().map(String::as_str).collect();
        // The spelling is text whatever follows, so it goes out as it arrives.
        while !candidates.iter().any(|opener| opener.len() == read) {
            let is_token = reader.peek().await.is_err()
                || reader.input.borrow().is_token_at(reader.position());
            let next = reader.rest().chars().next().filter(|_| !is_token);
            candidates.retain(|opener| next.is_some_and(|next| opener[read..].starts_with(next)));
            if candidates.is_empty() {
                return read > 0;
            }
            self.context.pass_text(reader).await;
            read = reader.position() - start;
        }
        let _ = reader.skip_space().await;
        reader.text();
        if !reader.rest().is_empty() && !reader.input.borrow().is_token_at(reader.position()) {
            self.context.expect_data();
            self.context.pass_text(reader).await;
        }
        true
    }
}
