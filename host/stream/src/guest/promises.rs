//! What a component lets the host do for it. `wit/promises.wit` is the reference.

use std::ops::BitOr;

/// What a parser would do with the next input, so that the host can do it instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Promise<S = String> {
    /// Until a marker token or a stop byte arrives, text goes to `target`.
    Pass {
        /// Where the text goes.
        target: Target,
        /// Bytes that the parser must see.
        stop_bytes: ByteSet,
        /// ASCII bytes that are withheld while they end the input.
        withheld_bytes: ByteSet,
        /// A stop byte that is also withheld stops only before one of these.
        second_bytes: ByteSet,
    },
    /// No event is due yet, so the host keeps the input for the next call.
    Hold {
        /// Text that may come first, marker tokens included and ASCII whitespace aside.
        expected: S,
        /// Bytes that the parser must see once `expected` is used up.
        stop_bytes: ByteSet,
    },
}

impl Promise<&str> {
    pub(crate) fn into_owned(self) -> Promise {
        match self {
            Self::Pass {
                target,
                stop_bytes,
                withheld_bytes,
                second_bytes,
            } => Promise::Pass {
                target,
                stop_bytes,
                withheld_bytes,
                second_bytes,
            },
            Self::Hold {
                expected,
                stop_bytes,
            } => Promise::Hold {
                expected: expected.to_owned(),
                stop_bytes,
            },
        }
    }
}

/// Where passed text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// To the reasoning.
    Reasoning,
    /// To the content.
    Content,
    /// Into a string of the arguments, escaped.
    RawArgument,
    /// Into a string of the arguments, unchanged.
    JsonArgument,
}

/// Byte `b` is in the set if bit `b % 64` of member `b / 64` is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSet(pub [u64; 4]);

impl ByteSet {
    /// The set of these bytes.
    pub const fn of(mut bytes: &[u8]) -> Self {
        let mut words = [0; 4];
        while let [byte, rest @ ..] = bytes {
            words[*byte as usize / 64] |= 1 << (*byte % 64);
            bytes = rest;
        }
        Self(words)
    }

    /// Whether `byte` is in the set.
    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

impl BitOr for ByteSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}
