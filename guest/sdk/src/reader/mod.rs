//! What a grammar reads from and writes to.
//!
//! A grammar is straight-line code that waits whenever the input runs out, so there is one way to
//! parse, however the input is cut. Each wait tells the host what it may do in the meantime.

mod arguments;
mod calls;
mod prose;
mod waiting;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::fault::{Expected, Fault};
use crate::input::{Input, ORIGIN};
use crate::lexicon::Lexicon;
use crate::packed::Reply;
use crate::pattern::Patterns;
use crate::prose::{Channel, Prose};
use crate::stops::{Stops, pair};
use crate::tools::Tools;
use crate::wit::FinishReason;
use crate::writer::{Sink, Writer};
use waiting::Expectation;

/// How sure the text read so far makes it that a call follows.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Trust {
    /// The form also occurs as prose or data.
    Doubtful,
    #[default]
    Marked,
    /// A wrapper's marker came first.
    Wrapped,
}

/// What may be wrong where a grammar could still read on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Suspicion {
    /// A tag after the closing tag of a value.
    Tag,
    /// Any delimiter.
    Delimiter,
}

/// What is known about the form being read.
#[derive(Default)]
pub(crate) struct Attempt {
    pub(crate) trust: Cell<Trust>,
    /// The closing tags of the innermost wrapper that has tags.
    pub(crate) wrapper_closers: Cell<Patterns>,
    /// A closer that was due and did not come.
    pub(crate) missing_closer: Cell<Patterns>,
    pub(crate) suspicion: Cell<Option<Suspicion>>,
}

/// A stream's input and output, as a grammar sees them.
///
/// The reader has a position, which a grammar may move back, and behind it a point up to which the
/// input is *settled*: emitted, or known to be markup. Starting a call, writing arguments and
/// [`settle`](Self::settle) move that point up to the position.
///
/// No method lends out its state, so any may be called at any time.
#[derive(Default)]
pub struct Reader {
    pub(crate) lexicon: Rc<Lexicon>,
    pub(crate) tools: Rc<Tools>,
    pub(crate) input: Input,
    pub(crate) reply: RefCell<Reply>,
    pub(crate) writer: RefCell<Writer>,
    pub(crate) attempt: Attempt,
    pub(crate) fault: Fault,
    /// The input that trials of mends have read, and where they last found nothing.
    pub(crate) tried_bytes: Cell<usize>,
    pub(crate) tried_at: Cell<usize>,
    options: String,
    channel: Cell<Channel>,
    is_for_user: Cell<bool>,
    prose: RefCell<[Prose; 2]>,
    expectation: RefCell<Expectation>,
}

/// Where a reader was before it looked ahead.
#[must_use]
pub struct Bookmark {
    settled: usize,
    position: usize,
}

impl Reader {
    pub(crate) fn new(lexicon: Rc<Lexicon>, tools: Rc<Tools>, options: String) -> Self {
        let reader = Self {
            lexicon,
            tools,
            options,
            ..Self::default()
        };
        reader.reset(ORIGIN);
        reader
    }

    /// Forgets the stream so far, and starts one whose first byte is at `offset`.
    pub(crate) fn reset(&self, offset: usize) {
        self.input.reset(offset);
        self.reply.borrow_mut().reset();
        self.writer.take();
        *self.prose.borrow_mut() = [Prose::new(Channel::Reasoning), Prose::new(Channel::Content)];
        self.channel.take();
        self.is_for_user.take();
        *self.expectation.borrow_mut() = Expectation::None;
        self.fault.clear();
        self.tried_bytes.take();
        self.tried_at.take();
        self.start_attempt(Trust::Marked);
    }

    pub(crate) fn start_attempt(&self, trust: Trust) {
        self.attempt.trust.set(trust);
        self.attempt.wrapper_closers.take();
        self.attempt.missing_closer.take();
        self.attempt.suspicion.take();
    }

    /// The stream's options, a JSON object.
    pub fn options(&self) -> &str {
        &self.options
    }

    /// The position. The difference between two is the number of bytes between them.
    #[inline]
    pub fn position(&self) -> usize {
        self.input.position.get()
    }

