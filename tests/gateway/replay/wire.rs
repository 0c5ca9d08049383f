//! What each kind of upstream says, with the members that its source writes.

use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::super::granite::{END_OF_TEXT, Granite};
use super::{Checkpoint, Ending, Kind, Script};

pub const SERVED_NAME: &str = "served-name";
pub const CONTEXT_LENGTH: usize = 65536;

/// The counts that every completion reports, which no gateway could have counted itself.
pub const PROMPT_TOKENS: usize = 7777;
pub const CACHED_TOKENS: usize = 7000;

pub fn completion_path(kind: Kind) -> &'static str {
    match kind {
        Kind::LlamaServer => "/completion",
        _ => "/v1/completions",
    }
}

/// The endpoints from which a gateway learns the upstream's kind and model.
pub fn discovery<S: Clone + Send + Sync + 'static>(
    kind: Kind,
    granite: &'static Granite,
    checkpoint: &Checkpoint,
) -> Router<S> {
    let constant = |answer: Value| get(async move || Json(answer));
    let (id, length) = (SERVED_NAME, CONTEXT_LENGTH);
    let (root, template) = (checkpoint.root(), checkpoint.template(granite));
    let model = match kind {
        Kind::Vllm => json!({"id": id, "owned_by": "vllm", "root": root, "max_model_len": length}),
        Kind::Sglang => {
            json!({"id": id, "owned_by": "sglang", "root": id, "max_model_len": length})
        }
        Kind::LlamaServer => {
            json!({"id": id, "owned_by": "llamacpp", "meta": {"n_vocab": granite.vocabulary.size(), "size": template.len()}})
        }
        Kind::OpenAi => json!({"id": id, "owned_by": "someone"}),
    };
    let router = Router::new().route(
        "/v1/models",
        constant(json!({"object": "list", "data": [model]})),
    );
    let props = json!({
        "default_generation_settings": {"n_ctx": length},
        "chat_template": template,
        "bos_token": END_OF_TEXT,
        "eos_token": END_OF_TEXT,
    });
    let tokenize = async move |Json(body): Json<Value>| {
        let pieces = body["content"].as_array().unwrap().iter();
        let tokens = pieces.flat_map(|piece| granite.encode(piece.as_str().unwrap()));
        Json(json!({"tokens": tokens.collect::<Vec<_>>()}))
    };
    let detokenize = async move |Json(body): Json<Value>| {
        Json(json!({"content": granite.decode(&Vec::deserialize(&body["tokens"]).unwrap())}))
    };
    match kind {
        Kind::Sglang => router.route("/model_info", constant(json!({"tokenizer_path": root}))),
        Kind::LlamaServer => router
            .route("/props", constant(props))
            .route("/tokenize", post(tokenize))
            .route("/detokenize", post(detokenize)),
        Kind::Vllm | Kind::OpenAi => router,
    }
}

/// The events of a script.
pub fn frames(kind: Kind, granite: &Granite, script: &Script) -> Vec<Bytes> {
    let mut tokens = script.tokens.clone();
    if script.ending == Ending::Stop && kind != Kind::OpenAi {
        tokens.extend(granite.encode(END_OF_TEXT));
    }
    let mut events = token_events(kind, granite, &tokens);
    let error = json!({"error": {"message": "out of memory", "type": "server_error", "code": 500}});
    match script.ending {
        Ending::Stop => events.extend(last_events(kind, "stop", tokens.len())),
        Ending::Length => events.extend(last_events(kind, "length", tokens.len())),
        Ending::Abort => events.extend(last_events(kind, "abort", tokens.len())),
        Ending::Error => events.push(error.to_string()),
        Ending::BadJson => events.push(r#"{"choices": [{"text": "#.into()),
        _ => {}
    }
    events
        .into_iter()
        .map(|data| format!("data: {data}\n\n").into())
        .collect()
}

fn token_events(kind: Kind, granite: &Granite, tokens: &[u32]) -> Vec<String> {
    let mut events = Vec::new();
    let mut unsent = Vec::new();
    for (count, &id) in tokens.iter().enumerate() {
        // Every kind holds text back until its last character is whole.
        unsent.extend(granite.vocabulary.bytes(id).unwrap());
        let is_partial = str::from_utf8(&unsent).is_err_and(|error| error.error_len().is_none());
        let mut text = String::new();
        if !is_partial {
            text = String::from_utf8_lossy(&std::mem::take(&mut unsent)).into_owned();
        }
        let event = match kind {
            // This is where llama-server loses the id as well.
            Kind::LlamaServer | Kind::OpenAi if is_partial => continue,
            Kind::LlamaServer => json!({
                "index": 0, "content": text, "tokens": [id], "stop": false, "id_slot": -1,
                "tokens_predicted": count + 1, "tokens_evaluated": PROMPT_TOKENS,
            }),
            _ => completion(kind, &text, &[id], None),
        };
        events.push(event.to_string());
    }
    events
}

fn completion(kind: Kind, text: &str, ids: &[u32], reason: Option<&str>) -> Value {
    let mut choice = json!({"index": 0, "text": text, "logprobs": null, "finish_reason": reason});
    if kind != Kind::OpenAi {
        choice[if kind == Kind::Vllm {
            "stop_reason"
        } else {
            "matched_stop"
        }] = Value::Null;
        choice["prompt_token_ids"] = Value::Null;
        choice["token_ids"] = json!(ids);
    }
    json!({
        "id": "cmpl-8d1c0f5e2b7a4c39", "object": "text_completion", "created": 1_790_000_000,
        "model": SERVED_NAME, "choices": [choice], "usage": null,
    })
}

fn last_events(kind: Kind, reason: &str, tokens: usize) -> Vec<String> {
    if kind == Kind::LlamaServer {
        let stop_type = match reason {
            "stop" => "eos",
            "length" => "limit",
            _ => "none",
        };
        let last = json!({
            "index": 0, "content": "", "tokens": [], "stop": true, "stop_type": stop_type,
            "tokens_predicted": tokens, "tokens_evaluated": PROMPT_TOKENS,
            "timings": {"cache_n": CACHED_TOKENS},
        });
        return vec![last.to_string()];
    }
    let usage = json!({"choices": [], "usage": {
        "prompt_tokens": PROMPT_TOKENS,
        "completion_tokens": tokens,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }});
    vec![
        completion(kind, "", &[], Some(reason)).to_string(),
        usage.to_string(),
        "[DONE]".into(),
    ]
}
