//! The answer to `POST /v1/chat/completions`, whole or in chunks.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};
use toolsift_stream::{Delta, OpenAiDelta};

use crate::{Call, Event, Finish, FinishReason, Reply, Usage};

/// The member that carries reasoning. Some clients show it twice if a reply has both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReasoningField {
    /// `reasoning_content`.
    #[default]
    ReasoningContent,
    /// `reasoning`.
    Reasoning,
}

impl ReasoningField {
    fn name(self) -> &'static str {
        match self {
            Self::ReasoningContent => "reasoning_content",
            Self::Reasoning => "reasoning",
        }
    }
}

/// Writes one answer.
///
/// A stream is [`opening`](Self::opening), a [`chunk`](Self::chunk) for each event, and
/// [`usage`](Self::usage) if the client asked for it. If a call was incomplete, it must then end
/// with [`Failure::cut_off_call`](super::Failure::cut_off_call).
#[derive(Clone, Debug)]
pub struct Completion {
    /// The answer's id.
    pub id: String,
    /// The model's name.
    pub model: String,
    /// When it began, in seconds since 1970.
    pub created: u64,
    /// Where reasoning goes.
    pub reasoning_field: ReasoningField,
}

impl Completion {
    /// The `chat.completion` object of a finished turn.
    pub fn whole(&self, reply: &Reply, finish: &Finish) -> Value {
        let has_content = !reply.content.is_empty() || reply.calls.is_empty();
        let content = has_content.then_some(&reply.content);
        let mut message = json!({"role": "assistant", "content": content});
        if !reply.reasoning.is_empty() {
            message[self.reasoning_field.name()] = json!(reply.reasoning);
        }
        if !reply.calls.is_empty() {
            message["tool_calls"] = reply.calls.iter().map(call_json).collect();
        }
        json!({
            "id": self.id,
            "object": "chat.completion",
            "created": self.created,
            "model": self.model,
            "choices": [{
                "index": 0,
                "message": message,
                "logprobs": null,
                "finish_reason": reason_name(finish.reason),
            }],
            "usage": usage_json(&finish.usage),
        })
    }

    /// The first chunk, which gives the role.
    pub fn opening(&self) -> Chunk<'_> {
        self.with_delta(
            ChunkDelta::Role {
                role: "assistant",
                content: "",
            },
            None,
        )
    }

    /// The chunk for `event`, if clients are told of it.
    pub fn chunk<'a>(&'a self, event: &'a Event) -> Option<Chunk<'a>> {
        let parsed = match *event {
            Event::Reasoning(ref reasoning)
                if self.reasoning_field == ReasoningField::Reasoning =>
            {
                return Some(self.with_delta(ChunkDelta::Reasoning { reasoning }, None));
            }
            Event::Finish(ref finish) => {
                return Some(self.with_delta(ChunkDelta::Empty {}, Some(finish.reason)));
            }
            Event::Reasoning(ref text) => Delta::Reasoning(text.as_str()),
            Event::Content(ref text) => Delta::Content(text.as_str()),
            Event::CallStart {
                index,
                ref id,
                ref name,
            } => Delta::CallStart {
                index,
                id: id.as_str(),
                name,
            },
            Event::Arguments { index, ref text } => Delta::Arguments {
                index,
                text: text.as_str(),
            },
            Event::CallEnd { .. } | Event::Diagnostic(_) => return None,
        };
        Some(self.with_delta(ChunkDelta::Parsed(parsed.to_openai()?), None))
    }

    /// The chunk that gives the usage.
    pub fn usage(&self, usage: &Usage) -> Chunk<'_> {
        Chunk {
            completion: self,
            choice: None,
            usage: Some(*usage),
        }
    }

    fn with_delta<'a>(&'a self, delta: ChunkDelta<'a>, reason: Option<FinishReason>) -> Chunk<'a> {
        let choice = Choice {
            index: 0,
            delta,
            finish_reason: reason.map(reason_name),
        };
        Chunk {
            completion: self,
            choice: Some(choice),
            usage: None,
        }
    }
}

impl Call {
    /// The arguments as a whole answer gives them. Clients read no arguments as `{}` and run the
    /// call, so one that was cut off before they began has an unterminated object.
    pub fn arguments_for_client(&self) -> &str {
        if self.incomplete && self.arguments.is_empty() {
            return "{";
        }
        &self.arguments
    }
}

fn call_json(call: &Call) -> Value {
    let function = json!({"name": call.name, "arguments": call.arguments_for_client()});
    let mut json = json!({"id": call.id, "type": "function", "function": function});
    if call.incomplete {
        json["incomplete"] = json!(true);
    }
    json
}

fn reason_name(reason: FinishReason) -> &'static str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::Length => "length",
    }
}

fn usage_json(usage: &Usage) -> Value {
    json!({
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    })
}

/// A `chat.completion.chunk` object. It borrows its text, since there is one for every token.
pub struct Chunk<'a> {
    completion: &'a Completion,
    choice: Option<Choice<'a>>,
    usage: Option<Usage>,
}

impl Serialize for Chunk<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut chunk = serializer.serialize_map(None)?;
        chunk.serialize_entry("id", &self.completion.id)?;
        chunk.serialize_entry("object", "chat.completion.chunk")?;
        chunk.serialize_entry("created", &self.completion.created)?;
        chunk.serialize_entry("model", &self.completion.model)?;
        chunk.serialize_entry("choices", self.choice.as_slice())?;
        if let Some(usage) = &self.usage {
            chunk.serialize_entry("usage", &usage_json(usage))?;
        }
        chunk.end()
    }
}

#[derive(Serialize)]
struct Choice<'a> {
    index: u8,
    delta: ChunkDelta<'a>,
    finish_reason: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ChunkDelta<'a> {
    Role {
        role: &'static str,
        content: &'static str,
    },
    Reasoning {
        reasoning: &'a str,
    },
    Parsed(OpenAiDelta<'a>),
    Empty {},
}
