//! What a stream's deltas add up to.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::delta::Function;
use crate::{Delta, Diagnostic, FinishReason};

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

/// A call to a tool. It serialises as OpenAI's, with `"incomplete": true` if it was cut off.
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
                arguments: String::new(),
                complete: false,
            }),
            Delta::Arguments { index, text } => {
                if let Some(call) = self.tool_calls.get_mut(index) {
                    call.arguments.push_str(text);
                }
            }
            Delta::CallEnd { index, complete } => {
                if let Some(call) = self.tool_calls.get_mut(index) {
                    call.complete = complete;
                }
            }
            Delta::Diagnostic { kind, message } => self.diagnostics.push(Diagnostic {
                kind,
                message: message.to_owned(),
            }),
        }
    }

    /// OpenAI's `finish_reason`: `length` if generation or a call was cut off, else `tool_calls` if
    /// there are calls, else `stop`.
    pub fn finish_reason(&self, ended_by: FinishReason) -> &'static str {
        let cut_off = matches!(ended_by, FinishReason::Length | FinishReason::Abort);
        if cut_off || self.tool_calls.iter().any(|call| !call.complete) {
            "length"
        } else if self.tool_calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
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

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("role", "assistant")?;
        object.serialize_entry(
            "content",
            &(!self.content.is_empty()).then_some(&self.content),
        )?;
        if !self.reasoning.is_empty() {
            object.serialize_entry("reasoning_content", &self.reasoning)?;
        }
        if !self.tool_calls.is_empty() {
            object.serialize_entry("tool_calls", &self.tool_calls)?;
        }
        object.end()
    }
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let function = Function {
            name: Some(&self.name),
            arguments: &self.arguments,
        };
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("id", &self.id)?;
        object.serialize_entry("type", "function")?;
        object.serialize_entry("function", &function)?;
        if !self.complete {
            object.serialize_entry("incomplete", &true)?;
        }
        object.end()
    }
}
