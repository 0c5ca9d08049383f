//! A turn as a body of server-sent events.

use std::convert::Infallible;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, Sleep, sleep};
use toolsift_api::{Api, ApiError, Error, Event, SseBuffer};

use super::round::Round;
use super::start::Starting;
use crate::refusal::error_response;
use crate::tracker::RequestTracker;

/// How long a stream may be silent. Proxies and clients give up on one that stays so.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// How much is gathered for one write when the generator is ahead of the client.
const BATCH_BYTES: usize = 16 << 10;

/// Waits for the turn to start, so that a refusal has its status. If that takes until the first
/// keep-alive is due, the stream opens without it, and a refusal becomes an error event.
pub async fn respond<A: Api>(
    api: A,
    mut starting: Starting,
    mut tracker: RequestTracker,
) -> Response {
    let mut silence = Box::pin(sleep(KEEP_ALIVE));
    let phase = tokio::select! {
        biased;
        turn = &mut starting => match turn {
            Ok(turn) => Phase::Starting(std::future::ready(Ok(turn)).boxed()),
            Err(error) => return error_response::<A>(&tracker.fail(error)),
        },
        () = &mut silence => Phase::Starting(starting),
    };
    let headers = [
        (header::CONTENT_TYPE.as_str(), "text/event-stream"),
        (header::CACHE_CONTROL.as_str(), "no-cache"),
        // nginx would otherwise hold events back until its buffer is full.
        ("x-accel-buffering", "no"),
    ];
    let answer = Answer {
        api,
        phase,
        tracker,
        silence,
        gathered: SseBuffer::default(),
        round: Arc::default(),
    };
    (headers, Body::from_stream(answer)).into_response()
}

/// The connection asks for more only when it can send it, which is what holds the generator back
/// for a slow client. It drops the body when the client leaves, which cancels the turn.
struct Answer<A> {
    api: A,
    phase: Phase,
    tracker: RequestTracker,
    silence: Pin<Box<Sleep>>,
    /// Events that wait one round of the scheduler for more to join them.
    gathered: SseBuffer,
    round: Arc<Round>,
}

enum Phase {
    Starting(Starting),
    Running(BoxStream<'static, Result<Event, Error>>),
    Over,
}

impl<A: Api> Answer<A> {
    fn step(&mut self, context: &mut Context, out: &mut SseBuffer) -> Poll<Result<(), Error>> {
        match &mut self.phase {
            Phase::Starting(starting) => {
                let turn = ready!(starting.poll_unpin(context))?;
                turn.introduce(&mut self.api, &mut self.tracker);
                self.api.open(turn.prompt_tokens, out);
                self.phase = Phase::Running(turn.events);
            }
            Phase::Running(events) => {
                let event = ready!(events.poll_next_unpin(context));
                self.write(&event.unwrap_or_else(|| Err(unfinished()))?, out);
            }
            Phase::Over => return Poll::Pending,
        }
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, event: &Event, out: &mut SseBuffer) {
        self.tracker.count(event);
        self.api.write(event, out);
        if let Event::Finish(finish) = event {
            self.close(finish.incomplete_call_error(), out);
        }
    }

    fn close(&mut self, failure: Option<ApiError>, out: &mut SseBuffer) {
        self.phase = Phase::Over;
        self.api.close(failure.as_ref(), out);
    }
}

impl<A: Api> Stream for Answer<A> {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        if let Phase::Over = self.phase {
            return Poll::Ready(None);
        }
        let mut out = mem::take(&mut self.gathered);
        let earlier_bytes = out.bytes();
        while out.bytes() < BATCH_BYTES
            && let Poll::Ready(step) = self.step(context, &mut out)
        {
            if let Err(error) = step {
                let failure = self.tracker.fail(error);
                self.close(Some(failure), &mut out);
            }
        }
        // An upstream's connection hands over one event at a time, even if many have arrived, and
        // a write for each would cost more than all else.
        let may_grow = out.bytes() < BATCH_BYTES && matches!(self.phase, Phase::Running(_));
        let has_grown = out.bytes() > earlier_bytes;
        if may_grow && (has_grown || out.bytes() > 0 && !self.round.is_over()) {
            if has_grown {
                self.round.start(context);
            }
            self.gathered = out;
            return Poll::Pending;
        }
        if out.bytes() == 0 {
            ready!(self.silence.poll_unpin(context));
            out.raw(": keep-alive\n\n");
        }
        self.silence.as_mut().reset(Instant::now() + KEEP_ALIVE);
        Poll::Ready(Some(Ok(out.into_bytes().into())))
    }
}

pub fn unfinished() -> Error {
    Error::Model("The turn ended without a finish.".into())
}
