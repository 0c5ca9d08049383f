//! A client for each API, which reads any answer into one form so that they can be compared.

use std::num::NonZeroUsize;

use reqwest::Response;
use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// The member that holds the conversation.
    pub fn history(self) -> &'static str {
        if self == Self::Responses {
            "input"
        } else {
            "messages"
        }
    }

    /// A one-line question for the script `seed`. `tools` are as chat completions has them.
    pub fn request(self, seed: usize, tools: &[Value], stream: bool) -> Value {
        let tools = tools.iter().map(|tool| {
            let (name, schema) = (&tool["function"]["name"], &tool["function"]["parameters"]);
            let about = &tool["function"]["description"];
            match self {
                Self::Chat => tool.clone(),
                Self::Responses => {
                    json!({"type": "function", "name": name, "description": about, "parameters": schema})
                }
                Self::Messages => json!({"name": name, "description": about, "input_schema": schema}),
            }
        });
        let mut body = json!({"model": "any", "seed": seed, "stream": stream});
        body["tools"] = tools.collect();
        body[self.history()] = json!([{"role": "user", "content": "What is the weather?"}]);
        body
    }
}

/// What the model wrote.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub reasoning: String,
    pub content: String,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub arguments: String,
    /// Whether the API said that it may be run.
    pub done: bool,
}

impl Reply {
    /// The calls that may be run, with their arguments read.
    pub fn done_calls(&self) -> Vec<(&str, Value)> {
        let done = self.calls.iter().filter(|call| call.done);
        done.map(|call| (&*call.name, serde_json::from_str(&call.arguments).unwrap()))
            .collect()
    }

    /// Adds a chat completion's `message` or `delta`.
    pub fn add_message(&mut self, message: &Value) {
        self.reasoning += text(&message["reasoning_content"]);
        self.content += text(&message["content"]);
        for call in items(&message["tool_calls"]) {
            if let Some(name) = call["function"].get("name") {
                self.start_call(name);
            }
            self.add_arguments(text(&call["function"]["arguments"]));
            // This API has no end of a call: clients run one as soon as its arguments parse.
            let last = self.calls.last_mut().unwrap();
            last.done = last.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<Value>(&last.arguments).is_ok();
        }
    }

    /// Adds an output item of Responses or a content block of Messages, from a whole answer.
    fn add_block(&mut self, block: &Value) {
        let parts = |name: &str| items(&block[name]).iter().map(|part| text(&part["text"]));
        match text(&block["type"]) {
            "reasoning" => self
                .reasoning
                .extend(parts("content").chain(parts("summary"))),
            "thinking" => self.reasoning += text(&block["thinking"]),
            "message" => self.content.extend(parts("content")),
            "text" => self.content += text(&block["text"]),
            "function_call" => {
                self.start_call(&block["name"]);
                self.add_arguments(text(&block["arguments"]));
                self.end_call(block["status"] == "completed");
            }
            "tool_use" => {
                self.start_call(&block["name"]);
                self.add_arguments(&block["input"].to_string());
                self.end_call(true);
            }
            other => panic!("a block of type {other}"),
        }
    }

    fn start_call(&mut self, name: &Value) {
        self.calls.push(Call {
            name: text(name).into(),
            arguments: String::new(),
            done: false,
        });
    }

    fn add_arguments(&mut self, arguments: &str) {
        self.calls.last_mut().unwrap().arguments += arguments;
    }

    fn end_call(&mut self, done: bool) {
        self.calls.last_mut().unwrap().done = done;
    }
}

/// An answer, whole or streamed.
#[derive(Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub reply: Reply,
    /// The finish reason, the status or the stop reason, as the API has it.
    pub finish: String,
    pub usage: Value,
    /// The `error` member of the body or of the last event.
    pub error: Value,
    /// The body if it is whole, or else the last event that has data.
    pub last: Value,
    /// The type of each event, without direct repeats.
    pub event_types: Vec<String>,
    /// The index of the content block that is a call, while that is the last.
    call_block: Option<u64>,
}

