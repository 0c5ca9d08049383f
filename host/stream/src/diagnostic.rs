//! A parser's remarks on its input.

use serde::{Deserialize, Serialize};

/// A parser's remark on its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// What it is about.
    pub kind: DiagnosticKind,
    /// For people to read.
    pub message: String,
    /// The place that it is about, in UTF-8 bytes from the start of the stream's input, a token
    /// counting as its text. If the parser names no place, this is how far it had read.
    pub offset: u64,
}

/// What a [`Diagnostic`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiagnosticKind {
    /// A call names a tool that was not offered.
    UnknownTool,
    /// A slip with one reading was mended.
    Mended,
    /// A call's body could not be read.
    Unreadable,
    /// Anything else.
    Other,
}
