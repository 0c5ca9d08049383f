//! Reading a request's body within limits.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::timeout;
use toolsift_api::ApiError;

use crate::deadline::ClientDeadline;

/// How long a body may take to arrive, during which it holds a permit.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// How long the rest of a refused body is read for.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn read(body: Body, limit: usize, deadline: &ClientDeadline) -> Result<Bytes, ApiError> {
    timeout(READ_TIMEOUT, read_up_to(body, limit, deadline))
        .await
        .unwrap_or_else(|_| {
            let message = format!("The body did not arrive within {READ_TIMEOUT:?}.");
            Err(ApiError::new(408, "request_timeout", message))
        })
}

async fn read_up_to(
    body: Body,
    limit: usize,
    deadline: &ClientDeadline,
) -> Result<Bytes, ApiError> {
    let mut too_large = body.size_hint().lower() > limit as u64;
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while !too_large {
        let chunk = tokio::select! {
            biased;
            chunk = chunks.next() => chunk,
            () = deadline.clone().passed() => {
                return Err(ApiError::new(408, "request_timeout", "The rest of the body did not arrive."));
            }
        };
        let Some(chunk) = chunk else {
            return Ok(bytes.into());
        };
        let broken = |cause| {
            ApiError::new(
                400,
                "invalid_request",
                format!("The body broke off: {cause}"),
            )
        };
        bytes.extend_from_slice(&chunk.map_err(broken)?);
        too_large = bytes.len() > limit;
    }
    discard(chunks);
    let message = format!("The body is larger than this server's limit of {limit} bytes.");
    Err(ApiError::new(413, "request_too_large", message))
}

/// Reads the rest of a refused body in the background. A client that is still sending when the
/// connection closes sees a reset and not the refusal.
pub fn discard(mut chunks: BodyDataStream) {
    let read_all = async move { while let Some(Ok(_)) = chunks.next().await {} };
    tokio::spawn(timeout(DISCARD_TIMEOUT, read_all));
}
