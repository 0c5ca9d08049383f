//! Patterns: the markers and tags of a format, written the way the model writes them.
//!
//! A pattern is literal text, except that:
//!
//! - whitespace inside it matches any whitespace or none, and whitespace at its ends is only there
//!   to describe the format;
//! - whitespace may also stand between two tags, around a slot and before `=`;
//! - `{name}`, `{key}`, `{id}`, `{type}` and `{index}` are slots that match a word (a key may hold
//!   spaces). Double quotes around a slot match either kind of quote, or none;
//! - `{eol}` matches the end of a line.
//!
//! Any part of a pattern that is a marker token of the stream matches only that token.

use std::ops::Range;

use crate::ByteSet;
use crate::reader::Input;
use crate::wit::{Hold, Promise};

/// Spellings of one marker. The first is the usual one, and the first that matches wins.
pub type Patterns = &'static [&'static str];

/// The most input one pattern matches. A pattern is tried again whenever more input arrives, so
/// this bounds the work for each chunk.
pub const MAX_TAG_BYTES: usize = 1024;

const WORD_END: ByteSet = ByteSet::SPACE.and(b"<>[]{}()\"'=,;\\|`");

/// A place where a pattern matched.
#[derive(Clone, Debug, Default)]
pub struct Tag {
    /// Which of the patterns it was.
    pub index: usize,
    /// The text of its `{name}` or `{key}` slot.
    pub name: String,
    /// The text of its `{id}` or `{type}` slot.
    pub detail: String,
    pub(crate) end: usize,
}

pub(crate) enum Match {
    No,
    Yes(Tag),
    /// The input ran out at this offset of the pattern, inside a slot if there are stop bytes.
    More(usize, Option<ByteSet>),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Name,
    Key,
    Detail,
    Index,
    LineEnd,
}

#[derive(Clone, Copy)]
struct Slot {
    kind: Kind,
    quoted: bool,
    /// Its length in the pattern, quotes included.
    length: usize,
}

impl Slot {
    #[inline]
    fn at(pattern: &[u8]) -> Option<Self> {
        let (quoted, body) = match pattern {
            [b'"', b'{', body @ ..] => (true, body),
            [b'{', body @ ..] => (false, body),
            _ => return None,
        };
        let kinds = [
            ("name}", Kind::Name),
            ("key}", Kind::Key),
            ("id}", Kind::Detail),
            ("type}", Kind::Detail),
            ("index}", Kind::Index),
            ("eol}", Kind::LineEnd),
        ];
        let (word, kind) = kinds
            .into_iter()
            .find(|(word, _)| body.starts_with(word.as_bytes()))?;
        Some(Self {
            kind,
            quoted,
            length: 1 + word.len() + 2 * usize::from(quoted),
        })
    }

    /// The bytes that end the slot's text. `pattern` starts at the slot.
    fn stops(self, pattern: &[u8], quote: Option<u8>) -> ByteSet {
        match (quote, self.kind, pattern.get(self.length)) {
            (Some(quote), ..) => ByteSet::of(&[quote, b'\n']),
            (_, Kind::Key, Some(&next)) | (_, Kind::Name, Some(&next @ b'>')) if !self.quoted => {
                ByteSet::of(&[next, b'\n', b'<'])
            }
            _ => WORD_END,
        }
    }
}

fn first_slot(pattern: &str) -> Option<(usize, Slot)> {
    (0..pattern.len()).find_map(|offset| Some((offset, Slot::at(&pattern.as_bytes()[offset..])?)))
}

/// The literal text before a pattern's first slot.
pub fn head(pattern: &str) -> &str {
    first_slot(pattern).map_or(pattern, |(offset, _)| &pattern[..offset])
}

/// A promise to hold input that follows `rest`, up to the end of its first slot or else up to its
/// last character.
pub(crate) fn hold_through(rest: &str) -> Promise {
    let slot = first_slot(rest);
    let literal = slot.map_or(rest, |(offset, slot)| {
        &rest[..offset + usize::from(slot.quoted)]
    });
    let mut expected = literal.to_owned();
    expected.retain(|character| !character.is_ascii_whitespace());
    let stops = match slot {
        Some((offset, slot)) => slot.stops(&rest.as_bytes()[offset..], slot.quoted.then_some(b'"')),
        None => {
            expected.pop();
            ByteSet::SPACE.complement()
        }
    };
    Promise::Hold(Hold {
        expected,
        stop_bytes: stops.to_wit(),
    })
}

