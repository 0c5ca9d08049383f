//! What a grammar reads from and writes to.
//!
//! A grammar is straight-line code that waits whenever the input runs out, so there is one way to
//! parse, however the input is cut. Each wait tells the host what it may do in the meantime.

mod attempt;
mod calls;
mod forecast;
mod input;
mod output;
mod prose;
mod waiting;

use std::cell::{Cell, Ref, RefCell};

use crate::ByteSet;
use crate::pattern::{self, Patterns};
use crate::tools::Tools;
use crate::wit::{FinishReason, Promise};
pub use attempt::Outcome;
pub(crate) use calls::{Calls, Trust};
use forecast::Forecast;
pub(crate) use forecast::{Outline, SCALARS_END};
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
#[derive(Default)]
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
    forecast: RefCell<Forecast>,
    /// What usually comes between a call's arguments and the next call's name.
    pub(crate) next_call: Option<Outline>,
}

impl Reader {
    pub(crate) fn new(input: Input) -> Self {
        Self {
            input: RefCell::new(input),
            prose: RefCell::new([Channel::Reasoning, Channel::Content].map(Prose::new)),
            ..Self::default()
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

    /// The next byte, if it has arrived.
    pub fn next_byte(&self) -> Option<u8> {
        self.input.borrow().next_byte()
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

    /// Whether `is_wanted` picks the text of a marker token, and no token stands at `position`.
    pub fn lacks_token(&self, position: usize, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let input = self.input.borrow();
        input.tokens.spellings.iter().any(|token| is_wanted(token)) && !input.is_token_at(position)
    }

    /// Whether all input has arrived.
    pub fn has_ended(&self) -> bool {
        self.input.borrow().end.is_some()
    }

    /// Whether the model ended the turn itself.
    pub fn turn_stopped(&self) -> bool {
        self.input.borrow().end == Some(FinishReason::Stop)
    }

    /// Moves to the next of `stops` in what has arrived, or to its end. True if it found one.
    pub fn scan(&self, stops: &ByteSet) -> bool {
        let mut input = self.input.borrow_mut();
        input.position += stops.distance(input.bytes());
        input.position < input.length()
    }

    /// As [`scan`](Self::scan), but passes over the stops at which none of `patterns` can start.
    pub fn scan_for(&self, stops: &ByteSet, patterns: &[&str]) -> bool {
        while self.scan(stops) {
            let mut input = self.input.borrow_mut();
            if patterns
                .iter()
                .any(|pattern| pattern::may_start(input.bytes(), pattern))
            {
                return true;
            }
            input.position += 1;
        }
        false
    }

    /// Moves past all that has arrived.
    pub fn skip_rest(&self) {
        self.scan(&ByteSet::NONE);
    }

    /// Takes all that is left as markup: the start of a tag that the end of the input cut off.
    pub fn settle_rest(&self) {
        self.skip_rest();
        self.settle();
    }
}
