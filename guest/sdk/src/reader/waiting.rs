//! Reading that may have to wait for input. Each wait leaves a promise for the host.
//!
//! These futures are written by hand: they are the hot path, and `async` would copy their state
//! into every grammar that uses them.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use super::Reader;
use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::fault::Expected;
use crate::hold::Anticipated;
use crate::lexicon::HoldId;
use crate::matcher::{Miss, Progress, Subject};
use crate::packed::HoldStart;
use crate::pattern::{self, Tag};
use crate::stops::Stops;
use crate::wit::Target;
use crate::writer::Stage;

static NOT_SPACE: ByteSet = ByteSet::SPACE.complement();

/// What probably comes next, from an offset of the input on.
#[derive(Clone, Copy, Default)]
pub(super) enum Expectation {
    #[default]
    None,
    /// Most are never waited on, so their hold is looked up late.
    Patterns(usize, Anticipated),
    /// A hold, and how much of its text is used up.
    Following(usize, HoldId, usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Here,
    AfterSpace,
    Peek,
    PeekHead,
}

impl Reader {
    /// Waits for more input, or for the news that there is none. False if that is known already.
    pub fn more(&self) -> impl Future<Output = bool> + use<'_> {
        let mut waited = false;
        poll_fn(move |_| {
            if waited || self.has_ended() {
                return Poll::Ready(waited);
            }
            waited = true;
            Poll::Pending
        })
    }