/// Compares `pattern`, which has no whitespace at its ends, with the input at `start`.
pub(crate) fn compare(input: &Input, start: usize, pattern: &str) -> Match {
    let rest = input.from(start);
    let text = &rest[..rest.floor_char_boundary(MAX_TAG_BYTES)];
    let mut comparison = Comparison {
        input,
        start,
        text,
        pattern: pattern.as_bytes(),
        read: 0,
        matched: 0,
        token_end: 0,
        name: 0..0,
        detail: 0..0,
    };
    match comparison.run() {
        Ok(()) => Match::Yes(Tag {
            index: 0,
            name: text[comparison.name].trim_ascii_end().to_owned(),
            detail: text[comparison.detail].to_owned(),
            end: start + comparison.read,
        }),
        Err(Miss::RanOut(stops)) if text.len() == rest.len() => {
            Match::More(comparison.matched, stops)
        }
        Err(_) => Match::No,
    }
}

enum Miss {
    Differs,
    RanOut(Option<ByteSet>),
}

struct Comparison<'a> {
    input: &'a Input,
    start: usize,
    text: &'a str,
    pattern: &'a [u8],
    /// How far into `text` and `pattern` they agree.
    read: usize,
    matched: usize,
    /// Where in the pattern the last marker token ends.
    token_end: usize,
    name: Range<usize>,
    detail: Range<usize>,
}

impl Comparison<'_> {
    fn run(&mut self) -> Result<(), Miss> {
        while let Some(&wanted) = self.pattern.get(self.matched) {
            if wanted.is_ascii_whitespace() {
                self.skip_gap();
                self.matched += 1;
            } else if let Some(slot) = Slot::at(&self.pattern[self.matched..]) {
                self.slot(slot)?;
            } else {
                self.literal(wanted)?;
            }
        }
        Ok(())
    }

    fn next_byte(&self) -> Result<u8, Miss> {
        self.text
            .as_bytes()
            .get(self.read)
            .copied()
            .ok_or(Miss::RanOut(None))
    }

    fn skip_gap(&mut self) {
        let rest = &self.text.as_bytes()[self.read..];
        let (gap, undecided) = self.input.gap(rest);
        self.read += if undecided { rest.len() } else { gap };
    }

    fn literal(&mut self, wanted: u8) -> Result<(), Miss> {
        if self.next_byte()? != wanted {
            match (&self.pattern[..self.matched], wanted) {
                ([_, ..], b'=') | ([.., b'>'], b'<') => self.skip_gap(),
                (_, b'>') if self.input.quirks.tag_suffixes && self.next_byte()? == b':' => {
                    self.read += WORD_END.distance(&self.text.as_bytes()[self.read..]);
                }
                _ => {}
            }
            if self.next_byte()? != wanted {
                return Err(Miss::Differs);
            }
        }
        if self.matched >= self.token_end
            && let Some(length) = self.input.tokens.starting(&self.pattern[self.matched..])
        {
            if !self.input.is_token_at(self.start + self.read) {
                return Err(Miss::Differs);
            }
            self.token_end = self.matched + length;
        }
        self.read += 1;
        self.matched += 1;
        Ok(())
    }

    fn slot(&mut self, slot: Slot) -> Result<(), Miss> {
        let is_last = self.matched + slot.length == self.pattern.len();
        if slot.kind == Kind::LineEnd {
            self.read += ByteSet::of(b" \r")
                .complement()
                .distance(&self.text.as_bytes()[self.read..]);
            if self.next_byte()? != b'\n' {
                return Err(Miss::Differs);
            }
        } else {
            self.skip_gap();
            let word = self.word(slot, is_last)?;
            match slot.kind {
                Kind::Name | Kind::Key => self.name = word,
                Kind::Detail => self.detail = word,
                Kind::Index | Kind::LineEnd => {}
            }
        }
        self.matched += slot.length;
        if !is_last {
            self.skip_gap();
        }
        Ok(())
    }

    fn word(&mut self, slot: Slot, is_last: bool) -> Result<Range<usize>, Miss> {
        let quote = Some(self.next_byte()?).filter(|byte| slot.quoted && b"\"'".contains(byte));
        self.read += usize::from(quote.is_some());
        let stops = slot.stops(&self.pattern[self.matched..], quote);
        let word = self.read..self.read + stops.distance(&self.text.as_bytes()[self.read..]);
        self.read = word.end;

        // Punctuation such as `...` stands for a name in prose, but never starts one.
        let first = self.text[word.clone()].chars().next();
        let is_punctuation = |first: char| first.is_ascii_punctuation() && first != '_';
        if slot.kind == Kind::Name && first.is_some_and(is_punctuation) {
            return Err(Miss::Differs);
        }
        let next = self.next_byte().ok();
        let has_ended = self.input.end.is_some() && self.start + self.read == self.input.length();
        if next.is_none() && !(is_last && has_ended) {
            return Err(Miss::RanOut(Some(stops)));
        }
        if word.is_empty() || quote.is_some() && next != quote {
            return Err(Miss::Differs);
        }
        self.read += usize::from(quote.is_some());
        Ok(word)
    }
}
