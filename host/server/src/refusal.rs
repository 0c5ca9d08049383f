//! Errors as HTTP responses.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use toolsift_api::chat_completions::ChatCompletions;
use toolsift_api::messages::Messages;
use toolsift_api::{Api, ApiError};

use crate::body;

/// `failure` in the terms of the API `A`.
pub fn error_response<A: Api>(failure: &ApiError) -> Response {
    let status = StatusCode::from_u16(failure.status).unwrap_or(StatusCode::BAD_GATEWAY);
    let mut response = (status, Json(A::error_json(failure))).into_response();
    if status == StatusCode::TOO_MANY_REQUESTS {
        let headers = response.headers_mut();
        headers.insert(header::RETRY_AFTER, HeaderValue::from(1));
    }
    response
}

/// Refuses `request` unread, in the terms of the API that it was meant for.
pub fn refuse(request: Request, failure: &ApiError) -> Response {
    let is_anthropic = request.uri().path().starts_with("/v1/messages");
    body::discard(request.into_body().into_data_stream());
    if is_anthropic {
        return error_response::<Messages>(failure);
    }
    error_response::<ChatCompletions>(failure)
}
