//! `toolsift serve` in front of a replay upstream, as its clients and its operator see it.

#[path = "../../../../tests/guests/mod.rs"]
mod guests;
#[path = "../../../../tests/gateway/support.rs"]
mod support;

mod agents;
mod cases;
mod chat_completions;
mod checkpoints;
mod debugging;
mod engines;
mod failures;
mod images;
mod messages;
mod operation;
mod plugins;
mod recovery;
mod repair;
mod responses;
mod stalls;
mod stub;
mod upstreams;

use serde_json::{Value, json};

/// A call in the default model's format, with characters that take several tokens each.
const CALL: &str = "<tool_call>\n{\"name\": \"get_weather\", \"arguments\": {\"city\": \"Zürich 🍵 鬱\"}}\n</tool_call>";

/// A call that breaks off inside its arguments.
const HALF_CALL: &str = "<tool_call>\n{\"name\": \"get_weather\", \"arguments\": {\"city\": \"Zü";

/// What [`CALL`] comes to.
fn the_call() -> Vec<(&'static str, Value)> {
    vec![("get_weather", json!({"city": "Zürich 🍵 鬱"}))]
}

/// Reasoning, then content, then [`CALL`].
fn full_turn() -> String {
    format!("<think>Look it up.</think>One moment.{CALL}")
}

fn tools() -> [Value; 1] {
    let parameters =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let function =
        json!({"name": "get_weather", "description": "The weather.", "parameters": parameters});
    [json!({"type": "function", "function": function})]
}

/// `body` with the members of `more`.
fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    body
}
