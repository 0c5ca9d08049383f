//! What a grammar reads from and writes to.
//!
//! A grammar is straight-line code that waits whenever the input runs out, so there is one way to
//! parse, however the input is cut. Each wait tells the host what it may do in the meantime.

mod calls;
mod input;
mod output;
mod prose;

use std::cell::{Cell, Ref, RefCell};
use std::future::poll_fn;
use std::task::Poll;

use crate::ByteSet;
use crate::pattern::{self, MAX_TAG_BYTES, Match, Patterns, Tag};
use crate::tools::Tools;
use crate::wit::{FinishReason, Hold, Promise};
pub(crate) use calls::{Calls, Trust};
pub(crate) use input::Input;
pub use output::Channel;
pub(crate) use output::Events;
use output::Prose;

/// Why a grammar stopped reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The input is not what the grammar reads. What is not settled becomes text.
    Mismatch,
    /// The input ended.
    Cut,
}

/// A stream's input and output, as a grammar sees them.
///
/// The reader has a position, which a grammar may move back, and behind it a point up to which the
/// input is *settled*: emitted, or known to be markup. Starting a call, writing arguments and
/// [`settle`](Self::settle) move that point up to the position.
pub struct Reader {
    pub(crate) input: RefCell<Input>,
    pub(crate) events: RefCell<Events>,
    pub(crate) calls: RefCell<Calls>,
    pub(crate) tools: Tools,
    pub(crate) promise: Cell<Option<Promise>>,
    /// Every closing tag of the dialect, and those of the wrapper being read.
    pub(crate) closers: Vec<&'static str>,
    pub(crate) wrapper_closers: Cell<Patterns>,
    pub(crate) options: String,
    /// The furthest position that was given up.
    pub(crate) furthest: Cell<usize>,
    channel: Cell<Channel>,
    prose: RefCell<[Prose; 2]>,
    forecast: Cell<Option<(usize, [&'static str; 2])>>,
}

impl Reader {
    pub(crate) fn new(input: Input) -> Self {
        Self {
            input: RefCell::new(input),
            events: RefCell::default(),
            calls: RefCell::default(),
            tools: Tools::default(),
            promise: Cell::new(None),
            closers: Vec::new(),
            wrapper_closers: Cell::new(&[]),
            options: String::new(),
            furthest: Cell::new(0),
            channel: Cell::new(Channel::Content),
            prose: RefCell::new([Prose::new(Channel::Reasoning), Prose::new(Channel::Content)]),
            forecast: Cell::new(None),
        }
    }

    /// The stream's options, a JSON object.
    pub fn options(&self) -> &str {
        &self.options
    }

    /// The position, in bytes from the start of the stream.
    pub fn position(&self) -> usize {
        self.input.borrow().position
    }

    /// The input that has arrived beyond the position. Drop it before any other call.
    pub fn rest(&self) -> Ref<'_, str> {
        Ref::map(self.input.borrow(), Input::rest)
    }

    /// The input from `start`, which is not settled, to the position. Drop it before any other call.
    pub fn since(&self, start: usize) -> Ref<'_, str> {
        Ref::map(self.input.borrow(), |input| {
            input.between(start, input.position)
        })
    }

    /// Moves the position on by `bytes` that have arrived.
    pub fn advance(&self, bytes: usize) {
        self.input.borrow_mut().position += bytes;
    }

    /// Moves the position past the next character, if one has arrived.
    pub fn advance_character(&self) -> Option<char> {
        let character = self.rest().chars().next()?;
        self.advance(character.len_utf8());
        Some(character)
    }

    /// Moves the position back, but not into what is settled.
    pub fn rewind(&self, position: usize) {
        let mut input = self.input.borrow_mut();
        self.furthest.set(self.furthest.get().max(input.position));
        input.position = position.max(input.settled);
    }

    /// Whether the position is at the start of a line.
    pub fn at_line_start(&self) -> bool {
        let input = self.input.borrow();
        input.byte_before(input.position) == b'\n'
    }

    /// Whether all input has arrived.
    pub fn has_ended(&self) -> bool {
        self.input.borrow().end.is_some()
    }

    /// Whether the model ended the turn itself.
    pub fn turn_stopped(&self) -> bool {
        self.input.borrow().end == Some(FinishReason::Stop)
    }

    /// Waits for more input, or for the news that there is none. False if that is known already.
    pub async fn more(&self) -> bool {
        self.wait(None).await
    }

    /// As [`more`](Self::more), for a grammar that has nothing to emit before one of `stops`.
    pub async fn more_until(&self, stops: ByteSet) -> bool {
        self.wait(self.foreseen().or_else(|| Some(hold_until(stops))))
            .await
    }

    pub(crate) fn wait(&self, promise: Option<Promise>) -> impl Future<Output = bool> {
        self.promise.set(promise);
        let mut waited = false;
        poll_fn(move |_| {
            if waited || self.has_ended() {
                return Poll::Ready(waited);
            }
            waited = true;
            Poll::Pending
        })
    }

