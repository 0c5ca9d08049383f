//! What a component is sent. `wit/streams.wit` is the reference.

use serde::{Deserialize, Serialize};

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
    /// An index into [`Settings::marker_tokens`](super::Settings::marker_tokens).
    Marker(u32),
}

impl<'a> Input<'a> {
    /// Text with no marker token in it.
    #[inline]
    pub(crate) fn plain(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            markers: &[],
        }
    }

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
