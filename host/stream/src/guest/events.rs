//! What a component answers. `wit/streams.wit` is the reference.

use serde::{Deserialize, Serialize};

use super::Promise;
use crate::DiagnosticKind;

/// The answer to a push.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// In the order of the input.
    pub events: Vec<Event>,
    /// Holds until the next call.
    pub promise: Option<Promise>,
}

/// Something that a parser found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event<S = String> {
    /// What it is.
    pub kind: EventKind<S>,
    /// The input it came from, if the settings asked. A diagnostic may have one unasked.
    pub span: Option<Span>,
}

/// UTF-8 byte offsets into a stream's whole input, a marker token counting as its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: u64,
    /// One past the last byte.
    pub end: u64,
}

/// What an [`Event`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind<S = String> {
    /// More reasoning.
    Reasoning(S),
    /// More content.
    Content(S),
    /// A call begins.
    CallStart {
        /// The tool's name.
        name: S,
        /// The id that the model wrote, if it wrote one.
        id: Option<S>,
    },
    /// More of the open call's arguments.
    Arguments(S),
    /// The open call ends.
    CallEnd {
        /// False if it was cut off or unreadable.
        complete: bool,
    },
    /// A remark on the input.
    Diagnostic {
        /// What it is about.
        kind: DiagnosticKind,
        /// For people to read.
        message: S,
    },
}
