//! The endpoints that generate nothing.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolsift_api::ApiError;
use toolsift_api::chat_completions::ChatCompletions;

use crate::Shared;
use crate::refusal::{error_response, refuse};

pub async fn health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

/// The usual model's name, and then those of the upstream's other models.
async fn model_names(shared: &Shared) -> Vec<String> {
    let mut names = shared.chat.generator().other_models().await;
    names.retain(|name| *name != shared.config.model_name);
    names.insert(0, shared.config.model_name.clone());
    names
}

pub async fn models(State(shared): State<Arc<Shared>>) -> Json<Value> {
    let names = model_names(&shared).await;
    let data: Value = names.iter().map(|name| model_json(&shared, name)).collect();
    Json(json!({"object": "list", "data": data}))
}

pub async fn model(State(shared): State<Arc<Shared>>, Path(name): Path<String>) -> Response {
    if model_names(&shared).await.contains(&name) {
        return Json(model_json(&shared, &name)).into_response();
    }
    let message = format!(
        "The model here is `{}`, not `{name}`.",
        shared.config.model_name
    );
    error_response::<ChatCompletions>(&ApiError::new(404, "model_not_found", message))
}

/// Clients read the context length under vLLM's name or under OpenRouter's.
fn model_json(shared: &Shared, name: &str) -> Value {
    json!({
        "id": name,
        "object": "model",
        "created": shared.started_at,
        "owned_by": "toolsift",
        "max_model_len": shared.chat.context_length(),
        "context_length": shared.chat.context_length(),
    })
}

pub async fn parsers(State(shared): State<Arc<Shared>>) -> Response {
    Json(shared.parsers.listing()).into_response()
}

pub async fn metrics(State(shared): State<Arc<Shared>>) -> Response {
    let open_metrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let in_flight = shared.config.max_requests as usize - shared.permits.available_permits();
    (
        [(header::CONTENT_TYPE, open_metrics)],
        shared.metrics.text(in_flight, shared.chat.gpu_usage()),
    )
        .into_response()
}

pub async fn nothing_stored(request: Request) -> Response {
    let message = format!(
        "`{}` is not supported: this server keeps no stored responses or conversations.",
        request.uri().path()
    );
    refuse(request, &ApiError::new(404, "not_supported", message))
}

pub async fn not_found(request: Request) -> Response {
    let message = format!(
        "There is no `{}`. The APIs are /v1/chat/completions, /v1/responses and /v1/messages.",
        request.uri().path()
    );
    refuse(request, &ApiError::new(404, "unknown_url", message))
}

pub async fn wrong_method(request: Request) -> Response {
    let message = format!(
        "`{}` does not take {}.",
        request.uri().path(),
        request.method()
    );
    refuse(request, &ApiError::new(405, "method_not_allowed", message))
}
