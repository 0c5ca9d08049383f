//! The types that a schema allows.

use std::ops::{BitAnd, BitOr};

use crate::json_text::slices;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

#[allow(missing_docs)]
impl Types {
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    /// Numbers written with a fraction or an exponent.
    pub const FRACTION: Self = Self(4);
    pub const BOOLEAN: Self = Self(8);
    pub const NULL: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    /// Nothing is said about the value. Its eighth bit tells it from a union of all types.
    pub const UNKNOWN: Self = Self(255);
    pub(crate) const NONE: Self = Self(0);
    const NUMBER: Self = Self(Self::INTEGER.0 | Self::FRACTION.0);

    /// Whether the two sets share a type.
    pub fn allows(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// The types that a `type` keyword's word, as JSON, stands for.
    pub(crate) fn named(word: &str) -> Self {
        const NAMES: [(&str, Types); 7] = [
            ("string", Types::STRING),
            ("integer", Types::INTEGER),
            ("number", Types::NUMBER),
            ("boolean", Types::BOOLEAN),
            ("null", Types::NULL),
            ("array", Types::ARRAY),
            ("object", Types::OBJECT),
        ];
        let word = slices::string(word).unwrap_or_default();
        NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&word))
            .map_or(Self::UNKNOWN, |&(_, types)| types)
    }

    /// The type of a JSON value.
    pub(crate) fn of(json: &str) -> Self {
        match json.bytes().next() {
            Some(b'"') => Self::STRING,
            Some(b'[') => Self::ARRAY,
            Some(b'{') => Self::OBJECT,
            Some(b't' | b'f') => Self::BOOLEAN,
            Some(b'n') => Self::NULL,
            _ if json.contains(['.', 'e', 'E']) => Self::FRACTION,
            _ => Self::INTEGER,
        }
    }

    /// The types that a value in an `enum` or a `const` stands for.
    pub(crate) fn of_constant(value: &str) -> Self {
        Some(Self::of(value))
            .filter(|types| *types != Self::FRACTION)
            .unwrap_or(Self::NUMBER)
    }
}

impl BitOr for Types {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
