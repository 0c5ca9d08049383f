//! What a stream's deltas add up to.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::delta::Function;
use crate::{Delta, Diagnostic, FinishReason};

/// Room for a short call's arguments, which arrive in many small parts.
const USUAL_ARGUMENT_BYTES: usize = 64;

/// One turn of the model. It serialises as the `message` of a chat completion, which has no place
/// for the diagnostics.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// Empty if there is none.
    pub reasoning: String,
    /// Empty if there is none.
    pub content: String,
    /// In the order they were written.
    pub tool_calls: Vec<ToolCall>,
    /// The parser's remarks on its input.
    pub diagnostics: Vec<Diagnostic>,
}

/// A call to a tool. It serialises as OpenAI's, with `"incomplete": true` if it must not be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// Unique in its message.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object if the call is complete, else the unterminated start of one.
    pub arguments: String,
    /// False if it was cut off or unreadable, and must not be run.
    pub complete: bool,
    /// The same in more detail.
    pub status: CallStatus,
}

/// How a call ended. The message's diagnostics say what was mended or could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    /// The model wrote it correctly.
    Complete,
    /// The model made a slip that has only one reading, and the parser corrected it.
    Mended,
    /// The output ended inside the call.
    CutOff,
    /// The parser could not read the call to its end.
    Unreadable,
}

impl CallStatus {
    /// Whether the call's arguments are whole, so that it may be run.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Complete | Self::Mended)
    }
}

impl fmt::Display for CallStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Complete => "complete",
            Self::Mended => "mended",
            Self::CutOff => "cut off",
            Self::Unreadable => "unreadable",
        })
    }
}

impl Message {
    /// Adds the next delta of a stream.
    #[inline(always)]
    pub fn add(&mut self, delta: Delta<&str>) {
        match delta {
            Delta::Reasoning(text) => self.reasoning.push_str(text),
            Delta::Content(text) => self.content.push_str(text),
            Delta::CallStart { id, name, .. } => self.tool_calls.push(ToolCall {
                id: id.to_owned(),
                name: name.to_owned(),
                arguments: String::with_capacity(USUAL_ARGUMENT_BYTES),
                complete: false,
                status: CallStatus::CutOff,
            }),
            Delta::Arguments { index, text } => {
                if let Some(call) = self.tool_calls.get_mut(index) {
                    call.arguments.push_str(text);
                }
            }
            Delta::CallEnd {
                index,
                complete,
                status,
            } => {
                if let Some(call) = self.tool_calls.get_mut(index) {
                    call.complete = complete;
                    call.status = status;
                }
            }
            Delta::Diagnostic {
                kind,
                message,
                offset,
            } => self.diagnostics.push(Diagnostic {
                kind,
                message: message.to_owned(),
                offset,
            }),
        }
    }

    /// OpenAI's `finish_reason`: `length` if generation or a call was cut off, else `tool_calls` if
    /// there are calls, else `stop`. A call that a stop string cut off gives `stop`.
    pub fn finish_reason(&self, ended_by: FinishReason) -> &'static str {
        let cut_off = matches!(ended_by, FinishReason::Length | FinishReason::Abort);
        let any_incomplete = self.tool_calls.iter().any(|call| !call.complete);
        if any_incomplete && ended_by == FinishReason::StopString {
            "stop"
        } else if cut_off || any_incomplete {
            "length"
        } else if self.tool_calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
        }
    }

    /// Serialises like the message itself, with a `status` in each call, which OpenAI's form lacks.
    pub fn with_statuses(&self) -> impl Serialize {
        self.wire(true)
    }

    fn wire(&self, with_statuses: bool) -> WireMessage<'_> {
        let calls = self.tool_calls.iter();
        WireMessage {
            role: "assistant",
            content: (!self.content.is_empty()).then_some(&self.content),
            reasoning_content: &self.reasoning,
            tool_calls: calls.map(|call| call.wire(with_statuses)).collect(),
        }
    }
}

impl ToolCall {
    fn wire(&self, with_status: bool) -> WireCall<'_> {
        WireCall {
            id: &self.id,
            status: with_status.then_some(self.status),
            kind: "function",
            function: Function {
                name: Some(&self.name),
                arguments: &self.arguments,
            },
            incomplete: !self.complete,
        }
    }
}

impl<'a> Extend<Delta<&'a str>> for Message {
    #[inline(always)]
    fn extend<I: IntoIterator<Item = Delta<&'a str>>>(&mut self, deltas: I) {
        for delta in deltas {
            self.add(delta);
        }
    }
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reasoning_content: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<CallStatus>,
    #[serde(rename = "type")]
    kind: &'static str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    incomplete: bool,
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.wire(false).serialize(serializer)
    }
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.wire(false).serialize(serializer)
    }
}
