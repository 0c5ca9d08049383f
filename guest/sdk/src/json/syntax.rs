//! The spellings of values.

use crate::reader::Reader;

/// A spelling of values.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// JSON, with its common slips mended.
    Json,
    /// Python literals. JSON's `true`, `false` and `null` are read too.
    Python,
    /// JSON where it is that, else a Python literal.
    JsonOrPython,
    /// Gemma's: bare keys, and strings between two of this marker.
    Gemma(&'static str),
}

impl Syntax {
    pub(super) fn is_python(self) -> bool {
        matches!(self, Self::Python | Self::JsonOrPython)
    }

    /// Notes the mend of what is a slip in JSON, though other syntaxes allow it.
    pub(super) fn note_slip(self, reader: &Reader, change: &'static str) {
        if self == Self::Json {
            reader.mended(change);
        }
    }
}
