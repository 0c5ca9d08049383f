//! Sets of bytes to scan for.

/// A set of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    /// No byte.
    pub const NONE: Self = Self([0; 4]);
    /// Every byte.
    pub const ALL: Self = Self::NONE.complement();
    /// ASCII whitespace.
    pub const SPACE: Self = Self::of(b" \t\n\r\x0c");
    /// What a JSON string cannot hold unescaped: control characters, the quote and the backslash.
    pub const JSON_ESCAPED: Self = Self([u32::MAX as u64, 0, 0, 0]).and(b"\"\\");

    /// The set of `bytes`.
    pub const fn of(bytes: &[u8]) -> Self {
        Self::NONE.and(bytes)
    }

    /// This set and `bytes`.
    pub const fn and(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[(*byte >> 6) as usize] |= 1 << (*byte & 63);
            bytes = rest;
        }
        self
    }

    /// This set and the first byte of each pattern.
    pub fn and_starts(self, patterns: &[&str]) -> Self {
        let starts = patterns
            .iter()
            .filter_map(|pattern| pattern.trim_ascii_start().bytes().next());
        starts.fold(self, |set, byte| set.and(&[byte]))
    }

    /// Every byte that is not in this set.
    pub const fn complement(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([!a, !b, !c, !d])
    }

    /// Whether `byte` is in the set.
    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 == 1
    }

    /// The length of the longest start of `bytes` that has none of the set.
    pub fn distance(&self, bytes: &[u8]) -> usize {
        // The sandbox checks its deadline on every turn of a loop, so take eight bytes a turn.
        let (blocks, rest) = bytes.as_chunks::<8>();
        for (index, block) in blocks.iter().enumerate() {
            if let Some(offset) = block.iter().position(|&byte| self.contains(byte)) {
                return index * 8 + offset;
            }
        }
        let offset = rest.iter().position(|&byte| self.contains(byte));
        blocks.len() * 8 + offset.unwrap_or(rest.len())
    }

    pub(crate) fn to_wit(self) -> crate::wit::ByteSet {
        self.0.into()
    }
}
