//! Why a turn could not start or could not end.

/// An error, classified by what a client can do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The request cannot be served as it stands.
    #[error("{message}")]
    InvalidRequest {
        /// The cause.
        message: String,
        /// The field at fault, by its chat-completions name.
        param: Option<String>,
    },
    /// The prompt leaves no room for an answer. Agents look for this very wording.
    #[error(
        "This model's maximum context length is {context_length} tokens. However, your messages \
         resulted in {prompt_tokens} tokens. Please reduce the length of the messages."
    )]
    ContextLengthExceeded {
        /// Tokens in the prompt.
        prompt_tokens: usize,
        /// Tokens that the model can hold.
        context_length: usize,
    },
    /// An upstream server failed.
    #[error("{message}")]
    Upstream {
        /// The HTTP status that fits the failure, for the client.
        status: u16,
        /// The upstream's own error code, if it gave one.
        code: Option<String>,
        /// The cause.
        message: String,
    },
    /// The parser component failed, which ends this turn only.
    #[error("{message}")]
    Parser {
        /// The parser's name.
        parser: String,
        /// The plugin and the cause.
        message: String,
        /// What the model wrote and no event delivered.
        undelivered: String,
    },
    /// The model wrote what the request ruled out, and the generator could not prevent it.
    #[error("{0}")]
    InvalidOutput(String),
    /// There is no room for the request now.
    #[error("{0}")]
    Overloaded(String),
    /// The model's files or the engine are at fault.
    #[error("{0}")]
    Model(String),
}

impl Error {
    /// An [`Error::InvalidRequest`] about the field `param`.
    pub fn invalid(param: impl Into<String>, message: impl Into<String>) -> Self {
        Self::InvalidRequest {
            message: message.into(),
            param: Some(param.into()),
        }
    }

    /// The same, with a message that names the field and then its `cause`.
    pub(crate) fn invalid_member(param: String, cause: &str) -> Self {
        let message = format!("Invalid `{param}`: {cause}");
        Self::invalid(param, message)
    }

    /// The refusal of a parameter that is known and cannot be honoured.
    pub fn unsupported(param: &str) -> Self {
        Self::invalid(param, format!("`{param}` is not supported."))
    }
}

impl From<toolsift_stream::Error> for Error {
    fn from(error: toolsift_stream::Error) -> Self {
        use toolsift_stream::Error as Cause;
        let message = error.to_string();
        match error {
            Cause::UnknownParser { .. }
            | Cause::UnknownReasoningStyle { .. }
            | Cause::Refused { .. } => Self::invalid("parser", message),
            Cause::Busy { .. } => Self::Overloaded(message),
            Cause::Failed(failure) => Self::Parser {
                parser: failure.parser,
                message,
                undelivered: failure.undelivered,
            },
            _ => Self::Model(message),
        }
    }
}
