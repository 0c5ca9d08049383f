//! The boundary between this crate and whatever runs components: wasmtime, or a browser.
//!
//! A runner implements [`Component`] and [`Instance`], and passes the bytes of `wit/packed.wit` to
//! and fro without reading them. For a component that has only the typed `push` and `finish`, it
//! implements [`TypedInstance`] instead and wraps that in a [`TypedAdapter`].
//!
//! The types mirror the files in `wit/`, which are the reference.

mod events;
mod input;
mod packed;
mod promises;
mod typed;

use serde::Serialize;

pub use self::events::{Event, EventKind, Output, Span};
pub(crate) use self::input::MarkerAt;
pub use self::input::{FinishReason, Input, Passed, Piece};
pub use self::packed::REQUEST_HEADER_BYTES;
pub(crate) use self::packed::{Record, Reply, Request};
pub use self::promises::{ByteSet, Promise, Target};
pub use self::typed::{TypedAdapter, TypedInstance};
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

/// One instance of a component. It serves one stream at a time, and is dropped after any fault.
pub trait Instance: Send {
    /// Picks the marker tokens, as indexes into `added_tokens`.
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault>;

    /// Starts a stream.
    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault>;

    /// Calls the component's `exchange`, which pushes or finishes. The caller checks the reply.
    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault>;

    /// Tells a runner whose limits grow with the input held that the component now holds none.
    fn note_nothing_held(&mut self) {}

    /// Called when a stream has finished without a fault. If it returns true, the instance may
    /// serve a later stream, which skips `open` if its settings are the same. Only a component that
    /// is trusted to forget a stream, and that has `exchange` itself, may return true.
    fn suspend(&mut self) -> bool {
        false
    }

    /// Called before a suspended instance serves its next stream.
    fn resume(&mut self) -> Result<(), Fault> {
        Ok(())
    }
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
