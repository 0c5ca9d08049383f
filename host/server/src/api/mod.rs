//! The three APIs. Each only translates: a body into a request, and events into its own terms.

mod blocks;
mod chat_completions;
mod messages;
mod responses;

use std::time::SystemTime;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use toolsift_chat::openai::Failure;
use toolsift_chat::{Error, Event, Finish, Request};

pub use blocks::Blocks;
pub use chat_completions::ChatCompletions;
pub use messages::Messages;
pub use responses::{RecentItems, Responses};

use crate::Shared;
use crate::sse::Events;

/// A request, with what will write its answer.
pub struct Exchange<A> {
    pub request: Request,
    pub stream: bool,
    pub api: A,
}

/// An API. A value of the type writes one answer.
pub trait Api: Sized + Send + Unpin + 'static {
    /// Its label in the metrics.
    const NAME: &str;

    fn read(body: &[u8], shared: &Shared) -> Result<Exchange<Self>, Error>;

    /// The answer to a request that is not streamed.
    fn whole(self, blocks: Blocks, finish: &Finish) -> impl Serialize;

    /// Begins a stream.
    fn open(&mut self, prompt_tokens: usize, out: &mut Events);

    fn write(&mut self, event: &Event, out: &mut Events);

    /// Ends a stream. A failure may come at any point: before `open`, or after the finish.
    fn close(&mut self, failure: Option<&Failure>, out: &mut Events);

    fn error_json(failure: &Failure) -> Value {
        json!({"error": failure.to_json()})
    }

    fn error_response(failure: &Failure) -> Response {
        let status = StatusCode::from_u16(failure.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut response = (status, Json(Self::error_json(failure))).into_response();
        if status == StatusCode::TOO_MANY_REQUESTS {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

/// An id that nobody can guess.
fn new_id(prefix: &str) -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has no source of randomness");
    format!("{prefix}{:032x}", u128::from_le_bytes(bytes))
}

pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}
