//! `/health`, whether the process should go on running, and `/ready`, whether it could serve now.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::time::timeout;

use crate::Shared;

/// How long a probe waits for the upstream to say what it serves.
pub const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(2);

/// An upstream that is down does not fail this, since restarting the gateway would not help.
pub async fn health(State(shared): State<Arc<Shared>>) -> Response {
    let has_stopped = |backend: Arc<crate::Backend>| backend.chat.health().is_err();
    match shared.latest_backend().is_some_and(has_stopped) {
        true => answer(Err("engine_stopped".into())),
        false => answer(Ok(())),
    }
}

pub async fn ready(State(shared): State<Arc<Shared>>) -> Response {
    answer(readiness(&shared).await)
}

/// The error is a code and no message, since probes need no key.
async fn readiness(shared: &Shared) -> Result<(), String> {
    let Some(backend) = shared.latest_backend() else {
        return Err("starting".into());
    };
    if shared.deadline.is_stopping() {
        return Err("stopping".into());
    }
    if backend.chat.health().is_err() {
        return Err("engine_stopped".into());
    }
    if shared.permits.available_permits() == 0 {
        return Err("overloaded".into());
    }
    match timeout(UPSTREAM_TIMEOUT, shared.backend()).await {
        Ok(backend) => backend.map(drop).map_err(|failure| failure.code),
        Err(_) => Err("upstream_timeout".into()),
    }
}

fn answer(state: Result<(), String>) -> Response {
    match state {
        Ok(()) => Json(json!({"status": "ok"})).into_response(),
        Err(status) => (
            StatusCode::SERVICE_UNAVAILABLE,
            Json(json!({"status": status})),
        )
            .into_response(),
    }
}