    /// Calls `read` with the input that has arrived beyond the position.
    pub fn with_rest<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        self.input
            .with_buffer(|buffer, index| read(&buffer.text[index..]))
    }

    /// Calls `read` with the input from `start`, which is not settled, to the position.
    pub fn with_since<T>(&self, start: usize, read: impl FnOnce(&str) -> T) -> T {
        self.input.with_text(start..self.position(), read)
    }

    /// How many bytes have arrived beyond the position.
    pub fn available(&self) -> usize {
        self.input.length() - self.position()
    }

    /// Whether nothing but whitespace has arrived beyond the position.
    pub fn rest_is_blank(&self) -> bool {
        self.with_rest(|rest| rest.trim_ascii_start().is_empty())
    }

    /// The next byte, if it has arrived.
    #[inline]
    pub fn next_byte(&self) -> Option<u8> {
        self.input
            .with_buffer(|buffer, index| buffer.text.as_bytes().get(index).copied())
    }

    /// The next byte or else 0, and the one after it if that has arrived.
    pub(crate) fn next_pair(&self) -> (u8, Option<u8>) {
        self.input.with_bytes(self.position(), pair)
    }

    /// The byte before the position. At the start of the stream it is a newline.
    pub fn previous_byte(&self) -> u8 {
        self.input.byte_before(self.position())
    }

    /// Moves the position on by `bytes` that have arrived.
    #[inline]
    pub fn advance(&self, bytes: usize) {
        self.input.position.set(self.position() + bytes);
    }

    /// Moves the position past the next character, if one has arrived.
    pub fn advance_character(&self) -> Option<char> {
        let character = self.with_rest(|rest| rest.chars().next())?;
        self.advance(character.len_utf8());
        Some(character)
    }

    /// Moves the position back, but not into what is settled.
    pub fn rewind(&self, position: usize) {
        let input = &self.input;
        input.furthest.update(|old| old.max(self.position()));
        input.position.set(position.max(input.settled.get()));
    }

    /// Whether `is_wanted` picks the text of a marker token, and no token stands at `position`.
    pub fn lacks_token(&self, position: usize, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let mut tokens = self.lexicon.tokens.spellings.iter();
        tokens.any(|token| is_wanted(token)) && !self.input.is_token_at(position)
    }

    /// Whether all input has arrived.
    pub fn has_ended(&self) -> bool {
        self.input.end.get().is_some()
    }

    /// Whether the model ended the turn itself.
    pub fn turn_stopped(&self) -> bool {
        self.input.end.get() == Some(FinishReason::Stop)
    }

    /// Moves to the next of `bytes` in what has arrived, or to its end. True if it found one.
    pub fn scan(&self, bytes: &ByteSet) -> bool {
        self.scan_by(|rest| bytes.distance(rest))
    }

    /// As [`scan`](Self::scan), for places where markup may start.
    pub fn scan_to(&self, stops: &Stops) -> bool {
        self.scan_by(|rest| stops.distance(rest))
    }

    /// As [`scan_to`](Self::scan_to), but passes over the stops that `may_start` rules out.
    pub(crate) fn scan_for(&self, stops: &Stops, may_start: &dyn Fn(&[u8]) -> bool) -> bool {
        self.scan_by(|bytes| {
            let mut length = stops.distance(bytes);
            while length < bytes.len() && !may_start(&bytes[length..]) {
                length += 1 + stops.distance(&bytes[length + 1..]);
            }
            length
        })
    }

    #[inline]
    pub(crate) fn scan_by(&self, distance: impl FnOnce(&[u8]) -> usize) -> bool {
        self.input.with_bytes(self.position(), |rest| {
            let length = distance(rest);
            self.advance(length);
            length < rest.len()
        })
    }

    /// Moves past all that has arrived.
    pub fn skip_rest(&self) {
        self.advance(self.available());
    }

    /// Takes all that is left as markup: the start of a tag that the end of the input cut off.
    pub fn settle_rest(&self) {
        self.skip_rest();
        self.settle();
    }

    /// The failure of finding something other than `what`, such as "a value", at the position.
    pub fn expected(&self, what: &'static str) -> Failure {
        let position = self.position();
        self.fault.note(position, position, Expected::Kind(what));
        Failure::Mismatch
    }

    /// Starts to look ahead: until [`come_back`](Self::come_back), nothing is emitted or lost.
    pub fn look_ahead(&self) -> Bookmark {
        let settled = self.input.settled.get();
        self.input.pinned.set(Some(settled));
        self.writer.borrow_mut().sink = Sink::Nowhere;
        Bookmark {
            settled,
            position: self.position(),
        }
    }

    /// Goes back to where looking ahead began.
    pub fn come_back(&self, bookmark: Bookmark) {
        self.input.pinned.take();
        self.writer.borrow_mut().sink = Sink::Client;
        self.input.settled.set(bookmark.settled);
        self.rewind(bookmark.position);
    }

    /// While looking ahead, goes back to `position` although it is settled.
    pub(crate) fn unsettle(&self, position: usize) {
        self.input.settled.update(|old| old.min(position));
        self.rewind(position);
    }
}
