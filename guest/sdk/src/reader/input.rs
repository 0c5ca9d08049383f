//! The part of a stream's input that is still needed. Offsets count from the start of the stream.

use crate::ByteSet;
use crate::dialect::Quirks;
use crate::wit::{FinishReason, Passed};

/// The stream's marker tokens.
#[derive(Default)]
pub(crate) struct Tokens {
    texts: Vec<String>,
    /// How patterns spell each of them.
    pub(crate) spellings: Vec<String>,
    pub(crate) first_bytes: ByteSet,
}

impl Tokens {
    pub(crate) fn new(texts: Vec<String>, quirks: Quirks) -> Self {
        let spellings: Vec<String> = texts.iter().map(|text| quirks.spelling(text)).collect();
        let first_bytes = ByteSet::NONE.and_starts(&spellings);
        Self {
            texts,
            spellings,
            first_bytes,
        }
    }

    /// The length of the longest token that `pattern` starts with.
    #[inline]
    pub(crate) fn starting(&self, pattern: &[u8]) -> Option<usize> {
        if !self.first_bytes.contains(*pattern.first()?) {
            return None;
        }
        let found = self
            .spellings
            .iter()
            .filter(|spelling| pattern.starts_with(spelling.as_bytes()));
        found.map(String::len).max()
    }
}

#[derive(Default)]
pub(crate) struct Input {
    text: String,
    /// The offset of `text`, and the byte before it.
    base: usize,
    byte_before: u8,
    /// The offsets of the marker tokens in `text`, ascending.
    token_offsets: Vec<usize>,
    pub(crate) tokens: Tokens,
    pub(crate) quirks: Quirks,
    pub(crate) position: usize,
    /// Everything before this offset has been emitted or found to be markup.
    pub(crate) settled: usize,
    /// Settled text from this offset on is kept, because it may have to be read again.
    pub(crate) pinned: Option<usize>,
    pub(crate) end: Option<FinishReason>,
}

impl Input {
    pub(crate) fn new(marker_tokens: Vec<String>, quirks: Quirks) -> Self {
        Self {
            byte_before: b'\n',
            tokens: Tokens::new(marker_tokens, quirks),
            quirks,
            ..Self::default()
        }
    }

    /// The offset after the last byte that has arrived.
    pub(crate) fn length(&self) -> usize {
        self.base + self.text.len()
    }

    pub(crate) fn from(&self, offset: usize) -> &str {
        &self.text[offset - self.base..]
    }

    pub(crate) fn rest(&self) -> &str {
        self.from(self.position)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.text.as_bytes()[self.position - self.base..]
    }

    pub(crate) fn next_byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position - self.base).copied()
    }

    pub(crate) fn keeps(&self, offset: usize) -> bool {
        offset >= self.base
    }

    pub(crate) fn between(&self, start: usize, end: usize) -> &str {
        &self.text[start - self.base..end - self.base]
    }

    pub(crate) fn byte_before(&self, offset: usize) -> u8 {
        self.text.as_bytes()[..offset - self.base]
            .last()
            .copied()
            .unwrap_or(self.byte_before)
    }

    pub(crate) fn is_token_at(&self, offset: usize) -> bool {
        self.token_offsets.binary_search(&offset).is_ok()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.length() - self.pinned.unwrap_or(self.settled)
    }

    /// The length of the whitespace that starts `bytes`, and whether what follows it may yet
    /// become whitespace.
    pub(crate) fn gap(&self, bytes: &[u8]) -> (usize, bool) {
        let mut rest = bytes.trim_ascii_start();
        while self.quirks.escaped_newlines
            && let Some(after) = rest.strip_prefix(b"\\n")
        {
            rest = after.trim_ascii_start();
        }
        (
            bytes.len() - rest.len(),
            self.quirks.escaped_newlines && rest == b"\\",
        )
    }

    /// Skips whitespace and returns the byte after it, if that is known.
    pub(crate) fn skip_gap(&mut self) -> Option<u8> {
        if self
            .next_byte()
            .is_some_and(|byte| byte <= b' ' || byte == b'\\')
        {
            let (gap, undecided) = self.gap(self.bytes());
            self.position += gap;
            if undecided && self.end.is_none() {
                return None;
            }
        }
        self.next_byte()
    }

    /// Drops the text that is no longer needed, once that is half of it, which keeps the cost linear.
    pub(crate) fn compact(&mut self) {
        let needed_from = self.length() - self.held_bytes();
        let unneeded = needed_from - self.base;
        if unneeded > 0 && unneeded * 2 >= self.text.len() {
            self.byte_before = self.byte_before(needed_from);
            if unneeded == self.text.len() {
                self.text.clear();
            } else {
                self.text.drain(..unneeded);
            }
            self.base = needed_from;
            self.token_offsets.retain(|&offset| offset >= needed_from);
        }
    }

    /// Accounts for text that the host served. It does so only when nothing is held here.
    pub(crate) fn skip(&mut self, passed: Passed) -> Result<(), String> {
        if passed.bytes == 0 {
            return Ok(());
        }
        let end = usize::try_from(passed.bytes)
            .ok()
            .and_then(|bytes| self.base.checked_add(bytes));
        let end = end
            .filter(|_| self.text.is_empty())
            .ok_or("text was passed without a promise")?;
        (self.base, self.position, self.settled) = (end, end, end);
        self.byte_before = passed.last_byte;
        Ok(())
    }

    pub(crate) fn append(&mut self, text: String) {
        if self.text.is_empty() && self.text.capacity() < text.len() {
            self.text = text;
        } else {
            self.text.push_str(&text);
        }
    }

    pub(crate) fn append_token(&mut self, index: u32) -> Result<(), String> {
        let text = self
            .tokens
            .texts
            .get(index as usize)
            .ok_or("no such marker token")?;
        self.token_offsets.push(self.length());
        self.text.push_str(text);
        Ok(())
    }
}
