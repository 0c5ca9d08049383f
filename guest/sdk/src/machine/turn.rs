//! One turn: running text, and what is done where it may stop being text.

use super::calls::{Calls, Wanted};
use super::plan::{Inside, Plan, Watch};
use crate::attempt::Outcome;
use crate::byte_set::ByteSet;
use crate::fault::quote;
use crate::pattern;
use crate::prose::{Channel, Prose};
use crate::quotes::Quotes;
use crate::reader::Reader;
use crate::stops::Stops;
use crate::wit::DiagnosticKind;

pub(super) struct Turn<'a> {
    reader: &'a Reader,
    plan: &'a Plan,
    calls: Calls<'a>,
    /// The reasoning block that is open, or was last.
    block: &'a Inside,
    /// What ends the open wrapper of the content.
    wrapper_close: Option<&'static str>,
    quotes: Quotes,
    /// Up to here, calls in reasoning are known to end the turn.
    calls_until: usize,
}

impl<'a> Turn<'a> {
    pub(super) fn new(reader: &'a Reader, plan: &'a Plan) -> Self {
        Self {
            reader,
            plan,
            calls: Calls::new(&plan.forms),
            block: &plan.blocks[0],
            wrapper_close: None,
            quotes: Quotes::default(),
            calls_until: 0,
        }
    }

    pub(super) async fn read(&mut self, reasoning_open: bool) {
        let reader = self.reader;
        if reasoning_open || self.plan.reasoning.starts_open {
            reader.switch(Channel::Reasoning);
        }
        if let Some(hold) = self.plan.first_call {
            reader.expect_from(reader.position(), hold);
        }
        loop {
            let at_stop = self.scan();
            reader.text();
            if at_stop {
                self.read_stop().await;
            } else if !self.more_text().await {
                return reader.finish_prose();
            }
        }
    }