    /// As [`more`](Self::more), for a grammar that has nothing to emit before one of `stops`.
    pub fn more_until(&self, stops: &ByteSet) -> impl Future<Output = bool> + use<'_> {
        self.promise_hold(stops);
        self.more()
    }

    /// Says that these few patterns probably come next, and that nothing is due before their end or
    /// the end of a `{name}` in them. The host can then collect them without calling in.
    #[inline(never)]
    pub fn anticipate(&self, patterns: &[&'static str]) {
        let anticipated = Anticipated::new(patterns, None);
        *self.expectation.borrow_mut() = Expectation::Patterns(self.position(), anticipated);
    }

    /// As [`anticipate`](Self::anticipate), and after the patterns nothing is due before one of `stops`.
    #[inline(never)]
    pub fn anticipate_until(&self, patterns: &[&'static str], stops: &'static ByteSet) {
        let anticipated = Anticipated::new(patterns, Some(stops));
        *self.expectation.borrow_mut() = Expectation::Patterns(self.position(), anticipated);
    }

    pub(crate) fn expect_from(&self, offset: usize, hold: HoldId) {
        *self.expectation.borrow_mut() = Expectation::Following(offset, hold, 0);
    }

    /// Promises to pass text on. What has just been anticipated is then held after it.
    pub(super) fn promise_pass(&self, target: Target, stops: &Stops, withheld: &ByteSet) {
        if self.has_ended() {
            return;
        }
        if let Expectation::Patterns(start, anticipated) = &*self.expectation.borrow()
            && *start == self.position()
        {
            let hold = self.lexicon.hold(anticipated);
            self.promise_rest_of(hold, 0, *start, HoldStart::AfterPass);
        }
        self.reply.borrow_mut().pass(target, stops, withheld);
    }

    /// Promises what is anticipated, or else that nothing is due before one of `stops`.
    #[inline(never)]
    pub(super) fn promise_hold(&self, stops: &ByteSet) {
        if !self.has_ended() && !self.promise_anticipated() && !stops.is_all() {
            self.reply.borrow_mut().hold("", stops, HoldStart::Now);
        }
    }

    /// False if nothing is anticipated, or the input has left it.
    fn promise_anticipated(&self) -> bool {
        let mut expectation = self.expectation.borrow_mut();
        let (start, hold, used) = match &*expectation {
            Expectation::Patterns(start, anticipated) if self.input.has_whole(*start) => {
                (*start, self.lexicon.hold(anticipated), 0)
            }
            &Expectation::Following(start, hold, used) if self.input.has_whole(start) => {
                (start, hold, used)
            }
            _ => return false,
        };
        let used = self.promise_rest_of(hold, used, start, HoldStart::Now);
        *expectation = match used {
            Some(used) => Expectation::Following(self.input.length(), hold, used),
            None => Expectation::None,
        };
        used.is_some()
    }

    /// Promises what is left of `hold` after the input from `from`, if `used` bytes of it came before.
    fn promise_rest_of(
        &self,
        hold: HoldId,
        used: usize,
        from: usize,
        start: HoldStart,
    ) -> Option<usize> {
        self.lexicon.with_hold(hold, |hold| {
            let used = self
                .input
                .with_bytes(from, |text| hold.follow(used, text))?;
            let mut reply = self.reply.borrow_mut();
            reply.hold(&hold.expected[used..], &hold.stops, start);
            Some(used)
        })
    }

    /// Waits for one of `stops`, unless the input has ended.
    fn suspend(&self, stops: &ByteSet) -> Poll<Failure> {
        if self.has_ended() {
            return Poll::Ready(Failure::Cut);
        }
        self.promise_hold(stops);
        Poll::Pending
    }

    /// The next byte, or `Cut` at the end of the input.
    pub fn peek(&self) -> impl Future<Output = Result<u8, Failure>> {
        poll_fn(|_| self.poll_byte())
    }

    #[inline(never)]
    fn poll_byte(&self) -> Poll<Result<u8, Failure>> {
        match self.next_byte() {
            Some(byte) => Poll::Ready(Ok(byte)),
            None => self.suspend(&ByteSet::ALL).map(Err),
        }
    }

    /// Waits until `bytes` have arrived beyond the position, or the input ends.
    pub fn need(&self, bytes: usize) -> impl Future<Output = ()> {
        poll_fn(
            move |_| match self.available() < bytes && !self.has_ended() {
                true => Poll::Pending,
                false => Poll::Ready(()),
            },
        )
    }

    /// Skips whitespace and returns the byte after it, if that is known.
    #[inline]
    fn skip_gap(&self) -> Option<u8> {
        self.input.with_bytes(self.position(), |rest| match *rest {
            [first, ..] if first > b' ' && first != b'\\' => Some(first),
            _ => {
                let (gap, is_undecided) = self.lexicon.tokens.quirks.gap(rest);
                self.advance(gap);
                let next = rest.get(gap).copied();
                next.filter(|_| !is_undecided || self.has_ended())
            }
        })
    }

    /// Skips whitespace and returns the byte after it, or `Cut` at the end of the input.
    pub fn skip_space(&self) -> impl Future<Output = Result<u8, Failure>> {
        poll_fn(|_| self.poll_space())
    }

    #[inline(never)]
    fn poll_space(&self) -> Poll<Result<u8, Failure>> {
        match self.skip_gap() {
            Some(byte) => Poll::Ready(Ok(byte)),
            None => self.suspend(&NOT_SPACE).map(Err),
        }
    }

    /// Skips whitespace, and tells whether the model ended its turn after that.
    pub fn ends_turn(&self) -> impl Future<Output = bool> {
        poll_fn(|_| {
            self.poll_space()
                .map(|next| next.is_err() && self.turn_stopped())
        })
    }

    /// Skips whitespace and then `byte`.
    pub fn expect(&self, byte: u8) -> impl Future<Output = Result<(), Failure>> {
        poll_fn(move |_| self.poll_expect(byte))
    }

    #[inline(never)]
    fn poll_expect(&self, byte: u8) -> Poll<Result<(), Failure>> {
        self.poll_space().map(|next| {
            if next == Ok(byte) {
                self.advance(1);
                return Ok(());
            }
            self.note_expected_byte(byte);
            Err(next.err().unwrap_or(Failure::Mismatch))
        })
    }

    pub(crate) fn note_expected_byte(&self, byte: u8) {
        const MARKS: &str = "{}[](),:;=<>\"'";
        let expected = match MARKS.bytes().position(|mark| mark == byte) {
            Some(index) => Expected::Text(&MARKS[index..=index]),
            None => Expected::Kind("another character"),
        };
        self.fault.note(self.position(), self.position(), expected);
    }

    /// Moves to the next of `stops`, or to the end of the input with `Cut`.
    pub fn skip_until(&self, stops: &ByteSet) -> impl Future<Output = Result<(), Failure>> {
        poll_fn(|_| match self.scan(stops) {
            true => Poll::Ready(Ok(())),
            false => self.suspend(stops).map(Err),
        })
    }

    /// Reads one of `patterns`, after any whitespace. On failure the position is unchanged, and
    /// `Cut` means that the input ends in whitespace or inside such a tag.
    pub fn tag(&self, patterns: &[&'static str]) -> impl Future<Output = Result<Tag, Failure>> {
        let start = self.position();
        poll_fn(move |_| self.poll_slots(patterns, Search::AfterSpace, start))
    }

    /// As [`tag`](Self::tag), but no whitespace may come first.
    pub fn tag_here(
        &self,
        patterns: &[&'static str],
    ) -> impl Future<Output = Result<Tag, Failure>> {
        let start = self.position();
        poll_fn(move |_| self.poll_slots(patterns, Search::Here, start))
    }

    /// As [`tag`](Self::tag), but the position never moves.
    pub fn peek_tag(
        &self,
        patterns: &[&'static str],
    ) -> impl Future<Output = Result<Tag, Failure>> {
        let start = self.position();
        poll_fn(move |_| self.poll_slots(patterns, Search::Peek, start))
    }

    /// As [`tag`](Self::tag), for a grammar that needs only the pattern's index.
    pub fn skip_tag(
        &self,
        patterns: &[&'static str],
    ) -> impl Future<Output = Result<usize, Failure>> {
        self.search(patterns, Search::AfterSpace)
    }

    /// As [`skip_tag`](Self::skip_tag), but no whitespace may come first.
    pub fn skip_tag_here(
        &self,
        patterns: &[&'static str],
    ) -> impl Future<Output = Result<usize, Failure>> {
        self.search(patterns, Search::Here)
    }

    /// As [`skip_tag`](Self::skip_tag), but the position never moves.
    pub fn sees(&self, patterns: &[&'static str]) -> impl Future<Output = Result<usize, Failure>> {
        self.search(patterns, Search::Peek)
    }

    /// As [`sees`](Self::sees), for the text before each pattern's first slot. A pattern that
    /// starts with a slot must match whole.
    pub fn sees_start(
        &self,
        patterns: &[&'static str],
    ) -> impl Future<Output = Result<usize, Failure>> {
        self.search(patterns, Search::PeekHead)
    }

    fn search(
        &self,
        patterns: &[&'static str],
        search: Search,
    ) -> impl Future<Output = Result<usize, Failure>> {
        let start = self.position();
        poll_fn(move |_| self.poll_tag(patterns, search, start, None))
    }

    #[inline(never)]
    fn poll_slots(
        &self,
        patterns: &[&'static str],
        search: Search,
        start: usize,
    ) -> Poll<Result<Tag, Failure>> {
        let mut tag = Tag::default();
        let found = self.poll_tag(patterns, search, start, Some(&mut tag));
        found.map_ok(|index| Tag { index, ..tag })
    }

    #[inline(never)]
    fn poll_tag(
        &self,
        patterns: &[&'static str],
        search: Search,
        start: usize,
        slots: Option<&mut Tag>,
    ) -> Poll<Result<usize, Failure>> {
        if patterns.is_empty() {
            return Poll::Ready(Err(Failure::Mismatch));
        }
        let next = match search {
            Search::Here => self.next_byte(),
            _ => self.skip_gap(),
        };
        let here = self.position();
        let mut failure = Failure::Mismatch;
        for (index, &pattern) in patterns.iter().enumerate() {
            let mut progress = Progress {
                expected: pattern,
                ..Progress::default()
            };
            let outcome = match (next, pattern.as_bytes()) {
                (None, _) => Err(Miss::RanOut),
                (Some(next), &[first, ..]) if first != next && is_plain(first) => {
                    Err(Miss::Differs)
                }
                (Some(b'<'), &[b'<', second, ..]) if self.differs_at_second(second) => {
                    progress.read = 1;
                    Err(Miss::Differs)
                }
                _ => self.compare(pattern, search == Search::PeekHead, &mut progress),
            };
            match outcome {
                Ok(()) => {
                    if let Some(tag) = slots {
                        tag.name = self.slot_text(progress.name);
                        tag.detail = self.slot_text(progress.detail);
                    }
                    self.input.position.set(match search {
                        Search::Here | Search::AfterSpace => here + progress.read,
                        Search::Peek | Search::PeekHead => start,
                    });
                    return Poll::Ready(Ok(index));
                }
                Err(Miss::RanOut) if !self.has_ended() => {
                    if !self.promise_anticipated() {
                        let due = match search {
                            Search::PeekHead => pattern::head(pattern),
                            _ => pattern,
                        };
                        // Nothing is due at the end of a wrapper whose calls have all ended.
                        let is_idle = self.stage() == Stage::NoCall
                            && std::ptr::eq(patterns, self.attempt.wrapper_closers.get());
                        let stops = is_idle.then_some(&NOT_SPACE);
                        let hold = self.lexicon.hold(&Anticipated::new(&[due], stops));
                        self.promise_rest_of(hold, 0, here, HoldStart::Now);
                    }
                    return Poll::Pending;
                }
                Err(Miss::RanOut) => failure = Failure::Cut,
                Err(Miss::Differs) => {}
            }
            let expected = Expected::Text(progress.expected);
            self.fault
                .note(here + progress.read, here + progress.due, expected);
        }
        self.input.position.set(start);
        Poll::Ready(Err(failure))
    }

    /// Whether the byte after the next has arrived, and cannot be a pattern's `second`.
    #[inline(always)]
    fn differs_at_second(&self, second: u8) -> bool {
        let is_fixed = is_plain(second) && !matches!(second, b'=' | b'>');
        is_fixed
            && self.input.with_bytes(self.position(), |rest| {
                rest.get(1).is_some_and(|&byte| byte != second)
            })
    }

    fn compare(
        &self,
        pattern: &'static str,
        head_only: bool,
        progress: &mut Progress,
    ) -> Result<(), Miss> {
        self.input.with_buffer(|excerpt, start| {
            let subject = Subject {
                excerpt,
                start,
                has_ended: self.has_ended(),
            };
            self.lexicon.with_matcher(pattern, |matcher| {
                matcher.run(&subject, head_only, progress)
            })
        })
    }

    /// The text of a slot, which is given from the position on.
    fn slot_text(&self, slot: Range<usize>) -> String {
        match slot.is_empty() {
            true => String::new(),
            false => self.with_rest(|rest| rest[slot].trim_ascii_end().to_owned()),
        }
    }
}

/// Whether input that matches a pattern starts with the pattern's own first byte.
fn is_plain(first: u8) -> bool {
    first > b'"' && first != b'{'
}
