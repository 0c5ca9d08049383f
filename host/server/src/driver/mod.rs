//! The path that every API's requests take: admission, the body, the turn, and the answer.

mod round;
mod start;
mod stream;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytes::Bytes;
use futures::StreamExt;
use serde_json::json;
use toolsift_api::messages::Messages;
use toolsift_api::{Api, ApiError, Blocks, Error, Event, Exchange};

use self::start::{RunningTurn, start_turn};
use crate::refusal::error_response;
use crate::request_log::RequestLog;
use crate::tracker::RequestTracker;
use crate::{Backend, Shared, body};

/// From this size, reading a body's JSON takes long enough to hold up other streams.
const LARGE_BODY_BYTES: usize = 256 << 10;

pub async fn answer<A: Api>(
    State(shared): State<Arc<Shared>>,
    Extension(log): Extension<Arc<RequestLog>>,
    request: Request,
) -> Response {
    let mut tracker = RequestTracker::new(shared.clone(), log, A::NAME);
    let (body, backend) = match admit(&shared, &mut tracker, request).await {
        Ok(admitted) => admitted,
        Err(failure) => return error_response::<A>(&failure),
    };
    let exchange = match read::<A>(&shared, &backend, body).await {
        Ok(exchange) => exchange,
        Err(error) => return error_response::<A>(&tracker.fail(error)),
    };
    shared.hosted_tools.note(&exchange.left_out_tools);
    let trace = tracker.trace(&backend.model_name);
    let turn = start_turn(shared, backend, exchange.request, trace);
    if exchange.stream {
        return stream::respond(exchange.api, turn, tracker).await;
    }
    match async { whole(exchange.api, turn.await?, &mut tracker).await }.await {
        Ok(response) => response,
        Err(error) => error_response::<A>(&tracker.fail(error)),
    }
}

async fn read<A: Api>(
    shared: &Shared,
    backend: &Backend,
    body: Bytes,
) -> Result<Exchange<A>, Error> {
    let settings = shared.settings(backend);
    if body.len() < LARGE_BODY_BYTES {
        return A::read(&body, &settings);
    }
    let read = async move { A::read(&body, &settings) };
    shared.offload.shared().run(read).await
}

async fn whole(
    mut api: impl Api,
    mut turn: RunningTurn,
    tracker: &mut RequestTracker,
) -> Result<Response, Error> {
    turn.introduce(&mut api, tracker);
    let mut blocks = Blocks::default();
    loop {
        let event = turn.events.next().await;
        let event = event.unwrap_or_else(|| Err(stream::unfinished()))?;
        tracker.count(&event);
        match event {
            Event::Finish(finish) => return Ok(Json(api.whole(blocks, &finish)).into_response()),
            Event::Delta(delta) => blocks.add(&delta),
            Event::Repair | Event::Tokens(_) | Event::OtherChoice(..) => {}
        }
    }
}

pub async fn count_tokens(
    State(shared): State<Arc<Shared>>,
    Extension(log): Extension<Arc<RequestLog>>,
    request: Request,
) -> Response {
    let mut tracker = RequestTracker::new(shared.clone(), log, "count_tokens");
    let (body, backend) = match admit(&shared, &mut tracker, request).await {
        Ok(admitted) => admitted,
        Err(failure) => return error_response::<Messages>(&failure),
    };
    let count = async move {
        let request = Messages::read_to_count(&body)?;
        backend.chat.count_tokens(&request).await
    };
    match shared.offload.shared().run(count).await {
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
) -> Result<(Bytes, Arc<Backend>), ApiError> {
    if let Err(error) = tracker.admit() {
        body::discard(request.into_body().into_data_stream());
        return Err(tracker.fail(error));
    }
    let limit = shared.config.max_body_bytes;
    let body = body::read(request.into_body(), limit, &shared.deadline).await;
    let body = body.map_err(|failure| tracker.refuse(failure))?;
    let backend = shared.backend().await;
    Ok((body, backend.map_err(|failure| tracker.refuse(failure))?))
}
