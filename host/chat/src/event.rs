//! The one event stream that every API translates from.

pub use toolsift_stream::{Diagnostic, DiagnosticKind};

use crate::{Call, Reply};

/// One step of a turn. A turn ends with [`Event::Finish`], or else with an error.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// More reasoning.
    Reasoning(String),
    /// More content.
    Content(String),
    /// A call begins. Until it ends, only its arguments and diagnostics come.
    CallStart {
        /// Counts the turn's calls from 0.
        index: usize,
        /// What the result is to refer to.
        id: String,
        /// The tool's name.
        name: String,
    },
    /// More of the open call's arguments, as JSON text.
    Arguments {
        /// The call's index.
        index: usize,
        /// The text to append.
        text: String,
    },
    /// The open call ends.
    CallEnd {
        /// The call's index.
        index: usize,
        /// False if the call was cut off and must not be run.
        complete: bool,
    },
    /// Something that the parser noticed.
    Diagnostic(Diagnostic),
    /// The turn is over.
    Finish(Finish),
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    /// Why.
    pub reason: FinishReason,
    /// The request's stop string that matched, if one did.
    pub stop_string: Option<String>,
    /// What it cost.
    pub usage: Usage,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinishReason {
    /// The model ended its turn without a call, or a stop string matched outside any call.
    Stop,
    /// The model ended its turn, and made calls that are all complete.
    ToolCalls,
    /// The token limit was reached, or a call was cut off.
    Length,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Tokens in the prompt.
    pub prompt_tokens: usize,
    /// Those of them that the generator had cached.
    pub cached_tokens: usize,
    /// Tokens generated.
    pub completion_tokens: usize,
}

impl Reply {
    /// Adds what `event` carries.
    pub fn absorb(&mut self, event: &Event) {
        match event {
            Event::Reasoning(text) => self.reasoning.push_str(text),
            Event::Content(text) => self.content.push_str(text),
            Event::CallStart { id, name, .. } => self.calls.push(Call {
                id: id.clone(),
                name: name.clone(),
                arguments: String::new(),
                incomplete: true,
            }),
            Event::Arguments { index, text } => {
                if let Some(call) = self.calls.get_mut(*index) {
                    call.arguments.push_str(text);
                }
            }
            Event::CallEnd { index, complete } => {
                if let Some(call) = self.calls.get_mut(*index) {
                    call.incomplete = !complete;
                }
            }
            Event::Diagnostic(_) | Event::Finish(_) => {}
        }
    }
}
