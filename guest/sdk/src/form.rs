//! A grammar, ready to be tried.

use crate::byte_set::ByteSet;
use crate::grammar::{Grammar, Scope};
use crate::pattern;
use crate::reader::Trust;
use crate::stops::Stops;

/// A grammar, with what is asked of it at every possible opener worked out once.
pub struct Form<'a> {
    pub(crate) grammar: &'a dyn Grammar,
    pub(crate) scope: Scope,
    pub(crate) openers: Vec<&'static str>,
    /// The first tags of its openers, if they show that a call was meant.
    pub(crate) markers: Vec<&'static str>,
    pub(crate) starts: Stops,
    /// Its calls end with a tag that the model writes out, so a mend needs that tag to follow.
    pub(crate) has_closing_tag: bool,
}

impl<'a> Form<'a> {
    /// Compiles `grammar`.
    pub fn new(grammar: &'a dyn Grammar) -> Self {
        let (scope, patterns) = (grammar.scope(), grammar.markers());
        // Some dialects write a backslash and `n` before a tag.
        let starts = Stops::before(&patterns.openers).or(Stops::at(ByteSet::of(b"\\")));
        let mut markers = Vec::new();
        for opener in &patterns.openers {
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
            starts,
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
