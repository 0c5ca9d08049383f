//! Where running text may stop being text.

use crate::byte_set::ByteSet;
use crate::pattern::{self, Start};

/// The bytes at which markup may start. Some of them count only before certain other bytes, which
/// keeps the `<` of source code and the like on the fast path.
#[derive(Clone, Copy, Default)]
pub struct Stops {
    pub(crate) bytes: ByteSet,
    /// Those of `bytes` that stop whatever follows them.
    pub(crate) alone: ByteSet,
    /// The others stop only before one of these.
    pub(crate) seconds: ByteSet,
}

impl Stops {
    /// Nothing stops.
    pub const NONE: Self = Self::at(ByteSet::NONE);

    /// Each of `bytes` stops.
    pub const fn at(bytes: ByteSet) -> Self {
        Self {
            bytes,
            alone: bytes,
            seconds: ByteSet::NONE,
        }
    }

    /// These, and `first`, an ASCII byte, where `second` follows it.
    pub const fn and_pair(mut self, first: u8, second: u8) -> Self {
        self.bytes = self.bytes.and(&[first]);
        self.seconds = self.seconds.and(&[second]);
        self
    }

    /// These and `other`.
    pub const fn or(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.or(other.bytes),
            alone: self.alone.or(other.alone),
            seconds: self.seconds.or(other.seconds),
        }
    }

    /// These, and wherever one of `patterns` may start. One that starts with a slot adds nothing.
    pub fn and_starts(mut self, patterns: &[&str]) -> Self {
        for pattern in patterns {
            self = match pattern::start(pattern) {
                Start::Slot => self,
                Start::LineEnd => self.or(Self::at(ByteSet::of(b"\r\n"))),
                Start::Byte(first) => self.or(Self::at(ByteSet::of(&[first]))),
                Start::Pair(first, second) => self.and_pair(first, second),
            };
        }
        self
    }

    /// Wherever one of `patterns` may start, which for one that starts with a slot is everywhere.
    pub(crate) fn before(patterns: &[&str]) -> Self {
        let has_slot = |pattern: &&str| matches!(pattern::start(pattern), Start::Slot);
        match patterns.iter().any(has_slot) {
            true => Self::at(ByteSet::ALL),
            false => Self::NONE.and_starts(patterns),
        }
    }

    /// Whether text stops at `first`, or may yet if the byte after it has not arrived.
    #[inline(always)]
    pub(crate) fn admit(&self, (first, second): (u8, Option<u8>)) -> bool {
        self.bytes.contains(first)
            && (self.alone.contains(first) || second.is_none_or(|byte| self.seconds.contains(byte)))
    }

    /// The length of the longest start of `bytes` in which nothing stops.
    pub(crate) fn distance(&self, bytes: &[u8]) -> usize {
        let mut length = 0;
        loop {
            length += self.bytes.distance(&bytes[length..]);
            match bytes[length..] {
                [first, second, ..]
                    if !self.alone.contains(first) && !self.seconds.contains(second) =>
                {
                    length += 1;
                }
                _ => return length,
            }
        }
    }
}

/// The start of `bytes`, as [`Stops::admit`] takes it.
pub(crate) fn pair(bytes: &[u8]) -> (u8, Option<u8>) {
    (bytes.first().copied().unwrap_or(0), bytes.get(1).copied())
}