    /// Says that these two patterns probably come next and that nothing is due before the end of
    /// their first slot, so that the host can collect them without calling in for each token.
    pub fn foresee(&self, patterns: [&'static str; 2]) {
        self.forecast.set(Some((self.position(), patterns)));
    }

    fn foreseen(&self) -> Option<Promise> {
        let (start, patterns) = self.forecast.take()?;
        let input = self.input.borrow();
        let is_recent =
            start >= input.length() - input.held_bytes() && input.length() - start < MAX_TAG_BYTES;
        let pattern = is_recent.then(|| patterns.concat())?;
        let Match::More(offset, stops) = pattern::compare(&input, start, &pattern) else {
            return None;
        };
        self.forecast.set(Some((start, patterns)));
        Some(stops.map_or_else(|| pattern::hold_through(&pattern[offset..]), hold_until))
    }

    /// The next byte, or `Cut` at the end of the input.
    pub async fn peek(&self) -> Result<u8, Failure> {
        loop {
            if let Some(&byte) = self.rest().as_bytes().first() {
                return Ok(byte);
            }
            if !self.more().await {
                return Err(Failure::Cut);
            }
        }
    }

    /// Waits until `bytes` have arrived beyond the position, or the input ends.
    pub async fn need(&self, bytes: usize) {
        while self.rest().len() < bytes && self.more().await {}
    }

    /// Skips whitespace and returns the byte after it, or `Cut` at the end of the input.
    pub async fn skip_space(&self) -> Result<u8, Failure> {
        loop {
            if let Some(byte) = self.skip_arrived_space() {
                return Ok(byte);
            }
            if !self.more_until(ByteSet::SPACE.complement()).await {
                return Err(Failure::Cut);
            }
        }
    }

    fn skip_arrived_space(&self) -> Option<u8> {
        let mut input = self.input.borrow_mut();
        let (gap, undecided) = input.gap(input.rest().as_bytes());
        input.position += gap;
        input
            .rest()
            .bytes()
            .next()
            .filter(|_| !undecided || input.end.is_some())
    }

    /// Skips whitespace and then `byte`.
    pub async fn expect(&self, byte: u8) -> Result<(), Failure> {
        if self.skip_space().await? != byte {
            return Err(Failure::Mismatch);
        }
        self.advance(1);
        Ok(())
    }

    /// Moves to the next of `stops` in what has arrived, or to its end. True if it found one.
    pub fn scan(&self, stops: &ByteSet) -> bool {
        let mut input = self.input.borrow_mut();
        input.position += stops.distance(input.rest().as_bytes());
        input.position < input.length()
    }

    /// Moves to the next of `stops`, or to the end of the input with `Cut`.
    pub async fn skip_until(&self, stops: ByteSet) -> Result<(), Failure> {
        while !self.scan(&stops) {
            if !self.more_until(stops).await {
                return Err(Failure::Cut);
            }
        }
        Ok(())
    }

    /// Reads one of `patterns`, after any whitespace. On failure the position is unchanged, and
    /// `Cut` means that the input ends in whitespace or inside such a tag.
    pub async fn tag(&self, patterns: &[&str]) -> Result<Tag, Failure> {
        self.find_tag(patterns, true, true).await
    }

    /// As [`tag`](Self::tag), but no whitespace may come first.
    pub async fn tag_here(&self, patterns: &[&str]) -> Result<Tag, Failure> {
        self.find_tag(patterns, false, true).await
    }

    /// As [`tag`](Self::tag), but the position never moves.
    pub async fn peek_tag(&self, patterns: &[&str]) -> Result<Tag, Failure> {
        self.find_tag(patterns, true, false).await
    }

    async fn find_tag(
        &self,
        patterns: &[&str],
        after_space: bool,
        consume: bool,
    ) -> Result<Tag, Failure> {
        if patterns.is_empty() {
            return Err(Failure::Mismatch);
        }
        let start = self.position();
        let found = loop {
            let promise = if after_space && self.skip_arrived_space().is_none() && !self.has_ended()
            {
                pattern::hold_through(patterns[0])
            } else {
                match self.first_match(patterns) {
                    Ok(found) => break found,
                    Err(promise) => promise,
                }
            };
            self.wait(self.foreseen().or(Some(promise))).await;
        };
        self.input.borrow_mut().position = match &found {
            Ok(tag) if consume => tag.end,
            _ => start,
        };
        found
    }

    /// Settles which pattern is at the position, or says how to wait until that is known.
    pub(crate) fn first_match(&self, patterns: &[&str]) -> Result<Result<Tag, Failure>, Promise> {
        let input = self.input.borrow();
        let next = input.rest().bytes().next();
        let mut failure = Failure::Mismatch;
        for (index, pattern) in patterns.iter().enumerate() {
            let pattern = pattern.trim_ascii();
            let first = pattern.bytes().next();
            if next.is_some() && first != next && first != Some(b'{') {
                continue;
            }
            match pattern::compare(&input, input.position, pattern) {
                Match::No => {}
                Match::Yes(tag) => return Ok(Ok(Tag { index, ..tag })),
                Match::More(..) if input.end.is_some() => failure = Failure::Cut,
                Match::More(_, Some(stops)) => return Err(hold_until(stops)),
                Match::More(offset, None) => return Err(pattern::hold_through(&pattern[offset..])),
            }
        }
        Ok(Err(failure))
    }

    /// Settles a closing tag that is due after a call, or what the end of the input left of it.
    pub async fn close(&self, patterns: &[&str]) -> bool {
        match self.tag(patterns).await {
            Ok(_) => self.settle(),
            Err(Failure::Cut) => self.settle_rest(),
            Err(Failure::Mismatch) => return false,
        }
        true
    }

    /// Takes all that is left as markup: the start of a tag that the end of the input cut off.
    pub fn settle_rest(&self) {
        let rest = self.rest().len();
        self.advance(rest);
        self.settle();
    }
}

pub(crate) fn hold_until(stops: ByteSet) -> Promise {
    Promise::Hold(Hold {
        expected: String::new(),
        stop_bytes: stops.to_wit(),
    })
}