impl Answer {
    pub async fn read(api: Api, mut response: Response) -> Self {
        let mut answer = Self {
            status: response.status().as_u16(),
            ..Self::default()
        };
        if response.headers()["content-type"] == "application/json" {
            answer.add_whole(api, response.json().await.unwrap());
            return answer;
        }
        let mut events = SseDecoder::with_limit(NonZeroUsize::MAX);
        while let Some(mut bytes) = response.chunk().await.unwrap() {
            while let Some(event) = events.next(&mut bytes) {
                if let SseEvent::Message(event) = event.unwrap() {
                    answer.add_event(api, &event.event, &event.data);
                }
            }
        }
        answer
    }

    /// The error's message.
    pub fn message(&self) -> &str {
        text(&self.error["message"])
    }

    fn add_whole(&mut self, api: Api, body: Value) {
        let blocks = items(&body["output"]).iter().chain(items(&body["content"]));
        blocks.for_each(|block| self.reply.add_block(block));
        self.reply.add_message(&body["choices"][0]["message"]);
        self.finish += text(match api {
            Api::Chat => &body["choices"][0]["finish_reason"],
            Api::Responses => &body["status"],
            Api::Messages => &body["stop_reason"],
        });
        (self.usage, self.error) = (body["usage"].clone(), body["error"].clone());
        self.last = body;
    }

    fn add_event(&mut self, api: Api, name: &str, data: &str) {
        assert!(self.error.is_null(), "an event came after the error");
        let name = if data == "[DONE]" { data } else { name };
        if self.event_types.last().is_none_or(|last| last != name) {
            self.event_types.push(name.to_owned());
        }
        if name == "[DONE]" {
            return;
        }
        let event: Value = serde_json::from_str(data).unwrap();
        assert!(api == Api::Chat || event["type"] == name);
        match api {
            _ if name == "error" => self.error = event["error"].clone(),
            Api::Chat => {
                self.reply.add_message(&event["choices"][0]["delta"]);
                self.finish += text(&event["choices"][0]["finish_reason"]);
                self.usage = event["usage"].clone();
            }
            Api::Responses => self.add_responses_event(name, &event),
            Api::Messages => self.add_messages_event(name, &event),
        }
        self.last = event;
    }

    fn add_responses_event(&mut self, name: &str, event: &Value) {
        let expected = self.last["sequence_number"]
            .as_u64()
            .map_or(0, |last| last + 1);
        assert_eq!(event["sequence_number"], expected);
        let (reply, delta) = (&mut self.reply, text(&event["delta"]));
        let is_call = event["item"]["type"] == "function_call";
        match name.trim_start_matches("response.") {
            "reasoning_text.delta" | "reasoning_summary_text.delta" => reply.reasoning += delta,
            "output_text.delta" => reply.content += delta,
            "output_item.added" if is_call => reply.start_call(&event["item"]["name"]),
            "function_call_arguments.delta" => reply.add_arguments(delta),
            "function_call_arguments.done" => reply.end_call(true),
            "output_item.done" if is_call => reply.end_call(true),
            "completed" | "incomplete" | "failed" => {
                self.finish += text(&event["response"]["status"]);
                self.usage = event["response"]["usage"].clone();
            }
            _ => {}
        }
    }

    fn add_messages_event(&mut self, name: &str, event: &Value) {
        let (reply, delta) = (&mut self.reply, &event["delta"]);
        match (name, text(&delta["type"])) {
            (_, "thinking_delta") => reply.reasoning += text(&delta["thinking"]),
            (_, "text_delta") => reply.content += text(&delta["text"]),
            (_, "input_json_delta") => reply.add_arguments(text(&delta["partial_json"])),
            ("content_block_start", _) if event["content_block"]["type"] == "tool_use" => {
                reply.start_call(&event["content_block"]["name"]);
                self.call_block = event["index"].as_u64();
            }
            ("content_block_stop", _) if event["index"].as_u64() == self.call_block => {
                reply.end_call(true)
            }
            ("message_delta", _) => {
                self.finish += text(&delta["stop_reason"]);
                self.usage = event["usage"].clone();
            }
            _ => {}
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
