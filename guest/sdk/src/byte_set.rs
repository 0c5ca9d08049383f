//! Sets of bytes to scan for.

/// A set of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    /// No byte.
    pub const NONE: Self = Self([0; 4]);
    /// Every byte.
    pub const ALL: Self = Self::NONE.complement();
    /// ASCII whitespace.
    pub const SPACE: Self = Self::of(b" \t\n\r\x0c");
    /// The ASCII bytes of names and numbers.
    pub const WORD: Self =
        Self::of(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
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

    /// The bytes of either set.
    pub const fn or(self, other: Self) -> Self {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Self([a | e, b | f, c | g, d | h])
    }

    /// Every byte that is not in this set.
    pub const fn complement(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([!a, !b, !c, !d])
    }

    /// The bytes that are not in `other`.
    pub const fn without(self, other: Self) -> Self {
        self.complement().or(other).complement()
    }

    pub(crate) fn is_all(&self) -> bool {
        let [a, b, c, d] = self.0;
        a & b & c & d == u64::MAX
    }

    /// Whether `byte` is in the set.
    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 == 1
    }

    /// The length of the longest start of `bytes` that has none of the set.
    pub fn distance(&self, bytes: &[u8]) -> usize {
        let skipped = self.skip_blocks(bytes);
        skipped
            + bytes[skipped..]
                .iter()
                .take_while(|&&byte| !self.contains(byte))
                .count()
    }

    /// As [`distance`](Self::distance), over whole blocks of sixteen bytes only.
    #[cfg(target_arch = "wasm32")]
    #[target_feature(enable = "simd128")]
    fn skip_blocks(&self, bytes: &[u8]) -> usize {
        use std::arch::wasm32::*;
        // The set is a table of 32 bytes, which is looked up in two halves.
        let [a, b, c, d] = self.0;
        let (low, high) = (u64x2(a, b), u64x2(c, d));
        let bits = u64x2(0x8040_2010_0804_0201, 0);
        let (blocks, _) = bytes.as_chunks::<16>();
        for (index, block) in blocks.iter().enumerate() {
            // SAFETY: `block` is sixteen readable bytes, and the load needs no alignment.
            let block = unsafe { v128_load(block.as_ptr().cast()) };
            let place = u8x16_shr(block, 3);
            let row = v128_or(
                u8x16_swizzle(low, place),
                u8x16_swizzle(high, u8x16_sub(place, u8x16_splat(16))),
            );
            let found = v128_and(row, u8x16_swizzle(bits, v128_and(block, u8x16_splat(7))));
            if v128_any_true(found) {
                return index * 16
                    + u8x16_bitmask(u8x16_ne(found, u8x16_splat(0))).trailing_zeros() as usize;
            }
        }
        blocks.len() * 16
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn skip_blocks(&self, _: &[u8]) -> usize {
        0
    }

    /// The set as the interface has it.
    pub(crate) fn words(&self) -> &[u64; 4] {
        &self.0
    }
}
