//! The answer to `POST /v1/chat/completions`, whole or in chunks.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};
use toolsift_stream::{Delta, Message, OpenAiDelta};

use crate::blocks::arguments_for_client;
use crate::{Event, Finish, ReasoningField, Usage};

/// Writes one answer.
///
/// A stream is [`opening`](Self::opening), a [`chunk`](Self::chunk) for each event, and
/// [`usage`](Self::usage) if the client asked for it. If a call was incomplete, it must then end
/// with [`Finish::incomplete_call_error`].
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
    pub fn whole(&self, finish: &Finish) -> Value {
        json!({
            "id": self.id,
            "object": "chat.completion",
            "created": self.created,
            "model": self.model,
            "choices": [{
                "index": 0,
                "message": self.message(&finish.message),
                "logprobs": null,
                "finish_reason": finish.finish_reason(),
            }],
            "usage": usage_json(&finish.usage),
        })
    }

    /// Agents patch up and run whatever is in `tool_calls`, so incomplete calls are listed apart.
    fn message(&self, message: &Message) -> Value {
        let mut json = message_json(message, self.reasoning_field);
        if message.tool_calls.iter().all(|call| call.complete) {
            return json;
        }
        let calls = json["tool_calls"].as_array_mut().map(std::mem::take);
        let (incomplete, complete): (Vec<_>, Vec<_>) = calls
            .into_iter()
            .flatten()
            .partition(|call| call["incomplete"] == true);
        json["incomplete_tool_calls"] = incomplete.into();
        match json.as_object_mut() {
            Some(members) if complete.is_empty() => {
                members.shift_remove("tool_calls");
                members.insert("content".into(), json!(message.content));
            }
            _ => json["tool_calls"] = complete.into(),
        }
        json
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
        let delta = match event {
            Event::Delta(Delta::Reasoning(reasoning))
                if self.reasoning_field == ReasoningField::Reasoning =>
            {
                ChunkDelta::Reasoning { reasoning }
            }
            Event::Delta(delta) => ChunkDelta::Parsed(delta.as_ref().to_openai()?),
            Event::Repair => return None,
            Event::Finish(finish) => {
                return Some(self.with_delta(ChunkDelta::Empty {}, Some(finish.finish_reason())));
            }
        };
        Some(self.with_delta(delta, None))
    }

    /// The chunk that gives the usage.
    pub fn usage(&self, usage: &Usage) -> Chunk<'_> {
        Chunk {
            completion: self,
            choice: None,
            usage: Some(*usage),
        }
    }

    fn with_delta<'a>(
        &'a self,
        delta: ChunkDelta<'a>,
        finish_reason: Option<&'static str>,
    ) -> Chunk<'a> {
        let choice = Choice {
            index: 0,
            delta,
            finish_reason,
        };
        Chunk {
            completion: self,
            choice: Some(choice),
            usage: None,
        }
    }
}

/// A message in OpenAI's form, with every call among its `tool_calls`.
pub fn message_json(message: &Message, reasoning_field: ReasoningField) -> Value {
    let mut json = json!(message);
    // OpenAI gives `null` only beside calls, and clients refuse a message that has neither.
    if message.tool_calls.is_empty() {
        json["content"] = json!(message.content);
    }
    for (index, call) in message.tool_calls.iter().enumerate() {
        json["tool_calls"][index]["function"]["arguments"] = json!(arguments_for_client(call));
    }
    if reasoning_field == ReasoningField::Reasoning
        && let Some(members) = json.as_object_mut()
        && let Some(reasoning) = members.shift_remove("reasoning_content")
    {
        members.insert("reasoning".into(), reasoning);
    }
    json
}

/// The `usage` of a chat completion.
pub fn usage_json(usage: &Usage) -> Value {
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
