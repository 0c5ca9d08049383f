//! Everything that can go wrong.

use std::{io, path::PathBuf, sync::Arc};

/// Why a model could not be loaded or a job could not be finished.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The checkpoint is of a kind that the engine does not implement.
    #[error("unsupported model: {0}")]
    Unsupported(String),
    /// `config.json` is malformed or contradicts itself or the options.
    #[error("invalid model configuration: {0}")]
    Config(String),
    /// The safetensors data is malformed or does not fit the configuration.
    #[error("invalid weights: {0}")]
    Weights(String),
    /// A model file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: Arc<io::Error>,
    },
    /// The device is missing, out of memory or failed.
    #[error("device error: {0}")]
    Device(String),
    /// The prompt leaves no room for a single token.
    #[error("the prompt has {prompt_tokens} tokens, but the context length is {context_length}")]
    ContextLength {
        /// The length of the prompt.
        prompt_tokens: usize,
        /// The limit on a prompt and its completion together.
        context_length: usize,
    },
    /// The job has an empty prompt, an unknown token or a sampling parameter out of range.
    #[error("{0}")]
    InvalidJob(String),
    /// The job's guide failed or allowed no token.
    #[error("constrained decoding failed: {0}")]
    Guide(String),
    /// A bug interrupted a forward pass. The engine dropped its jobs and its cache, and goes on.
    #[error("the engine failed: {0}")]
    Panic(String),
    /// The engine was dropped before the job ended.
    #[error("the engine has stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn device(cause: impl ToString) -> Self {
        Self::Device(cause.to_string())
    }
}
