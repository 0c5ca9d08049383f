//! Patterns: the markers and tags of a format, written the way the model writes them.
//!
//! A pattern is literal text, except that:
//!
//! - whitespace inside it matches any whitespace or none, and whitespace at its ends is only there
//!   to describe the format;
//! - whitespace may also stand between two tags, around a slot and before `=`;
//! - `{name}`, `{key}`, `{id}`, `{type}` and `{index}` are slots that match a word (a key may hold
//!   spaces). Double quotes around a slot match either kind of quote, or none;
//! - `{eol}` matches the end of a line, and so does a pattern that is only a line break.
//!
//! Any part of a pattern that is a marker token of the stream matches only that token.

use crate::byte_set::ByteSet;

/// Spellings of one marker. The first is the usual one, and the first that matches wins.
pub type Patterns = &'static [&'static str];

/// The most input one pattern matches. A pattern is tried again whenever more input arrives, so
/// this bounds the work for each chunk.
pub const MAX_TAG_BYTES: usize = 1024;

/// Bytes of a pattern at which the input may have something else first.
const FLEXIBLE: ByteSet = ByteSet::SPACE.and(b"=>");

/// A place where a pattern matched.
#[derive(Clone, Debug, Default)]
pub struct Tag {
    /// Which of the patterns it was.
    pub index: usize,
    /// The text of its `{name}` or `{key}` slot.
    pub name: String,
    /// The text of its `{id}` or `{type}` slot.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SlotKind {
    Name,
    Key,
    Detail,
    Index,
    LineEnd,
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) kind: SlotKind,
    pub(crate) quoted: bool,
    /// Its length in the pattern, quotes included.
    pub(crate) length: usize,
}

impl Slot {
    /// The slot that `pattern` starts with.
    pub(crate) const fn at(pattern: &[u8]) -> Option<Self> {
        let (quoted, body) = match pattern {
            [b'"', b'{', body @ ..] => (true, body),
            [b'{', body @ ..] => (false, body),
            _ => return None,
        };
        let (kind, letters) = match body {
            [b'n', b'a', b'm', b'e', b'}', ..] => (SlotKind::Name, 4),
            [b'k', b'e', b'y', b'}', ..] => (SlotKind::Key, 3),
            [b'i', b'd', b'}', ..] => (SlotKind::Detail, 2),
            [b't', b'y', b'p', b'e', b'}', ..] => (SlotKind::Detail, 4),
            [b'i', b'n', b'd', b'e', b'x', b'}', ..] => (SlotKind::Index, 5),
            [b'e', b'o', b'l', b'}', ..] => (SlotKind::LineEnd, 3),
            _ => return None,
        };
        let quoted = quoted && body.len() > letters + 1 && body[letters + 1] == b'"';
        if !quoted && pattern[0] == b'"' {
            return None;
        }
        Some(Self {
            kind,
            quoted,
            length: letters + 2 + 2 * quoted as usize,
        })
    }
}

/// The usual spelling of a marker.
pub(crate) const fn usual(patterns: Patterns) -> &'static str {
    match patterns {
        [first, ..] => first,
        [] => "",
    }
}

/// The part of a pattern that is matched.
pub(crate) fn trimmed(pattern: &str) -> &str {
    match pattern.trim_ascii() {
        "" if pattern.as_bytes().contains(&b'\n') => "{eol}",
        solid => solid,
    }
}

/// The literal text before a pattern's first slot.
pub fn head(pattern: &str) -> &str {
    let bytes = pattern.as_bytes();
    let slot = (0..bytes.len()).find(|&index| Slot::at(&bytes[index..]).is_some());
    &pattern[..slot.unwrap_or(bytes.len())]
}

/// A pattern as the model writes it, for a description.
pub(crate) fn written(pattern: &str) -> String {
    pattern.replace("{eol}", "\n").replace("{id}", "{index}")
}

/// Whether a pattern is more than brackets or a code fence, which are too ordinary to be markup
/// wherever they stand.
pub(crate) const fn is_tag(pattern: &str) -> bool {
    let mut bytes = pattern.as_bytes();
    let (mut has_letter, mut has_mark) = (false, false);
    while let [byte, rest @ ..] = bytes {
        if let Some(slot) = Slot::at(bytes) {
            bytes = bytes.split_at(slot.length).1;
            continue;
        }
        has_letter |= byte.is_ascii_alphabetic();
        has_mark |= matches!(byte, b'<' | b'[' | b'@' | b'#' | b'%' | b'$' | b'|' | 128..);
        bytes = rest;
    }
    has_letter && has_mark
}

