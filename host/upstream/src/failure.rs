//! Upstream failures, each with the status and code that the client is given.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;
use toolsift_api::Error;

/// How much of an upstream's own message is passed on.
const MAX_MESSAGE_CHARS: usize = 1000;

/// The code of a failure that the upstream answered with 404.
pub const NOT_FOUND: &str = "upstream_not_found";

/// The code of a prompt that does not fit, or whose token limit does not.
pub const CONTEXT_OVERFLOW: &str = "context_length_exceeded";

fn error(status: u16, code: &str, message: String) -> Error {
    Error::Upstream {
        status,
        code: Some(code.to_owned()),
        message,
    }
}

pub fn unreachable(cause: reqwest::Error) -> Error {
    // The URL may hold a password, and the innermost error says the most.
    let cause = cause.without_url();
    let mut root: &dyn std::error::Error = &cause;
    while let Some(source) = root.source() {
        root = source;
    }
    let message = format!("The upstream could not be reached: {root}");
    error(502, "upstream_unreachable", message)
}

pub fn stalled(timeout: Duration) -> Error {
    let message = format!("The upstream sent nothing for {timeout:?}.");
    error(504, "upstream_timeout", message)
}

pub fn cut() -> Error {
    let message = "The upstream's answer ended before the model had finished.";
    error(502, "upstream_cut", message.into())
}

pub fn aborted(reason: &str) -> Error {
    let message = format!("The upstream ended the generation with `{reason}`.");
    error(502, "upstream_aborted", message)
}

pub fn unreadable(cause: impl Display) -> Error {
    let message = format!("The upstream's answer is unreadable: {cause}");
    error(502, "upstream_unreadable", message)
}

/// Reads an error body. One that came inside a stream has no `status` but that in its `code`.
pub fn reported(status: Option<u16>, body: &str) -> Error {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // SGLang puts the members at the top, and the others under `error`.
    let details = json.get("error").unwrap_or(&json);
    let message = details["message"].as_str().or(details.as_str());
    let message = message.unwrap_or(body).trim().chars();
    let message: String = message.take(MAX_MESSAGE_CHARS).collect();
    let status = status.map(u64::from).or(details["code"].as_u64());

    if let Some(overflow) = context_overflow(details, &message) {
        return overflow;
    }
    let (ours, code) = match status {
        Some(400 | 422) => (400, "upstream_refused"),
        Some(413) => (413, "request_too_large"),
        Some(429) => (429, "rate_limit_exceeded"),
        Some(503) => (503, "upstream_unavailable"),
        Some(408 | 504) => (504, "upstream_timeout"),
        // The gateway's settings are at fault here: the client's own key and model were fine.
        Some(401 | 403) => {
            let message =
                "The upstream refused the key in TOOLSIFT_UPSTREAM_API_KEY, or needs one.";
            return error(502, "upstream_unauthorized", message.into());
        }
        Some(404) => (502, NOT_FOUND),
        _ => (502, "upstream_error"),
    };
    let status = status.map_or("an error".into(), |status| status.to_string());
    error(
        ours,
        code,
        format!("The upstream answered {status}: {message}"),
    )
}

/// llama-server and OpenAI have a code for an over-long prompt. vLLM and SGLang have only words.
fn context_overflow(details: &Value, message: &str) -> Option<Error> {
    let count = |name: &str| Some(details[name].as_u64()? as usize);
    if let (Some(prompt_tokens), Some(context_length)) = (count("n_prompt_tokens"), count("n_ctx"))
    {
        return Some(Error::ContextLengthExceeded {
            prompt_tokens,
            context_length,
        });
    }
    let phrases = [
        "context length",
        "context size",
        "maximum model length",
        "maximum allowed length",
    ];
    let overflowed = details["code"] == CONTEXT_OVERFLOW
        || phrases.iter().any(|phrase| message.contains(phrase));
    overflowed.then(|| error(400, CONTEXT_OVERFLOW, message.to_owned()))
}
