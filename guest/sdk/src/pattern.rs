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

/// Spellings of one marker. The first is the usual one, and the first that matches wins.
pub type Patterns = &'static [&'static str];

/// The usual spelling of a marker.
pub(crate) fn usual(patterns: Patterns) -> &'static str {
    patterns.first().copied().unwrap_or_default()
}

/// The most input one pattern matches. A pattern is tried again whenever more input arrives, so
/// this bounds the work for each chunk.
pub const MAX_TAG_BYTES: usize = 1024;

const SLOT_START: ByteSet = ByteSet::of(b"{\"");
/// Bytes of a pattern at which the input may have something else first.
const FLEXIBLE: ByteSet = ByteSet::SPACE.and(b"=>");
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
    /// The input ran out.
    More,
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
        let (kind, letters) = match body {
            [b'n', b'a', b'm', b'e', b'}', ..] => (Kind::Name, 4),
            [b'k', b'e', b'y', b'}', ..] => (Kind::Key, 3),
            [b'i', b'd', b'}', ..] => (Kind::Detail, 2),
            [b't', b'y', b'p', b'e', b'}', ..] => (Kind::Detail, 4),
            [b'i', b'n', b'd', b'e', b'x', b'}', ..] => (Kind::Index, 5),
            [b'e', b'o', b'l', b'}', ..] => (Kind::LineEnd, 3),
            _ => return None,
        };
        Some(Self {
            kind,
            quoted,
            length: letters + 2 + 2 * usize::from(quoted),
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

/// The literal text before a pattern's first slot.
pub fn head(pattern: &str) -> &str {
    let bytes = pattern.as_bytes();
    let mut offset = 0;
    loop {
        offset += SLOT_START.distance(&bytes[offset..]);
        if offset == bytes.len() || Slot::at(&bytes[offset..]).is_some() {
            return &pattern[..offset];
        }
        offset += 1;
    }
}

/// Appends `pattern` without whitespace, and with `*` for each slot. True if it stopped at a name.
pub(crate) fn outline_into(outline: &mut String, mut pattern: &str) -> bool {
    loop {
        let literal = head(pattern);
        literal
            .split_ascii_whitespace()
            .for_each(|word| outline.push_str(word));
        let Some(slot) = Slot::at(&pattern.as_bytes()[literal.len()..]) else {
            return false;
        };
        outline.push_str(if slot.quoted { "\"*" } else { "*" });
        if slot.kind == Kind::Name {
            return true;
        }
        if slot.quoted {
            outline.push('"');
        }
        pattern = &pattern[literal.len() + slot.length..];
    }
}

/// A quick test by the first letters: false only if `pattern` cannot match at the start of `text`.
pub(crate) fn may_start(text: &[u8], pattern: &str) -> bool {
    let pattern = pattern.as_bytes().trim_ascii_start();
    for (offset, (&wanted, &byte)) in pattern.iter().zip(text).enumerate() {
        if FLEXIBLE.contains(wanted) || Slot::at(&pattern[offset..]).is_some() {
            break;
        } else if wanted != byte {
            return false;
        }
    }
    true
}

/// The bytes that follow `<` in those of `patterns` that start with one.
pub(crate) fn after_bracket(patterns: &[&str]) -> ByteSet {
    let is_fixed = |byte| !FLEXIBLE.contains(byte) && !SLOT_START.contains(byte);
    let tags = patterns.iter().map(|tag| tag.trim_ascii().as_bytes());
    tags.fold(ByteSet::NONE, |set, tag| match *tag {
        [b'<', second, ..] if is_fixed(second) => set.and(&[second]),
        [b'<', ..] => ByteSet::ALL,
        _ => set,
    })
}

/// Compares `pattern` with the input at its position, where the byte `next` is.
#[inline]
pub(crate) fn compare(input: &Input, next: u8, pattern: &str) -> Match {
    match pattern.as_bytes().first() {
        Some(&first) if first != next && first > b' ' && first != b'{' => Match::No,
        _ => compare_all(input, pattern.trim_ascii()),
    }
}

fn compare_all(input: &Input, pattern: &str) -> Match {
    let (start, rest) = (input.position, input.bytes());
    let mut comparison = Comparison {
        input,
        start,
        text: &rest[..rest.len().min(MAX_TAG_BYTES)],
        pattern: pattern.as_bytes(),
        read: 0,
        matched: 0,
        token_end: 0,
        name: 0..0,
        detail: 0..0,
    };
    let slot = |slot: Range<usize>| match slot.is_empty() {
        true => String::new(),
        false => input
            .between(start + slot.start, start + slot.end)
            .trim_ascii_end()
            .to_owned(),
    };
    match comparison.run() {
        Ok(()) => Match::Yes(Tag {
            index: 0,
            name: slot(comparison.name),
            detail: slot(comparison.detail),
            end: start + comparison.read,
        }),
        Err(Miss::RanOut) if rest.len() <= MAX_TAG_BYTES => Match::More,
        Err(_) => Match::No,
    }
}

enum Miss {
    Differs,
    RanOut,
}

struct Comparison<'a> {
    input: &'a Input,
    start: usize,
    text: &'a [u8],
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
        let special = self.input.tokens.first_bytes.and(b"{");
        loop {
            // Most of a pattern is plain, and matches byte for byte.
            let pairs = self.pattern[self.matched..]
                .iter()
                .zip(&self.text[self.read..]);
            let plain = pairs
                .take_while(|&(&wanted, &byte)| {
                    wanted == byte && byte > b'"' && !special.contains(byte)
                })
                .count();
            self.matched += plain;
            self.read += plain;
            let Some(&wanted) = self.pattern.get(self.matched) else {
                return Ok(());
            };
            if wanted.is_ascii_whitespace() {
                self.skip_gap();
                self.matched += 1;
            } else if let Some(slot) = Slot::at(&self.pattern[self.matched..]) {
                self.slot(slot)?;
            } else {
                self.literal(wanted)?;
            }
        }
    }

    fn next_byte(&self) -> Result<u8, Miss> {
        self.text.get(self.read).copied().ok_or(Miss::RanOut)
    }

    fn skip_gap(&mut self) {
        let rest = &self.text[self.read..];
        let (gap, undecided) = self.input.gap(rest);
        self.read += if undecided { rest.len() } else { gap };
    }

    fn literal(&mut self, wanted: u8) -> Result<(), Miss> {
        if self.next_byte()? != wanted {
            match (&self.pattern[..self.matched], wanted) {
                ([_, ..], b'=') | ([.., b'>'], b'<') => self.skip_gap(),
                (_, b'>') if self.input.quirks.tag_suffixes && self.next_byte()? == b':' => {
                    self.read += WORD_END.distance(&self.text[self.read..]);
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
                .distance(&self.text[self.read..]);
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
        let word = self.read..self.read + stops.distance(&self.text[self.read..]);
        self.read = word.end;

        // Punctuation such as `...` stands for a name in prose, but never starts one.
        let first = self.text[word.clone()].first();
        let is_punctuation = |&first: &u8| first.is_ascii_punctuation() && first != b'_';
        if slot.kind == Kind::Name && first.is_some_and(is_punctuation) {
            return Err(Miss::Differs);
        }
        let next = self.next_byte().ok();
        let has_ended = self.input.end.is_some() && self.start + self.read == self.input.length();
        if next.is_none() && !(is_last && has_ended) {
            return Err(Miss::RanOut);
        }
        if word.is_empty() || quote.is_some() && next != quote {
            return Err(Miss::Differs);
        }
        self.read += usize::from(quote.is_some());
        Ok(word)
    }
}