/// A pattern's first tag, or as much of that as stands before a slot.
pub(crate) fn first_tag(pattern: &str) -> &str {
    let head = head(pattern).trim_ascii();
    let end = head.bytes().position(|byte| byte == b'>');
    &head[..end.map_or(head.len(), |end| end + 1)]
}

/// A pattern of several tags, cut before the last.
pub(crate) fn split_last_tag(pattern: &str) -> Option<(&str, &str)> {
    let pattern = pattern.trim_ascii();
    let last = pattern.bytes().rposition(|byte| byte == b'<')?;
    (last > 0 && pattern.ends_with('>')).then(|| pattern.split_at(last))
}

/// What input that matches a pattern starts with.
pub(crate) enum Start {
    Slot,
    LineEnd,
    Byte(u8),
    Pair(u8, u8),
}

impl Start {
    /// Whether text with this first byte, and this second if it has arrived, may start so.
    #[inline(always)]
    pub(crate) fn admits(&self, (first, second): (u8, Option<u8>)) -> bool {
        match *self {
            Self::Slot | Self::LineEnd => true,
            Self::Byte(own) => own == first,
            Self::Pair(own, next) => own == first && second.is_none_or(|byte| byte == next),
        }
    }
}

pub(crate) fn start(pattern: &str) -> Start {
    let pattern = trimmed(pattern).as_bytes();
    match (Slot::at(pattern), pattern) {
        (Some(slot), _) if slot.kind == SlotKind::LineEnd => Start::LineEnd,
        (Some(_), _) | (_, []) => Start::Slot,
        (_, &[first, second, ..])
            if first.is_ascii()
                && !FLEXIBLE.contains(second)
                && Slot::at(&pattern[1..]).is_none() =>
        {
            Start::Pair(first, second)
        }
        (_, &[first, ..]) => Start::Byte(first),
    }
}

/// A quick test by the first letters: false only if `pattern` cannot match at the start of `text`.
pub(crate) fn may_start(text: &[u8], pattern: &str) -> bool {
    let pattern = pattern.as_bytes().trim_ascii_start();
    let Some(differs) = pattern
        .iter()
        .zip(text)
        .position(|(one, other)| one != other)
    else {
        return true;
    };
    (0..=differs).any(|at| FLEXIBLE.contains(pattern[at]) || Slot::at(&pattern[at..]).is_some())
}

/// Stops the build, through a constant that calls it, if one of `patterns` can never match as meant.
/// Each must have a slot of the kind `needed`.
pub(crate) const fn check(mut patterns: Patterns, needed: Option<SlotKind>) {
    while let [pattern, others @ ..] = patterns {
        let mut bytes = pattern.as_bytes();
        assert!(
            !bytes.trim_ascii().is_empty() || matches!(bytes, [.., b'\n']),
            "a pattern needs some text, or a line break"
        );
        let mut has_needed = needed.is_none();
        let mut follows_slot = false;
        while let [_, rest @ ..] = bytes {
            let Some(slot) = Slot::at(bytes) else {
                assert!(
                    !starts_like_slot(bytes),
                    "unknown slot: a pattern may have {{name}}, {{key}}, {{id}}, {{type}}, {{index}} and {{eol}}"
                );
                follows_slot = false;
                bytes = rest;
                continue;
            };
            let is_word = !matches!(slot.kind, SlotKind::LineEnd);
            assert!(
                !(follows_slot && is_word),
                "two slots need text between them, or the first takes all"
            );
            has_needed |= matches!(needed, Some(kind) if kind as u8 == slot.kind as u8);
            follows_slot = is_word;
            bytes = bytes.split_at(slot.length).1;
        }
        assert!(
            has_needed,
            "a call's header needs a {{name}} slot, and an argument's opening tag a {{key}} slot"
        );
        patterns = others;
    }
}

const fn starts_like_slot(pattern: &[u8]) -> bool {
    let mut length = 1;
    while length < pattern.len() && pattern[length].is_ascii_alphabetic() {
        length += 1;
    }
    pattern[0] == b'{' && length > 1 && length < pattern.len() && pattern[length] == b'}'
}
