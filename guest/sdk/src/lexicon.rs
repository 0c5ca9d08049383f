//! A dialect's markup, compiled once for a vocabulary and shared by its streams.

use std::cell::RefCell;

use crate::hold::{Anticipated, Hold};
use crate::matcher::Matcher;
use crate::stops::Stops;
use crate::tokens::Tokens;

/// A dialect's tags and marker tokens. Each pattern is compiled when it is first matched.
#[derive(Default)]
pub struct Lexicon {
    pub(crate) tokens: Tokens,
    /// Every closing tag.
    pub(crate) closers: Vec<&'static str>,
    /// Every tag that starts a call or its wrapper, up to its first slot.
    pub(crate) openers: Vec<&'static str>,
    /// Every tag that names a tool.
    pub(crate) headers: Vec<&'static str>,
    /// Every tag that ends a header, after the name.
    pub(crate) header_ends: Vec<&'static str>,
    /// Where one of the dialect's tags may start.
    pub(crate) tag_starts: Stops,
    /// What usually comes between a call's arguments and the next call's name.
    pub(crate) next_call: Option<HoldId>,
    matchers: RefCell<Matchers>,
    holds: RefCell<Vec<(Option<Anticipated>, Hold)>>,
}

/// One of a lexicon's holds.
#[derive(Clone, Copy)]
pub(crate) struct HoldId(usize);

/// Patterns are constants, so an address and a length identify one.
type Address = (usize, usize);

fn address(pattern: &'static str) -> Address {
    (pattern.as_ptr().addr(), pattern.len())
}

impl Lexicon {
    /// The lexicon of a dialect that has no patterns of its own.
    pub fn new(tokens: Tokens) -> Self {
        Self {
            tokens,
            ..Self::default()
        }
    }

    pub(crate) fn with_matcher<T>(
        &self,
        pattern: &'static str,
        run: impl FnOnce(&Matcher) -> T,
    ) -> T {
        run(self.matchers.borrow_mut().get(pattern, &self.tokens))
    }

    /// See [`Hold::new`].
    pub(crate) fn hold(&self, anticipated: &Anticipated) -> HoldId {
        let mut holds = self.holds.borrow_mut();
        let is_known = |(known, _): &(Option<Anticipated>, Hold)| {
            known.as_ref().is_some_and(|known| known.is(anticipated))
        };
        let known = holds.iter().position(is_known);
        HoldId(known.unwrap_or_else(|| {
            let hold = Hold::new(anticipated.patterns(), anticipated.stops.copied());
            holds.push((Some(*anticipated), hold));
            holds.len() - 1
        }))
    }

    pub(crate) fn add_hold(&mut self, hold: Hold) -> HoldId {
        let holds = self.holds.get_mut();
        holds.push((None, hold));
        HoldId(holds.len() - 1)
    }

    pub(crate) fn with_hold<T>(&self, id: HoldId, read: impl FnOnce(&Hold) -> T) -> T {
        read(&self.holds.borrow()[id.0].1)
    }
}

const BUCKETS: usize = 64;

/// A hash table by address. The standard one would add more code than all of matching.
#[derive(Default)]
struct Matchers(Vec<Vec<(Address, Matcher)>>);

impl Matchers {
    #[inline]
    fn get(&mut self, pattern: &'static str, tokens: &Tokens) -> &Matcher {
        let key = address(pattern);
        let bucket = key.0 % BUCKETS;
        let entries = self.0.get(bucket).map_or(&[][..], Vec::as_slice);
        let known = entries.iter().position(|(known, _)| *known == key);
        let index = known.unwrap_or_else(|| self.add(bucket, pattern, tokens));
        &self.0[bucket][index].1
    }

    #[cold]
    fn add(&mut self, bucket: usize, pattern: &'static str, tokens: &Tokens) -> usize {
        self.0.resize_with(BUCKETS, Vec::new);
        self.0[bucket].push((address(pattern), Matcher::new(pattern, tokens)));
        self.0[bucket].len() - 1
    }
}
