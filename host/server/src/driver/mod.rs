//! The path that every API's requests take: admission, the body, the turn, and the answer.

mod body;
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
use toolsift_chat::openai::Failure;
use toolsift_chat::{Error, Event, Turn};

use crate::Shared;
use crate::api::{Api, Blocks, ChatCompletions, Messages};
use crate::metrics::Ticket;

/// From this size, reading and encoding a body takes long enough to hold up other streams.
const LARGE_BODY_BYTES: usize = 256 << 10;

pub async fn answer<A: Api>(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let mut ticket = Ticket::new(shared.clone(), A::NAME);
    let body = match admit(&shared, &mut ticket, request).await {
        Ok(body) => body,
        Err(failure) => return A::error_response(&failure),
    };
    let size = body.len();
    let exchange = match sized(size, async { A::read(&body, &shared) }).await {
        Ok(exchange) => exchange,
        Err(error) => return A::error_response(&ticket.fail(error)),
    };
    drop(body);
    let turn = sized(
        size,
        async move { shared.chat.turn(exchange.request).await },
    );
    if exchange.stream {
        return stream::respond(exchange.api, turn.boxed(), ticket).await;
    }
    match async { whole(exchange.api, turn.await?, &mut ticket).await }.await {
        Ok(response) => response,
        Err(error) => A::error_response(&ticket.fail(error)),
    }
}

async fn whole(api: impl Api, mut turn: Turn, ticket: &mut Ticket) -> Result<Response, Error> {
    ticket.begin_turn(turn.parser());
    let mut blocks = Blocks::default();
    loop {
        let event = turn.next().await.unwrap_or_else(|| Err(unfinished()))?;
        ticket.count(&event);
        match event {
            Event::Finish(finish) => return Ok(Json(api.whole(blocks, &finish)).into_response()),
            event => blocks.absorb(&event),
        }
    }
}

pub async fn count_tokens(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let mut ticket = Ticket::new(shared.clone(), "count_tokens");
    let body = match admit(&shared, &mut ticket, request).await {
        Ok(body) => body,
        Err(failure) => return Messages::error_response(&failure),
    };
    let count = async {
        shared
            .chat
            .count_tokens(&Messages::read_to_count(&body)?)
            .await
    };
    match sized(body.len(), count).await {
        Ok(count) => {
            ticket.succeed();
            Json(json!({"input_tokens": count})).into_response()
        }
        Err(error) => Messages::error_response(&ticket.fail(error)),
    }
}

/// Refuses `request` unread, in the terms of the API that it was meant for.
pub fn refuse(request: Request, failure: &Failure) -> Response {
    let is_anthropic = request.uri().path().starts_with("/v1/messages");
    body::discard(request.into_body().into_data_stream());
    if is_anthropic {
        return Messages::error_response(failure);
    }
    ChatCompletions::error_response(failure)
}

/// A place comes before the body, so that the bodies in memory are limited in number.
async fn admit(shared: &Shared, ticket: &mut Ticket, request: Request) -> Result<Bytes, Failure> {
    if let Err(error) = ticket.admit() {
        body::discard(request.into_body().into_data_stream());
        return Err(ticket.fail(error));
    }
    let body = body::read(request.into_body(), shared.config.max_body_bytes).await;
    body.map_err(|failure| ticket.refuse(failure))
}

/// Runs `work`, first moving this thread's other tasks away if the body it works on is large.
async fn sized<T>(body_bytes: usize, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if body_bytes < LARGE_BODY_BYTES {
        return work.await;
    }
    poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
}

fn unfinished() -> Error {
    Error::Model("The turn ended without a finish.".into())
}
