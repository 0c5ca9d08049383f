//! The seam between this crate and whatever runs components: wasmtime, or a browser.
//!
//! The types mirror `wit/streams.wit` and `wit/promises.wit`, which are the reference.

use std::ops::BitOr;

use serde::{Deserialize, Serialize};

use crate::{Description, Tool, UnknownTools};

/// How much of a guest's own words goes into an error or a log.
const MAX_QUOTED_CHARACTERS: usize = 1024;

/// A loaded parser component.
pub trait Component: Send + Sync {
    /// The component's description, which has passed [`Description::validate`].
    fn description(&self) -> &Description;

    /// The name of the plugin's file, or `None` for a built-in.
    fn plugin_file(&self) -> Option<&str>;

    /// An instance that is ready for [`Instance::open`].
    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault>;

    /// The bytes that one stream's events may hold, besides 64 for each byte of input.
    fn output_allowance(&self) -> u64 {
        4 << 20
    }
}

/// One instance of a component: the functions of the `tool-parser` interface.
pub trait Instance: Send {
    /// Picks the marker tokens, as indexes into `added_tokens`.
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault>;

    /// Starts a stream.
    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault>;

    /// Reads more of the model's output.
    fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault>;

    /// Reads the last input and releases all that is held.
    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault>;
}

/// Why a call to a component gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The component returned this error.
    #[error("{}", printable(.0))]
    Reported(String),
    /// The component trapped or ran into a limit. The text is safe to print.
    #[error("{0}")]
    Trapped(String),
    /// The host has no room for another instance.
    #[error("{limit} streams are open already")]
    Busy {
        /// The most instances that may exist at once.
        limit: usize,
    },
}

/// Makes a guest's own words safe for a log or a terminal: on one line, escaped and capped.
pub fn printable(text: &str) -> String {
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(MAX_QUOTED_CHARACTERS) {
        match character {
            '"' | '\'' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if characters.next().is_some() {
        shown.push('…');
    }
    shown
}

/// What a component is told when a stream opens.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Settings<'a> {
    /// A dialect's own name, never an alias.
    pub dialect: &'a str,
    /// The tools on offer, if there is a list.
    pub tools: Option<&'a [Tool]>,
    /// Absent for the dialect's default.
    pub unknown_tools: Option<UnknownTools>,
    /// The prompt ended inside a reasoning block.
    pub reasoning_open: bool,
    /// A reasoning style's own name, never an alias.
    pub reasoning_style: Option<&'a str>,
    /// A JSON object.
    pub options: &'a str,
    /// The texts of the marker tokens.
    pub marker_tokens: &'a [String],
    /// Whether events carry their spans.
    pub spans: bool,
}

/// Any number of tokens, in whole characters.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub(crate) text: &'a str,
    /// The offset of `text` in the buffer that `markers` point into.
    pub(crate) offset: usize,
    pub(crate) markers: &'a [MarkerAt],
}

/// Where a marker token stands in a buffer of text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MarkerAt {
    pub start: usize,
    pub end: usize,
    pub marker: u32,
}

/// A run of text or a marker token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Text with no marker token in it.
    Text(&'a str),
    /// An index into [`Settings::marker_tokens`].
    Marker(u32),
}

impl<'a> Input<'a> {
    /// The whole input, each marker token as its text.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The input in pieces, or `None` if it holds no marker token and so is just its text.
    pub fn pieces(&self) -> Option<impl Iterator<Item = Piece<'a>> + use<'a>> {
        let Self {
            text,
            offset,
            markers,
        } = *self;
        let last_end = markers.last()?.end - offset;
        let mut position = 0;
        let pieces = markers.iter().flat_map(move |at| {
            let before = &text[position..at.start - offset];
            position = at.end - offset;
            [Piece::Text(before), Piece::Marker(at.marker)]
        });
        let pieces = pieces.chain([Piece::Text(&text[last_end..])]);
        Some(pieces.filter(|piece| *piece != Piece::Text("")))
    }
}

/// The input that the host served itself under the last promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Passed {
    /// Its length in UTF-8 bytes, before any escaping.
    pub bytes: u64,
    /// Its last byte.
    pub last_byte: u8,
}

/// Why generation ended. Only `Stop` completes or promotes a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    /// The model ended its own turn.
    #[default]
    Stop,
    /// A client's stop string matched.
    StopString,
    /// The token limit was reached.
    Length,
    /// Generation was cancelled or broke off.
    Abort,
}

/// The answer to a push.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Output {
    /// In the order of the input.
    pub events: Vec<Event>,
    /// Holds until the next call.
    pub promise: Option<Promise>,
}

/// Something that a parser found.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Event {
    /// What it is.
    pub kind: EventKind,
    /// The input it came from, if the settings asked.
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
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// More reasoning.
    Reasoning(String),
    /// More content.
    Content(String),
    /// A call begins.
    CallStart {
        /// The tool's name.
        name: String,
        /// The id that the model wrote, if it wrote one.
        id: Option<String>,
    },
    /// More of the open call's arguments.
    Arguments(String),
    /// The open call ends.
    CallEnd {
        /// False if it was cut off or unreadable.
        complete: bool,
    },
    /// A remark on the input.
    Diagnostic(Diagnostic),
}

/// A parser's remark on its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// What it is about.
    pub kind: DiagnosticKind,
    /// For people to read.
    pub message: String,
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

/// What a parser would do with the next input, so that the host can do it instead.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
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
        expected: String,
        /// Bytes that the parser must see once `expected` is used up.
        stop_bytes: ByteSet,
    },
}

/// Where passed text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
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
