//! Errors as clients see them.

use serde_json::{Value, json};

use crate::Error;

/// An error with its HTTP status and OpenAI's code for it.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// What programs tell it by, such as `context_length_exceeded`.
    pub code: String,
    /// The field at fault.
    pub param: Option<String>,
    /// The cause.
    pub message: String,
    /// What the model wrote that a failed parser did not deliver.
    pub undelivered: Option<String>,
}

impl ApiError {
    /// An error that is not about one field.
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.to_owned(),
            param: None,
            message: message.into(),
            undelivered: None,
        }
    }

    /// The value of the `error` member in OpenAI's responses and streams.
    pub fn to_json(&self) -> Value {
        let kind = match self.status {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let mut error =
            json!({"message": self.message, "type": kind, "param": self.param, "code": self.code});
        if let Some(text) = &self.undelivered {
            error["undelivered"] = json!(text);
        }
        error
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::InvalidRequest { param, .. } => Self {
                param,
                ..Self::new(400, "invalid_request", message)
            },
            Error::ContextLengthExceeded { .. } => Self {
                param: Some("messages".into()),
                ..Self::new(400, "context_length_exceeded", message)
            },
            Error::Upstream { status, code, .. } => {
                Self::new(status, code.as_deref().unwrap_or("upstream_error"), message)
            }
            Error::Parser { undelivered, .. } => Self {
                undelivered: Some(undelivered),
                ..Self::new(500, "parser_failed", message)
            },
            Error::InvalidOutput(_) => Self::new(502, "invalid_model_output", message),
            Error::Overloaded(_) => Self::new(429, "rate_limit_exceeded", message),
            Error::Model(_) => Self::new(500, "model_error", message),
        }
    }
}