    fn watch(&self) -> &'a Watch {
        match self.reader.channel() {
            Channel::Reasoning => &self.block.watch,
            Channel::Content => &self.plan.content,
        }
    }

    /// Where the text changes what it is inside of.
    fn context_stops(&self) -> Stops {
        Stops::at(self.calls.data.get().stops()).or(*self.quotes.stops())
    }

    fn more_text(&self) -> impl Future<Output = bool> + use<'a> {
        let stops = self.watch().stops_in_text.or(self.context_stops());
        self.reader.more_text(&stops)
    }

    /// Moves to where something other than text may start. False if that has not arrived.
    fn scan(&self) -> bool {
        if self.reader.follows_markup() {
            return self.reader.scan(const { &ByteSet::SPACE.complement() });
        }
        let (watch, context) = (self.watch(), self.context_stops());
        let may_start = |text: &[u8]| context.bytes.contains(text[0]) || watch.may_start(text);
        self.reader.scan_for(&watch.stops.or(context), &may_start)
    }

    /// Reads whatever starts at the position: a marker, calls, or one character of text.
    async fn read_stop(&mut self) {
        let reader = self.reader;
        if reader.next_byte() != Some(b'\n') {
            if self.quotes.is_open() && Box::pin(self.read_quoted()).await {
                return;
            }
            if self.may_be_marker() && self.read_marker().await || self.read_calls().await {
                return;
            }
            if Box::pin(self.read_unusual()).await {
                return;
            }
        }
        self.pass_text().await;
    }

    /// Passes the character at the position as text, and any more that belong with it.
    async fn pass_text(&mut self) {
        let reader = self.reader;
        let byte = reader.next_byte().unwrap_or_default();
        if matches!(byte, b'`' | b'~' | b'\n') {
            Box::pin(self.quotes.pass(reader)).await;
        } else {
            reader.advance_character();
        }
        reader.text();
        let data = self.calls.data.get().after(byte, reader).await;
        self.calls.data.set(data);
    }

    /// Whether a call here would be one at once, and not only if it ends the turn.
    fn calls_count(&self) -> bool {
        self.reader.channel() == Channel::Content
            || self.plan.calls_in_reasoning
            || self.reader.position() < self.calls_until
    }

    async fn read_calls(&mut self) -> bool {
        let reader = self.reader;
        let wanted = match self.calls_count() {
            true => Wanted::All,
            false => Wanted::Headers,
        };
        let channel = reader.channel();
        let outcome = match self.quotes.is_open() {
            true => Box::pin(self.calls.read(reader, wanted)).await,
            false => self.calls.read_or_recover(reader, wanted).await,
        };
        if reader.channel() != channel {
            self.quotes = Quotes::default();
        }
        outcome != Outcome::Missed || wanted == Wanted::Headers && Box::pin(self.read_run()).await
    }

    /// Looks into calls inside reasoning. They are calls only if the turn stops with them, or with
    /// them and the end of the block. Otherwise they are part of the reasoning.
    async fn read_run(&mut self) -> bool {
        let reader = self.reader;
        let (start, bookmark) = (reader.position(), reader.look_ahead());
        let (mut end, mut ends_turn) = (start, false);
        while self.calls.read(reader, Wanted::NoHeaders).await == Outcome::Whole {
            end = reader.position();
            let mut is_closed = false;
            loop {
                if reader.skip_tag(&self.block.close).await.is_ok() {
                    is_closed = true;
                } else if reader.skip_tag(self.plan.reasoning.markup).await.is_err() {
                    break;
                }
            }
            ends_turn = reader.ends_turn().await;
            if is_closed || reader.available() == 0 {
                break;
            }
            reader.settle();
        }
        reader.come_back(bookmark);
        if ends_turn {
            self.calls_until = end;
            self.quotes = Quotes::default();
        } else {
            reader.advance(end - start);
            reader.text();
        }
        end > start
    }

    /// Reads markup that the open code span or fence makes text.
    async fn read_quoted(&mut self) -> bool {
        let (reader, start) = (self.reader, self.reader.position());
        if self.quotes.opened_at(start) {
            let is_marker = reader.skip_tag_here(&self.watch().patterns).await.is_ok();
            if is_marker && self.quotes.spans_exactly(reader, start).await {
                reader.text();
                return true;
            }
            reader.rewind(start);
        }
        if !self.calls_count() || !self.has_quotable_markup().await {
            return false;
        }
        let (calls, starts) = (&self.calls, &self.watch().stops);
        let skip_calls = async || calls.read(reader, Wanted::All).await;
        let is_quoted = self.quotes.skip_quoted(reader, starts, skip_calls).await;
        if is_quoted {
            calls.data.take();
        } else {
            calls.count_rereading(reader, start);
        }
        is_quoted
    }

    /// Whether a call starts here, or its marker does, or in a fence a message.
    async fn has_quotable_markup(&self) -> bool {
        let reader = self.reader;
        let wanted = match self.quotes.is_in_fence() {
            true => Wanted::All,
            false => Wanted::NoHeaders,
        };
        if !self.calls.marked_here(reader, wanted).await.0.is_empty() {
            return true;
        }
        let bookmark = reader.look_ahead();
        let outcome = self.calls.read(reader, Wanted::All).await;
        let has_calls = outcome != Outcome::Missed && reader.writer.borrow().calls_started > 0;
        reader.come_back(bookmark);
        has_calls
    }

    fn may_be_marker(&self) -> bool {
        self.plan.marker_starts.admit(self.reader.next_pair())
    }

    /// Reads a marker of the reasoning style, if one counts here.
    async fn read_marker(&mut self) -> bool {
        let (reader, reasoning) = (self.reader, self.plan.reasoning);
        let is_reasoning = reader.channel() == Channel::Reasoning;
        let has_begun = reader.has_text(reader.channel());
        let is_fresh = reader.follows_markup();
        let may_open = |reopens: bool| !has_begun || reopens && (is_fresh || !is_reasoning);

        for (index, block) in reasoning.blocks.iter().enumerate() {
            if may_open(block.reopens) && reader.skip_tag_here(block.open).await.is_ok() {
                self.block = &self.plan.blocks[index + 1];
                self.switch(Channel::Reasoning);
                return true;
            }
        }
        // Before any content, a closing marker that closes nothing is markup too.
        let may_close = is_reasoning || may_open(self.block.reopens);
        if may_close && reader.skip_tag_here(&self.block.close).await.is_ok() {
            self.switch(Channel::Content);
            return true;
        }
        for &(open, close) in reasoning.wrappers {
            if is_fresh && !is_reasoning && reader.skip_tag_here(&[open]).await.is_ok() {
                self.wrapper_close = Some(close);
                reader.markup();
                if reasoning.wraps_for_user {
                    reader.address_user();
                }
                return true;
            }
        }
        let is_markup = reader.skip_tag_here(reasoning.markup).await.is_ok()
            || reader
                .skip_tag_here(self.wrapper_close.as_slice())
                .await
                .is_ok()
                && self.wrapper_close.take().is_some();
        if is_markup {
            reader.markup();
        }
        is_markup
    }

    fn switch(&mut self, channel: Channel) {
        self.quotes = Quotes::default();
        self.calls.data.take();
        self.reader.switch(channel);
    }

    /// Reads what is neither a sound marker nor a call, and yet no plain text.
    async fn read_unusual(&mut self) -> bool {
        if self.may_be_marker() && self.read_shortened_marker().await {
            return true;
        }
        let (reader, calls) = (self.reader, &self.calls);
        if reader.channel() == Channel::Reasoning {
            return self.pass_spelt_opener().await;
        }
        if !reader.has_text(Channel::Content) && matches!(reader.next_byte(), Some(b'`' | b'~')) {
            let read_calls = async || calls.read(reader, Wanted::All).await;
            return self.quotes.read_leading(reader, read_calls).await;
        }
        let may_be_leftover = !self.quotes.is_open()
            && (self.may_be_marker() || self.plan.leftover_starts.admit(reader.next_pair()));
        may_be_leftover && self.read_leftover().await || self.pass_spelt_opener().await
    }

    /// Reads a closing marker that lacks its last tag, if another marker follows it.
    async fn read_shortened_marker(&mut self) -> bool {
        let (reader, start) = (self.reader, self.reader.position());
        let markers = match reader.channel() {
            Channel::Reasoning => &self.block.close,
            Channel::Content => self.plan.reasoning.markup,
        };
        for marker in markers {
            let Some((shortened, last_tag)) = pattern::split_last_tag(marker) else {
                continue;
            };
            if reader.skip_tag_here(&[shortened]).await.is_ok()
                && reader.sees(&self.plan.content.patterns).await.is_ok()
            {
                let change = ["added the missing ", &quote(last_tag)].concat();
                reader.diagnose(DiagnosticKind::Mended, change);
                self.switch(Channel::Content);
                return true;
            }
            reader.rewind(start);
        }
        false
    }

    /// Reads an empty reasoning block, or a closer with nothing open that ends the turn.
    async fn read_leftover(&mut self) -> bool {
        let (reader, start) = (self.reader, self.reader.position());
        let has_loose_markup = &self.calls.has_loose_markup;
        let mut is_markup = false;
        for &(block, opens_with_tag, closes_with_tag) in &self.plan.tagged_blocks {
            if opens_with_tag && reader.skip_tag_here(block.open).await.is_ok() {
                is_markup = reader.skip_tag(block.close).await.is_ok()
                    && (!reader.ask_prose(Prose::is_mid_sentence) || self.ends_turn().await);
                has_loose_markup.update(|old| old || !is_markup);
            } else if closes_with_tag && reader.skip_tag_here(block.close).await.is_ok() {
                is_markup = !has_loose_markup.get() && self.ends_turn().await;
            }
            if reader.position() > start {
                break;
            }
        }
        if reader.position() == start && !has_loose_markup.get() && !reader.is_for_user() {
            let is_closer = reader.skip_tag_here(&reader.lexicon.closers).await.is_ok();
            if is_closer
                || reader
                    .skip_tag_here(&reader.lexicon.header_ends)
                    .await
                    .is_ok()
            {
                let tag = reader.with_since(start, quote);
                let message =
                    ["expected the start of a call before ", &tag, ", found none"].concat();
                reader.diagnose_at(start, DiagnosticKind::Other, &message);
                has_loose_markup.set(true);
                is_markup = is_closer && self.ends_turn().await;
            }
        }
        match is_markup {
            true => reader.markup(),
            false => reader.rewind(start),
        }
        is_markup
    }

    /// As [`Reader::ends_turn`], but the position does not move.
    async fn ends_turn(&self) -> bool {
        let start = self.reader.position();
        let ends_turn = self.reader.ends_turn().await;
        self.reader.rewind(start);
        ends_turn
    }

    /// Passes, as text, an opener that is spelt with ordinary tokens, and the start of what it
    /// quotes, so that no form that is matched as text makes a call of it.
    async fn pass_spelt_opener(&mut self) -> bool {
        let (reader, spelt_openers) = (self.reader, &self.plan.spelt_openers);
        let start = reader.position();
        let is_at_token = || reader.input.is_token_at(reader.position());
        if spelt_openers.is_empty() || is_at_token() {
            return false;
        }
        let mut read = 0;
        let mut candidates: Vec<&str> = spelt_openers.iter().map(String::as_str).collect();
        // The spelling is text whatever follows, so it goes out as it arrives.
        while !candidates.iter().any(|opener| opener.len() == read) {
            let is_token = reader.peek().await.is_err() || is_at_token();
            let next = reader.with_rest(|rest| rest.chars().next());
            let next = next.filter(|_| !is_token);
            candidates.retain(|opener| next.is_some_and(|next| opener[read..].starts_with(next)));
            if candidates.is_empty() {
                return read > 0;
            }
            self.pass_text().await;
            read = reader.position() - start;
        }
        self.calls.has_loose_markup.set(true);
        let _ = reader.skip_space().await;
        reader.text();
        if reader.available() > 0 && !is_at_token() {
            self.calls.expect_data();
            self.pass_text().await;
        }
        true
    }
}
