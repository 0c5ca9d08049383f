//! The upstream's routes that have nothing to do with chat. They are passed on, behind our own key.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use futures::StreamExt;
use toolsift_api::ApiError;
use toolsift_api::chat_completions::ChatCompletions;

use crate::refusal::error_response;
use crate::request_log::RequestLog;
use crate::tracker::RequestTracker;
use crate::{Shared, driver};

/// A fixed list, since engines also have routes that load weights or shut them down.
const PATHS: [&str; 7] = [
    "/v1/completions",
    "/v1/embeddings",
    "/v1/rerank",
    "/v1/score",
    "/classify",
    "/tokenize",
    "/detokenize",
];

pub fn routes() -> Router<Arc<Shared>> {
    let add = |router: Router<_>, path| {
        router.route(
            path,
            post(async move |State(shared), Extension(log), request| {
                forward(shared, log, path, request)
                    .await
                    .unwrap_or_else(|failure| error_response::<ChatCompletions>(&failure))
            }),
        )
    };
    PATHS.into_iter().fold(Router::new(), add)
}

async fn forward(
    shared: Arc<Shared>,
    log: Arc<RequestLog>,
    path: &str,
    request: Request,
) -> Result<Response, ApiError> {
    let mut tracker = RequestTracker::new(shared.clone(), log, "proxy");
    let (body, backend) = driver::admit(&shared, &mut tracker, request).await?;
    let Some(answer) = backend.chat.generator().forward(path, &body) else {
        let message = format!("There is no `{path}` here: only an upstream has it.");
        return Err(tracker.refuse(ApiError::new(404, "unknown_url", message)));
    };
    let answer = answer.await.map_err(|error| tracker.fail(error))?;
    tracker.succeed();
    // The body holds the request's permit.
    let chunks = answer.body.inspect(move |chunk| {
        if let Err(error) = chunk {
            tracker.fail(error.clone());
        }
    });
    Ok((
        [(header::CONTENT_TYPE, answer.content_type)],
        Body::from_stream(chunks),
    )
        .into_response())
}
