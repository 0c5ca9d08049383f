//! The path that every API's requests take: admission, the body, the turn, and the answer.

mod round;
mod stream;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use serde_json::json;
use toolsift_api::messages::Messages;
use toolsift_api::{Api, ApiError, Blocks, Error, Event};
use toolsift_chat::Turn;

use crate::metrics::RequestTracker;
use crate::refusal::error_response;
use crate::{Shared, body};

/// From this size, reading and encoding a body takes long enough to hold up other streams.
const LARGE_BODY_BYTES: usize = 256 << 10;

pub async fn answer<A: Api>(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let mut tracker = RequestTracker::new(shared.clone(), A::NAME);
    let body = match admit(&shared, &mut tracker, request).await {
        Ok(body) => body,
        Err(failure) => return error_response::<A>(&failure),
    };
    let size = body.len();
    let exchange = match offload_if_large(size, async { A::read(&body, &shared.settings) }).await {
        Ok(exchange) => exchange,
        Err(error) => return error_response::<A>(&tracker.fail(error)),
    };
    drop(body);
    shared.hosted_tools.note(&exchange.left_out_tools);
    let turn = offload_if_large(
        size,
        async move { shared.chat.turn(exchange.request).await },
    );
    if exchange.stream {
        return stream::respond(exchange.api, turn.boxed(), tracker).await;
    }
    match async { whole(exchange.api, turn.await?, &mut tracker).await }.await {
        Ok(response) => response,
        Err(error) => error_response::<A>(&tracker.fail(error)),
    }
}

async fn whole(
    mut api: impl Api,
    mut turn: Turn,
    tracker: &mut RequestTracker,
) -> Result<Response, Error> {
    tracker.begin_turn(turn.parser());
    if let Some(name) = turn.model() {
        api.name_model(name);
    }
    let mut blocks = Blocks::default();
    loop {
        let event = turn
            .next()
            .await
            .unwrap_or_else(|| Err(stream::unfinished()))?;
        tracker.count(&event);
        match event {
            Event::Finish(finish) => return Ok(Json(api.whole(blocks, &finish)).into_response()),
            Event::Delta(delta) => blocks.add(&delta),
            Event::Repair | Event::Tokens(_) | Event::OtherChoice(..) => {}
        }
    }
}

pub async fn count_tokens(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let mut tracker = RequestTracker::new(shared.clone(), "count_tokens");
    let body = match admit(&shared, &mut tracker, request).await {
        Ok(body) => body,
        Err(failure) => return error_response::<Messages>(&failure),
    };
    let count = async {
        shared
            .chat
            .count_tokens(&Messages::read_to_count(&body)?)
            .await
    };
    match offload_if_large(body.len(), count).await {
        Ok(count) => {
            tracker.succeed();
            Json(json!({"input_tokens": count})).into_response()
        }
        Err(error) => error_response::<Messages>(&tracker.fail(error)),
    }
}

/// Takes a permit before it reads the body, which limits the number of bodies in memory.
pub async fn admit(
    shared: &Shared,
    tracker: &mut RequestTracker,
    request: Request,
) -> Result<Bytes, ApiError> {
    if let Err(error) = tracker.admit() {
        body::discard(request.into_body().into_data_stream());
        return Err(tracker.fail(error));
    }
    let body = body::read(request.into_body(), shared.config.max_body_bytes).await;
    body.map_err(|failure| tracker.refuse(failure))
}

/// Runs `work`, first moving this thread's other tasks away if the body it works on is large.
async fn offload_if_large<T>(body_bytes: usize, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if body_bytes < LARGE_BODY_BYTES {
        return work.await;
    }
    poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
}
