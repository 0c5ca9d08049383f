//! Lets a component that has only the typed `push` and `finish` answer packed requests.

use super::packed::{write_event, write_promise};
use super::{
    Event, Fault, FinishReason, Input, Instance, MarkerAt, Output, Passed, Request, Settings,
};

/// One instance of a component, called through the functions of the `tool-parser` interface.
pub trait TypedInstance: Send {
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

    /// See [`Instance::note_nothing_held`].
    fn note_nothing_held(&mut self) {}
}

/// Makes an [`Instance`] of a [`TypedInstance`]. It serves one stream, and is never reused.
pub struct TypedAdapter<T> {
    typed: T,
    /// The length of each marker token, which a request leaves out.
    marker_bytes: Vec<usize>,
    markers: Vec<MarkerAt>,
    reply: Vec<u8>,
}

impl<T: TypedInstance> TypedAdapter<T> {
    /// Wraps an instance that has not been opened.
    pub fn new(typed: T) -> Self {
        Self {
            typed,
            marker_bytes: Vec::new(),
            markers: Vec::new(),
            reply: Vec::new(),
        }
    }
}

impl<T: TypedInstance> Instance for TypedAdapter<T> {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        self.typed.select_markers(settings, added_tokens)
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.marker_bytes = settings.marker_tokens.iter().map(String::len).collect();
        self.typed.open(settings)
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        let request = Request::read(request, &self.marker_bytes, &mut self.markers)?;
        debug_assert!(!request.restart, "only a suspended instance is restarted");
        let output = match request.finish {
            None => self.typed.push(request.passed, request.input)?,
            Some(reason) => Output {
                events: self.typed.finish(request.passed, request.input, reason)?,
                promise: None,
            },
        };
        self.reply.clear();
        for event in &output.events {
            write_event(&mut self.reply, event);
        }
        if let Some(promise) = &output.promise {
            write_promise(&mut self.reply, promise);
        }
        Ok(&self.reply)
    }

    fn note_nothing_held(&mut self) {
        self.typed.note_nothing_held();
    }
}
