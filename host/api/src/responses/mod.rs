//! OpenAI's `/v1/responses`, without stored conversations.

mod request;
mod tools;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use toolsift_stream::Delta;

use self::request::REASONING_PREFIX;
use self::tools::{Shapes, ToolKind};
use crate::blocks::{Block, Kind};
use crate::custom::custom_input;
use crate::translation::new_id;
use crate::{
    Api, ApiError, Blocks, Error, Event, Exchange, Finish, RecentItems, Settings, SseBuffer,
};

/// The names under which one kind of text is streamed.
struct Channel {
    part_type: &'static str,
    part_added: &'static str,
    part_done: &'static str,
    delta: &'static str,
    done: &'static str,
}

const TEXT: Channel = Channel {
    part_type: "output_text",
    part_added: "response.content_part.added",
    part_done: "response.content_part.done",
    delta: "response.output_text.delta",
    done: "response.output_text.done",
};

const REASONING: Channel = Channel {
    part_type: "reasoning_text",
    delta: "response.reasoning_text.delta",
    done: "response.reasoning_text.done",
    ..TEXT
};

const SUMMARY: Channel = Channel {
    part_type: "summary_text",
    part_added: "response.reasoning_summary_part.added",
    part_done: "response.reasoning_summary_part.done",
    delta: "response.reasoning_summary_text.delta",
    done: "response.reasoning_summary_text.done",
};

/// Writes one response.
pub struct Responses {
    /// The response object as it stands.
    response: Value,
    /// What the ids of the response and of its items have in common.
    id: String,
    blocks: Blocks,
    shapes: Shapes,
    /// The id of the last block's item, until that is done.
    open_item: Option<String>,
    wants_summary: bool,
    recent: Option<Arc<RecentItems>>,
    sequence_number: usize,
}

impl Responses {
    fn item_id(&self, index: usize) -> String {
        let prefix = match &self.blocks.0[index] {
            Block::Reasoning(_) => REASONING_PREFIX,
            Block::Text(_) => "msg_",
            Block::Call(call) => match self.shapes.kind(&call.name) {
                ToolKind::Function => "fc_",
                ToolKind::Custom => "ctc_",
                ToolKind::Search => "tsc_",
            },
        };
        format!("{prefix}{}{index}", self.id)
    }

