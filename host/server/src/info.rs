//! The endpoints that generate nothing.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::timeout;
use toolsift_api::ApiError;
use toolsift_api::chat_completions::ChatCompletions;

use crate::probes::UPSTREAM_TIMEOUT;
use crate::refusal::{error_response, refuse};
use crate::{Backend, Shared};

/// The usual model's name, and then those of the upstream's other models.
async fn model_names(backend: &Backend) -> Vec<String> {
    let mut names = backend.chat.generator().other_models().await;
    names.retain(|name| *name != backend.model_name);
    names.insert(0, backend.model_name.clone());
    names
}

pub async fn models(State(shared): State<Arc<Shared>>) -> Response {
    let backend = match described_backend(&shared).await {
        Ok(backend) => backend,
        Err(failure) => return error_response::<ChatCompletions>(&failure),
    };
    let names = model_names(&backend).await;
    let data: Value = names
        .iter()
        .map(|name| model_json(&shared, &backend, name))
        .collect();
    Json(json!({"object": "list", "data": data})).into_response()
}

/// The model is listed also while its upstream is down.
async fn described_backend(shared: &Shared) -> Result<Arc<Backend>, ApiError> {
    let Some(latest) = shared.latest_backend() else {
        return shared.backend().await;
    };
    let checked = timeout(UPSTREAM_TIMEOUT, shared.backend()).await;
    Ok(checked.ok().and_then(Result::ok).unwrap_or(latest))
}

pub async fn model(State(shared): State<Arc<Shared>>, Path(name): Path<String>) -> Response {
    let backend = match described_backend(&shared).await {
        Ok(backend) => backend,
        Err(failure) => return error_response::<ChatCompletions>(&failure),
    };
    if model_names(&backend).await.contains(&name) {
        return Json(model_json(&shared, &backend, &name)).into_response();
    }
    let message = format!("The model here is `{}`, not `{name}`.", backend.model_name);
    error_response::<ChatCompletions>(&ApiError::new(404, "model_not_found", message))
}

/// Clients read the context length under vLLM's name or under OpenRouter's.
fn model_json(shared: &Shared, backend: &Backend, name: &str) -> Value {
    json!({
        "id": name,
        "object": "model",
        "created": shared.started_at,
        "owned_by": "toolsift",
        "max_model_len": backend.chat.context_length(),
        "context_length": backend.chat.context_length(),
    })
}

pub async fn parsers(State(shared): State<Arc<Shared>>) -> Response {
    Json(shared.parsers.listing()).into_response()
}

pub async fn metrics(State(shared): State<Arc<Shared>>) -> Response {
    let open_metrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let in_flight = shared.config.max_requests as usize - shared.permits.available_permits();
    let gpu = shared
        .latest_backend()
        .map(|backend| backend.chat.gpu_usage());
    (
        [(header::CONTENT_TYPE, open_metrics)],
        shared.metrics.text(in_flight, gpu.unwrap_or_default()),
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
