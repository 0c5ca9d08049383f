//! Input text together with the places of its marker tokens.

use std::ops::Range;

#[derive(Clone, Default)]
pub(crate) struct Excerpt {
    pub(crate) text: String,
    /// The indexes in `text` at which marker tokens start, ascending.
    pub(crate) tokens: Vec<usize>,
}

impl Excerpt {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.tokens.clear();
    }

    pub(crate) fn is_token_at(&self, index: usize) -> bool {
        self.tokens.binary_search(&index).is_ok()
    }

    /// Appends a part of `other`.
    pub(crate) fn push(&mut self, other: &Self, part: Range<usize>) {
        let first = other.tokens.partition_point(|&token| token < part.start);
        let tokens = other.tokens[first..].iter();
        let inside = tokens.take_while(|&&token| token < part.end);
        let length = self.text.len();
        self.tokens
            .extend(inside.map(|token| token - part.start + length));
        self.text.push_str(&other.text[part]);
    }

    /// Appends all of `other` from `index` on.
    pub(crate) fn push_from(&mut self, other: &Self, index: usize) {
        self.push(other, index..other.text.len());
    }
}