    fn channel(&self, kind: Kind) -> &'static Channel {
        match kind {
            Kind::Reasoning if self.wants_summary => &SUMMARY,
            Kind::Reasoning => &REASONING,
            Kind::Text | Kind::Call => &TEXT,
        }
    }

    fn part(&self, kind: Kind, text: &str) -> Value {
        let mut part = json!({"type": self.channel(kind).part_type, "text": text});
        if kind == Kind::Text {
            part["annotations"] = json!([]);
        }
        part
    }

    /// The item of a block, without its text while it is in progress.
    fn item(&self, index: usize, status: &str) -> Value {
        let block = &self.blocks.0[index];
        let begun = status != "in_progress";
        let parts = |text: &str| Vec::from_iter(begun.then(|| self.part(block.kind(), text)));
        let mut item = match block {
            Block::Reasoning(text) if self.wants_summary => {
                json!({"type": "reasoning", "summary": parts(text)})
            }
            Block::Reasoning(text) => {
                json!({"type": "reasoning", "summary": [], "content": parts(text)})
            }
            Block::Text(text) => {
                json!({"type": "message", "role": "assistant", "content": parts(text)})
            }
            Block::Call(call) => self.shapes.item(call, begun),
        };
        item["id"] = json!(self.item_id(index));
        item["status"] = json!(status);
        item
    }

    /// The status of a block that is over, in a turn that was or was not `cut` at this point.
    fn status(&self, index: usize, cut: bool) -> &'static str {
        let incomplete = match &self.blocks.0[index] {
            Block::Call(call) => !call.complete,
            _ => cut && index + 1 == self.blocks.0.len(),
        };
        if incomplete {
            "incomplete"
        } else {
            "completed"
        }
    }

    fn set_output(&mut self, cut: bool) {
        let items = (0..self.blocks.0.len()).map(|index| self.item(index, self.status(index, cut)));
        self.response["output"] = items.collect();
    }

    fn finish(&mut self, finish: &Finish) {
        let cut = finish.is_truncated();
        self.set_output(cut);
        if cut {
            self.response["status"] = json!("incomplete");
            self.response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        } else {
            self.response["status"] = json!("completed");
        }
        let usage = &finish.usage;
        self.response["usage"] = json!({
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        });
        for (index, block) in self.blocks.0.iter().enumerate() {
            if let (Some(recent), Block::Reasoning(text) | Block::Text(text)) =
                (&self.recent, block)
            {
                recent.remember(self.item_id(index), text);
            }
        }
    }

    fn next_number(&mut self) -> usize {
        self.sequence_number += 1;
        self.sequence_number - 1
    }

    fn send_response(&mut self, name: &str, out: &mut SseBuffer) {
        let sequence_number = self.next_number();
        let members = ResponseMember {
            response: &self.response,
        };
        out.typed(
            name,
            Numbered {
                sequence_number,
                members,
            },
        );
    }

    fn send_item(&mut self, name: &str, status: &str, out: &mut SseBuffer) {
        let (sequence_number, index) = (self.next_number(), self.blocks.0.len() - 1);
        let members = json!({"output_index": index, "item": self.item(index, status)});
        out.typed(
            name,
            Numbered {
                sequence_number,
                members,
            },
        );
    }

    /// Sends an event about the inside of the open item.
    fn send_inner(&mut self, name: &str, members: impl Serialize, out: &mut SseBuffer) {
        let (sequence_number, output_index) = (self.next_number(), self.blocks.0.len() - 1);
        let kind = self.blocks.0[output_index].kind();
        let is_summary = kind == Kind::Reasoning && self.wants_summary;
        let members = Inner {
            item_id: self.open_item.as_deref(),
            output_index,
            content_index: (kind != Kind::Call && !is_summary).then_some(0),
            summary_index: is_summary.then_some(0),
            logprobs: (name == TEXT.delta || name == TEXT.done).then_some([]),
            members,
        };
        out.typed(
            name,
            Numbered {
                sequence_number,
                members,
            },
        );
    }

    fn write_delta(&mut self, delta: &Delta, out: &mut SseBuffer) {
        let begins = self.blocks.is_begun_by(delta);
        if begins {
            self.end_item(false, out);
        }
        self.blocks.add(delta);
        if begins {
            self.begin_item(out);
        }
        let (name, delta) = match delta {
            Delta::Reasoning(text) => (self.channel(Kind::Reasoning).delta, text),
            Delta::Content(text) => (TEXT.delta, text),
            // The input of other kinds of tool is known only once the arguments are whole.
            Delta::Arguments { .. } if !self.is_in_function_call() => return,
            Delta::Arguments { text, .. } => ("response.function_call_arguments.delta", text),
            Delta::CallEnd { complete: true, .. } => return self.end_item(false, out),
            // Clients run a call when its item is done, whatever the item's status says.
            Delta::CallEnd { .. } => {
                self.open_item = None;
                return;
            }
            Delta::CallStart { .. } | Delta::Diagnostic { .. } => return,
        };
        self.send_inner(name, TextDelta { delta }, out);
    }

    fn is_in_function_call(&self) -> bool {
        matches!(self.blocks.0.last(), Some(Block::Call(call)) if self.shapes.kind(&call.name) == ToolKind::Function)
    }

    fn begin_item(&mut self, out: &mut SseBuffer) {
        let index = self.blocks.0.len() - 1;
        let kind = self.blocks.0[index].kind();
        self.open_item = Some(self.item_id(index));
        self.send_item("response.output_item.added", "in_progress", out);
        if kind != Kind::Call {
            self.send_inner(
                self.channel(kind).part_added,
                json!({"part": self.part(kind, "")}),
                out,
            );
        }
    }

    fn end_item(&mut self, cut: bool, out: &mut SseBuffer) {
        let (Some(block), Some(_)) = (self.blocks.0.last(), &self.open_item) else {
            return;
        };
        let kind = block.kind();
        match block {
            Block::Reasoning(text) | Block::Text(text) => {
                let (text, part) = (
                    json!({"text": text}),
                    json!({"part": self.part(kind, text)}),
                );
                self.send_inner(self.channel(kind).done, text, out);
                self.send_inner(self.channel(kind).part_done, part, out);
            }
            Block::Call(call) => match self.shapes.kind(&call.name) {
                ToolKind::Function => {
                    let name = self.shapes.of(&call.name).name;
                    let members = json!({"name": name, "arguments": call.arguments});
                    self.send_inner("response.function_call_arguments.done", members, out);
                }
                ToolKind::Custom => {
                    let input = custom_input(call);
                    let delta = TextDelta { delta: &input };
                    self.send_inner("response.custom_tool_call_input.delta", delta, out);
                    self.send_inner(
                        "response.custom_tool_call_input.done",
                        json!({"input": input}),
                        out,
                    );
                }
                ToolKind::Search => {}
            },
        }
        let status = self.status(self.blocks.0.len() - 1, cut);
        self.send_item("response.output_item.done", status, out);
        self.open_item = None;
    }
}

