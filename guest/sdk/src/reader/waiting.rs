//! Reading that may have to wait for input. Each wait leaves a promise for the host.
//!
//! These futures are written by hand: they are the hot path, and `async` would copy their state
//! into every grammar that uses them.

use std::future::poll_fn;
use std::task::Poll;

use super::forecast::{Forecast, Outline, hold_until};
use super::{Failure, Reader};
use crate::ByteSet;
use crate::pattern::{self, Match, Tag};
use crate::wit::Promise;

const NOT_SPACE: ByteSet = ByteSet::SPACE.complement();

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Here,
    AfterSpace,
    Peek,
}

impl Reader {
    /// Waits for more input, or for the news that there is none. False if that is known already.
    pub fn more(&self) -> impl Future<Output = bool> {
        self.wait(None)
    }

    /// As [`more`](Self::more), for a grammar that has nothing to emit before one of `stops`.
    pub fn more_until(&self, stops: ByteSet) -> impl Future<Output = bool> {
        self.wait(Some(self.holding(&stops)))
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

    /// Says that these patterns probably come next, and that nothing is due before their end or
    /// the end of a `{name}` in them. The host can then collect them without calling in.
    pub fn foresee(&self, patterns: [&'static str; 3]) {
        self.forecast
            .replace(Forecast::Patterns(self.position(), patterns, None));
    }

    /// As [`foresee`](Self::foresee), and after the patterns nothing is due before one of `stops`.
    pub fn foresee_until(&self, patterns: [&'static str; 3], stops: &'static ByteSet) {
        self.forecast
            .replace(Forecast::Patterns(self.position(), patterns, Some(stops)));
    }

    pub(crate) fn foresee_outline(&self, outline: Outline) {
        self.forecast
            .replace(Forecast::Outlined(self.position(), outline));
    }

    fn foreseen(&self) -> Option<Promise> {
        self.forecast.borrow_mut().promise(&self.input.borrow())
    }

    pub(super) fn holding(&self, stops: &ByteSet) -> Promise {
        self.foreseen().unwrap_or_else(|| hold_until(*stops))
    }

    /// Waits for one of `stops`, unless the input has ended.
    #[inline(never)]
    fn suspend(&self, stops: &ByteSet) -> Poll<Failure> {
        if self.has_ended() {
            return Poll::Ready(Failure::Cut);
        }
        self.promise.set(Some(self.holding(stops)));
        Poll::Pending
    }

    /// The next byte, or `Cut` at the end of the input.
    pub fn peek(&self) -> impl Future<Output = Result<u8, Failure>> {
        poll_fn(|_| match self.next_byte() {
            Some(byte) => Poll::Ready(Ok(byte)),
            None => self.suspend(&ByteSet::ALL).map(Err),
        })
    }

    /// Waits until `bytes` have arrived beyond the position, or the input ends.
    pub fn need(&self, bytes: usize) -> impl Future<Output = ()> {
        poll_fn(move |_| {
            if self.rest().len() < bytes {
                self.suspend(&ByteSet::ALL).map(drop)
            } else {
                Poll::Ready(())
            }
        })
    }

    /// Skips whitespace and returns the byte after it, or `Cut` at the end of the input.
    pub fn skip_space(&self) -> impl Future<Output = Result<u8, Failure>> {
        poll_fn(|_| self.poll_space())
    }

    #[inline(never)]
    fn poll_space(&self) -> Poll<Result<u8, Failure>> {
        let next = self.input.borrow_mut().skip_gap();
        next.map_or_else(
            || self.suspend(&NOT_SPACE).map(Err),
            |byte| Poll::Ready(Ok(byte)),
        )
    }

    /// Skips whitespace and then `byte`.
    pub fn expect(&self, byte: u8) -> impl Future<Output = Result<(), Failure>> {
        poll_fn(move |_| {
            self.poll_space().map(|next| {
                (next? == byte)
                    .then(|| self.advance(1))
                    .ok_or(Failure::Mismatch)
            })
        })
    }

    /// Moves to the next of `stops`, or to the end of the input with `Cut`.
    pub fn skip_until(&self, stops: &ByteSet) -> impl Future<Output = Result<(), Failure>> {
        poll_fn(|_| {
            if self.scan(stops) {
                Poll::Ready(Ok(()))
            } else {
                self.suspend(stops).map(Err)
            }
        })
    }

    /// Reads one of `patterns`, after any whitespace. On failure the position is unchanged, and
    /// `Cut` means that the input ends in whitespace or inside such a tag.
    pub fn tag(&self, patterns: &[&str]) -> impl Future<Output = Result<Tag, Failure>> {
        self.search(patterns, Search::AfterSpace)
    }

    /// As [`tag`](Self::tag), but no whitespace may come first.
    pub fn tag_here(&self, patterns: &[&str]) -> impl Future<Output = Result<Tag, Failure>> {
        self.search(patterns, Search::Here)
    }

    /// As [`tag`](Self::tag), but the position never moves.
    pub fn peek_tag(&self, patterns: &[&str]) -> impl Future<Output = Result<Tag, Failure>> {
        self.search(patterns, Search::Peek)
    }

    fn search(
        &self,
        patterns: &[&str],
        search: Search,
    ) -> impl Future<Output = Result<Tag, Failure>> {
        let start = self.position();
        poll_fn(move |_| self.poll_tag(patterns, search, start))
    }

    #[inline(never)]
    fn poll_tag(
        &self,
        patterns: &[&str],
        search: Search,
        start: usize,
    ) -> Poll<Result<Tag, Failure>> {
        let mut input = self.input.borrow_mut();
        let next = if search == Search::Here {
            input.next_byte()
        } else {
            input.skip_gap()
        };
        let mut failure = Failure::Mismatch;
        for (index, &pattern) in patterns.iter().enumerate() {
            match next.map_or(Match::More, |next| pattern::compare(&input, next, pattern)) {
                Match::No => {}
                Match::Yes(tag) => {
                    input.position = if search == Search::Peek {
                        start
                    } else {
                        tag.end
                    };
                    return Poll::Ready(Ok(Tag { index, ..tag }));
                }
                Match::More if input.end.is_some() => failure = Failure::Cut,
                Match::More => {
                    drop(input);
                    let rest_of_tag = || {
                        Outline::new(&[pattern], None)
                            .after(&self.rest())
                            .map(Outline::into_promise)
                    };
                    self.promise.set(self.foreseen().or_else(rest_of_tag));
                    return Poll::Pending;
                }
            }
        }
        input.position = start;
        Poll::Ready(Err(failure))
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
}
