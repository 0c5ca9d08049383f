//! Anthropic's `/v1/messages`.

mod request;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolsift_stream::Delta;

use self::request::MessagesRequest;
use crate::blocks::{Block, Kind};
use crate::translation::new_id;
use crate::{
    Api, ApiError, Blocks, Error, Event, Exchange, Finish, InputMessage, Request, Settings,
    SseBuffer, Usage,
};

/// Clients send thinking back as such only if it has a signature. Nothing here checks one.
const SIGNATURE: &str = "unsigned";

/// Writes one message.
pub struct Messages {
    id: String,
    model: String,
    /// How many blocks have begun.
    blocks: usize,
    /// The kind of the last block, until it is stopped.
    open: Option<Kind>,
}

impl Messages {
    /// Reads the body of `POST /v1/messages/count_tokens`.
    pub fn read_to_count(body: &[u8]) -> Result<Request, Error> {
        Ok(request::read(body)?.request)
    }

    fn message<'a>(
        &self,
        content: Vec<WholeBlock>,
        stop: Option<&'a Finish>,
        usage: &Usage,
    ) -> MessageJson<'a> {
        MessageJson {
            id: self.id.clone(),
            r#type: "message",
            role: "assistant",
            model: self.model.clone(),
            content,
            stop_reason: stop.map(stop_reason),
            stop_sequence: stop.and_then(stop_sequence),
            usage: usage_json(usage),
        }
    }

    fn write_delta(&mut self, delta: &Delta, out: &mut SseBuffer) {
        if let Some(kind) = Kind::begun_by(delta, self.open) {
            self.stop_block(out);
            self.start_block(delta, out);
            self.open = Some(kind);
        }
        match delta {
            Delta::Reasoning(thinking) => self.append(BlockContent::Thinking { thinking }, out),
            Delta::Content(text) => self.append(BlockContent::Text { text }, out),
            Delta::Arguments { text, .. } => {
                self.append(BlockContent::Json { partial_json: text }, out)
            }
            Delta::CallEnd { complete: true, .. } => self.stop_block(out),
            // Clients run a call when its block stops, so that of an incomplete one never does.
            Delta::CallEnd { .. } => self.open = None,
            Delta::CallStart { .. } | Delta::Diagnostic { .. } => {}
        }
    }

    fn start_block(&mut self, delta: &Delta, out: &mut SseBuffer) {
        let block = match Block::empty_for(delta) {
            Block::Reasoning(_) => json!({"type": "thinking", "thinking": "", "signature": ""}),
            Block::Text(_) => json!({"type": "text", "text": ""}),
            Block::Call(call) => {
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}})
            }
        };
        out.typed(
            "content_block_start",
            json!({"index": self.blocks, "content_block": block}),
        );
        self.blocks += 1;
    }

    fn append(&self, delta: BlockContent, out: &mut SseBuffer) {
        let index = self.blocks - 1;
        out.typed("content_block_delta", BlockDelta { index, delta });
    }

    fn stop_block(&mut self, out: &mut SseBuffer) {
        let Some(kind) = self.open.take() else { return };
        if kind == Kind::Reasoning {
            self.append(
                BlockContent::Signature {
                    signature: SIGNATURE,
                },
                out,
            );
        }
        out.typed("content_block_stop", json!({"index": self.blocks - 1}));
    }
}

impl Api for Messages {
    const NAME: &str = "messages";

    fn read(body: &[u8], settings: &Settings) -> Result<Exchange<Self>, Error> {
        let MessagesRequest {
            request,
            stream,
            left_out_tools,
        } = request::read(body)?;
        if let Some(InputMessage::Assistant(reply)) = request.messages.last()
            && !reply.content.is_empty()
        {
            let message =
                "Prefilling is not supported: the last message must not be the assistant's.";
            return Err(Error::invalid("messages", message));
        }
        let api = Self {
            id: new_id("msg_"),
            model: settings.model_name.clone(),
            blocks: 0,
            open: None,
        };
        Ok(Exchange {
            request,
            stream,
            left_out_tools,
            api,
        })
    }

