//! Gives each request an id, and one line in the log. The line holds nothing that was said.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use axum::middleware::Next;
use axum::response::Response;
use toolsift_api::Usage;
use tracing::Level;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Where Anthropic's SDKs look for the id.
pub const ANTHROPIC_REQUEST_ID: HeaderName = HeaderName::from_static("request-id");

/// nginx's status for a request whose client went away.
pub const CLIENT_CLOSED: u16 = 499;

const MAX_ID_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 200;

/// Routes that machines ask every few seconds. While all is well, they are logged only for debugging.
const PROBES: [&str; 3] = ["/health", "/ready", "/metrics"];

/// Writes its line when it is dropped, which for a stream is at the stream's end.
pub struct RequestLog {
    pub id: String,
    pub started: Instant,
    method: Method,
    uri: Uri,
    /// The status of the response's head.
    status: OnceLock<u16>,
    pub outcome: OnceLock<Outcome>,
}

/// How a request to one of the APIs went.
#[derive(Default)]
pub struct Outcome {
    pub api: &'static str,
    /// Differs from that of the head if a stream fails.
    pub status: u16,
    pub error_code: Option<String>,
    pub parser: Option<String>,
    pub first_token: Option<Duration>,
    pub usage: Option<Usage>,
    pub finish_reason: Option<&'static str>,
    pub calls: usize,
    pub repairs: usize,
    /// The kinds of things that were wrong with the output.
    pub troubles: BTreeSet<&'static str>,
}

pub async fn identify(mut request: Request, next: Next) -> Response {
    let log = Arc::new(RequestLog {
        id: given_id(request.headers()).map_or_else(new_id, String::from),
        started: Instant::now(),
        method: request.method().clone(),
        uri: request.uri().clone(),
        status: OnceLock::new(),
        outcome: OnceLock::new(),
    });
    request.extensions_mut().insert(log.clone());
    let mut response = next.run(request).await;
    _ = log.status.set(response.status().as_u16());
    let id = HeaderValue::from_str(&log.id).expect("an id is visible ASCII");
    if log.uri.path().starts_with("/v1/messages") {
        response
            .headers_mut()
            .insert(ANTHROPIC_REQUEST_ID, id.clone());
    }
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

fn given_id(headers: &HeaderMap) -> Option<&str> {
    let id = headers.get(REQUEST_ID)?.to_str().ok()?;
    let is_visible = id.bytes().all(|byte| byte.is_ascii_graphic());
    (is_visible && (1..=MAX_ID_BYTES).contains(&id.len())).then_some(id)
}

/// The hasher's keys are random and differ each time, without a system call.
fn new_id() -> String {
    format!("req_{:016x}", RandomState::new().hash_one(()))
}

impl Drop for RequestLog {
    fn drop(&mut self) {
        let outcome = self.outcome.get();
        let status = outcome.map(|outcome| outcome.status);
        let status = status
            .or(self.status.get().copied())
            .unwrap_or(CLIENT_CLOSED);
        let path = self.uri.path();
        let turn = outcome.filter(|outcome| outcome.parser.is_some());
        let usage = turn.and_then(|turn| turn.usage);
        let troubles = turn.map(|turn| Vec::from_iter(turn.troubles.iter().copied()).join(","));
        // An event's level has to be a constant.
        macro_rules! log_at {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    id = self.id,
                    method = self.method.as_str(),
                    path = &path[..path.floor_char_boundary(MAX_PATH_BYTES)],
                    status,
                    code = outcome.and_then(|outcome| outcome.error_code.as_deref()),
                    api = outcome.map(|outcome| outcome.api),
                    parser = turn.and_then(|turn| turn.parser.as_deref()),
                    finish = turn.and_then(|turn| turn.finish_reason),
                    calls = turn.map(|turn| turn.calls),
                    repairs = turn.map(|turn| turn.repairs).filter(|&count| count > 0),
                    diagnostics = troubles.filter(|kinds| !kinds.is_empty()),
                    prompt_tokens = usage.map(|usage| usage.prompt_tokens),
                    cached_tokens = usage.map(|usage| usage.cached_tokens),
                    completion_tokens = usage.map(|usage| usage.completion_tokens),
                    first_token_ms = turn.and_then(|turn| turn.first_token).map(milliseconds),
                    total_ms = milliseconds(self.started.elapsed()),
                    "request"
                )
            };
        }
        match status {
            500.. => log_at!(Level::WARN),
            200 if PROBES.contains(&path) => log_at!(Level::DEBUG),
            _ => log_at!(Level::INFO),
        }
    }
}

/// To one decimal place.
fn milliseconds(time: Duration) -> f64 {
    (time.as_micros() / 100) as f64 / 10.0
}
