//! A grammar, ready to be tried.

use crate::byte_set::ByteSet;
use crate::grammar::{Grammar, Scope};
use crate::pattern::{self, Start};
use crate::reader::Trust;

/// A grammar, with what is asked of it at every possible opener worked out once.
pub struct Form<'a> {
    pub(crate) grammar: &'a dyn Grammar,
    pub(crate) scope: Scope,
    pub(crate) openers: Vec<&'static str>,
    /// The first tags of its openers, if they show that a call was meant.
    pub(crate) markers: Vec<&'static str>,
    pub(crate) first_bytes: ByteSet,
    /// Its calls end with a tag that the model writes out, so a mend needs that tag to follow.
    pub(crate) has_closing_tag: bool,
}

impl<'a> Form<'a> {
    /// Compiles `grammar`.
    pub fn new(grammar: &'a dyn Grammar) -> Self {
        let (scope, patterns) = (grammar.scope(), grammar.markers());
        // Some dialects write a backslash and `n` before a tag.
        let mut first_bytes = ByteSet::of(b"\\");
        let mut markers = Vec::new();
        for opener in &patterns.openers {
            first_bytes = match pattern::start(opener) {
                Start::Byte(first) | Start::Pair(first, _) => first_bytes.and(&[first]),
                Start::Slot | Start::LineEnd => ByteSet::ALL,
            };
            let marker = pattern::first_tag(opener);
            if !scope.doubtful && pattern::is_tag(marker) && !markers.contains(&marker) {
                markers.push(marker);
            }
        }
        let mut closers = patterns.closers.iter();
        Self {
            grammar,
            scope,
            markers,
            first_bytes,
            has_closing_tag: !scope.structural && closers.any(|closer| pattern::is_tag(closer)),
            openers: patterns.openers,
        }
    }

    pub(crate) fn trust(&self) -> Trust {
        match self.scope.doubtful {
            true => Trust::Doubtful,
            false => Trust::Marked,
        }
    }
}