    fn name_model(&mut self, name: &str) {
        self.model = name.into();
    }

    fn whole(self, blocks: Blocks, finish: &Finish) -> impl Serialize {
        let content = blocks.0.into_iter().filter_map(WholeBlock::new).collect();
        self.message(content, Some(finish), &finish.usage)
    }

    fn open(&mut self, prompt_tokens: usize, out: &mut SseBuffer) {
        let usage = Usage {
            prompt_tokens,
            ..Usage::default()
        };
        out.typed(
            "message_start",
            json!({"message": self.message(Vec::new(), None, &usage)}),
        );
    }

    fn write(&mut self, event: &Event, out: &mut SseBuffer) {
        match event {
            Event::Delta(delta) => self.write_delta(delta, out),
            Event::Repair | Event::Tokens(_) | Event::OtherChoice(..) => {}
            Event::Finish(finish) => {
                self.stop_block(out);
                let delta = json!({"stop_reason": stop_reason(finish), "stop_sequence": stop_sequence(finish)});
                let usage = usage_json(&finish.usage);
                out.typed("message_delta", json!({"delta": delta, "usage": usage}));
            }
        }
    }

    fn close(&mut self, failure: Option<&ApiError>, out: &mut SseBuffer) {
        match failure {
            Some(failure) => out.named("error", Self::error_json(failure)),
            None => out.typed("message_stop", json!({})),
        }
    }

    fn error_json(failure: &ApiError) -> Value {
        let mut error = failure.to_json();
        error["type"] = json!(match failure.status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 => "overloaded_error",
            504 => "timeout_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        });
        // This API has no codes: its agents compact their history when they read these words.
        if failure.code == "context_length_exceeded" {
            error["message"] = json!(format!("prompt is too long: {}", failure.message));
        }
        json!({"type": "error", "error": error})
    }
}

#[derive(Serialize)]
struct MessageJson<'a> {
    id: String,
    r#type: &'static str,
    role: &'static str,
    model: String,
    content: Vec<WholeBlock>,
    stop_reason: Option<&'static str>,
    stop_sequence: Option<&'a str>,
    usage: Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum WholeBlock {
    Thinking {
        thinking: String,
        signature: &'static str,
    },
    Text {
        text: String,
    },
    /// The arguments stay text, so that numbers keep their digits.
    ToolUse {
        id: String,
        name: String,
        input: Box<RawValue>,
    },
}

impl WholeBlock {
    /// An incomplete call has none: this API could only give it as an object, ready to be run.
    fn new(block: Block) -> Option<Self> {
        Some(match block {
            Block::Reasoning(thinking) => Self::Thinking {
                thinking,
                signature: SIGNATURE,
            },
            Block::Text(text) => Self::Text { text },
            Block::Call(call) if !call.complete => return None,
            Block::Call(call) => Self::ToolUse {
                id: call.id,
                name: call.name,
                input: RawValue::from_string(call.arguments).ok()?,
            },
        })
    }
}

#[derive(Serialize)]
struct BlockDelta<'a> {
    index: usize,
    delta: BlockContent<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum BlockContent<'a> {
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: &'a str },
    #[serde(rename = "signature_delta")]
    Signature { signature: &'a str },
    #[serde(rename = "text_delta")]
    Text { text: &'a str },
    #[serde(rename = "input_json_delta")]
    Json { partial_json: &'a str },
}

fn stop_reason(finish: &Finish) -> &'static str {
    match finish.finish_reason() {
        "length" => "max_tokens",
        "tool_calls" => "tool_use",
        _ if finish.stop_string.is_some() => "stop_sequence",
        _ => "end_turn",
    }
}

fn stop_sequence(finish: &Finish) -> Option<&str> {
    let matched = finish.stop_string.as_deref();
    matched.filter(|_| stop_reason(finish) == "stop_sequence")
}

/// Here `input_tokens` leaves out those that were cached.
fn usage_json(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.prompt_tokens.saturating_sub(usage.cached_tokens),
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": usage.cached_tokens,
        "output_tokens": usage.completion_tokens,
    })
}