impl Api for Responses {
    const NAME: &str = "responses";

    fn read(body: &[u8], settings: &Settings) -> Result<Exchange<Self>, Error> {
        let read = request::read(body, &settings.recent_items)?;
        let id = new_id("");
        let mut response = read.settings;
        response["id"] = json!(format!("resp_{id}"));
        response["object"] = json!("response");
        response["created_at"] = json!((settings.clock)());
        response["model"] = json!(settings.model_name);
        response["status"] = json!("in_progress");
        response["output"] = json!([]);
        for name in ["error", "incomplete_details", "usage"] {
            response[name] = Value::Null;
        }
        let api = Self {
            response,
            id,
            blocks: Blocks::default(),
            shapes: read.shapes,
            open_item: None,
            wants_summary: read.wants_summary,
            recent: read.may_refer.then(|| settings.recent_items.clone()),
            sequence_number: 0,
        };
        Ok(Exchange {
            request: read.request,
            stream: read.stream,
            left_out_tools: read.left_out_tools,
            api,
        })
    }

    fn name_model(&mut self, name: &str) {
        self.response["model"] = name.into();
    }

    fn whole(mut self, blocks: Blocks, finish: &Finish) -> impl Serialize {
        self.blocks = blocks;
        self.finish(finish);
        self.response
    }

    fn open(&mut self, _prompt_tokens: usize, out: &mut SseBuffer) {
        self.send_response("response.created", out);
        self.send_response("response.in_progress", out);
    }

    fn write(&mut self, event: &Event, out: &mut SseBuffer) {
        match event {
            Event::Delta(delta) => self.write_delta(delta, out),
            Event::Repair | Event::Tokens(_) | Event::OtherChoice(..) => {}
            Event::Finish(finish) => {
                self.end_item(finish.is_truncated(), out);
                self.finish(finish);
                let name = match finish.is_truncated() {
                    true => "response.incomplete",
                    false => "response.completed",
                };
                self.send_response(name, out);
            }
        }
    }

    fn close(&mut self, failure: Option<&ApiError>, out: &mut SseBuffer) {
        let Some(failure) = failure else { return };
        let is_open = self.sequence_number > 0 && self.response["status"] == "in_progress";
        if is_open {
            self.set_output(true);
            self.response["status"] = json!("failed");
            self.response["error"] = json!({"code": "server_error", "message": failure.message});
            self.send_response("response.failed", out);
        }
        // The SDK's type has the cause at the top, but the SDK raises only for an `error` member.
        let members = json!({
            "code": failure.code,
            "message": failure.message,
            "param": failure.param,
            "error": failure.to_json(),
        });
        let sequence_number = self.next_number();
        out.typed(
            "error",
            Numbered {
                sequence_number,
                members,
            },
        );
    }
}

#[derive(Serialize)]
struct Numbered<T> {
    sequence_number: usize,
    #[serde(flatten)]
    members: T,
}

#[derive(Serialize)]
struct ResponseMember<'a> {
    response: &'a Value,
}

#[derive(Serialize)]
struct Inner<'a, T> {
    item_id: Option<&'a str>,
    output_index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_index: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary_index: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logprobs: Option<[(); 0]>,
    #[serde(flatten)]
    members: T,
}

#[derive(Serialize)]
struct TextDelta<'a> {
    delta: &'a str,
}
