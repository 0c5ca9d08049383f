//! The answer to `POST /v1/chat/completions`, whole or in chunks.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};
use toolsift_stream::{Delta, Message, OpenAiDelta};

use crate::blocks::arguments_for_client;
use crate::{Event, Finish, ReasoningField, TokenLogprobs, Tokens, Usage};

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
        let choices = std::iter::once(finish)
            .chain(&finish.other_choices)
            .enumerate();
        let mut json = json!({
            "id": self.id,
            "object": "chat.completion",
            "created": self.created,
            "model": self.model,
            "choices": choices.map(|(index, finish)| self.choice(index, finish)).collect::<Value>(),
            "usage": usage_json(&finish.usage),
        });
        if let Some(ids) = &finish.tokens.prompt_ids {
            json["prompt_token_ids"] = json!(ids);
        }
        json
    }

    fn choice(&self, index: usize, finish: &Finish) -> Value {
        let mut json = json!({
            "index": index,
            "message": self.message(&finish.message),
            "logprobs": Logprobs::of(&finish.tokens),
            "finish_reason": finish.finish_reason(),
        });
        if let Some(ids) = &finish.tokens.ids {
            json["token_ids"] = json!(ids);
        }
        json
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

    /// The first chunk of the choice `index`, which gives the role.
    pub fn opening(&self, index: usize) -> Chunk<'_> {
        let delta = ChunkDelta::Role {
            role: "assistant",
            content: "",
        };
        self.with_choice(Choice {
            index,
            delta,
            ..Choice::EMPTY
        })
    }

    /// The chunk for `event`, if clients are told of it.
    pub fn chunk<'a>(&'a self, event: &'a Event) -> Option<Chunk<'a>> {
        let mut choice = Choice::EMPTY;
        match event {
            Event::Delta(Delta::Reasoning(reasoning))
                if self.reasoning_field == ReasoningField::Reasoning =>
            {
                choice.delta = ChunkDelta::Reasoning { reasoning };
            }
            Event::Delta(delta) => choice.delta = ChunkDelta::Parsed(delta.as_ref().to_openai()?),
            Event::Repair => return None,
            Event::Tokens(tokens) => {
                choice.logprobs = Logprobs::of(tokens);
                choice.token_ids = tokens.ids.as_deref();
                let prompt_ids = tokens.prompt_ids.as_deref();
                return Some(Chunk {
                    prompt_ids,
                    ..self.with_choice(choice)
                });
            }
            Event::OtherChoice(index, event) => {
                choice = Choice {
                    index: *index,
                    ..self.chunk(event)?.choice?
                };
            }
            Event::Finish(finish) => choice.finish_reason = Some(finish.finish_reason()),
        }
        Some(self.with_choice(choice))
    }

    /// The chunk that gives the usage.
    pub fn usage(&self, usage: &Usage) -> Chunk<'_> {
        Chunk {
            completion: self,
            choice: None,
            prompt_ids: None,
            usage: Some(*usage),
        }
    }

    pub(super) fn with_json(&self, index: usize, delta: Value) -> Chunk<'_> {
        let delta = ChunkDelta::Json(delta.into());
        self.with_choice(Choice {
            index,
            delta,
            ..Choice::EMPTY
        })
    }

    fn with_choice<'a>(&'a self, choice: Choice<'a>) -> Chunk<'a> {
        Chunk {
            completion: self,
            choice: Some(choice),
            prompt_ids: None,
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
    prompt_ids: Option<&'a [u32]>,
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
        if let Some(ids) = self.prompt_ids {
            chunk.serialize_entry("prompt_token_ids", ids)?;
        }
        if let Some(usage) = &self.usage {
            chunk.serialize_entry("usage", &usage_json(usage))?;
        }
        chunk.end()
    }
}

#[derive(Serialize)]
struct Choice<'a> {
    index: usize,
    delta: ChunkDelta<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logprobs: Option<Logprobs<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_ids: Option<&'a [u32]>,
    finish_reason: Option<&'static str>,
}

impl Choice<'_> {
    const EMPTY: Self = Self {
        index: 0,
        delta: ChunkDelta::Empty {},
        logprobs: None,
        token_ids: None,
        finish_reason: None,
    };
}

#[derive(Serialize)]
struct Logprobs<'a> {
    content: &'a [TokenLogprobs],
}

impl<'a> Logprobs<'a> {
    fn of(tokens: &'a Tokens) -> Option<Self> {
        tokens.logprobs.as_deref().map(|content| Self { content })
    }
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
    Json(Box<Value>),
    Empty {},
}
