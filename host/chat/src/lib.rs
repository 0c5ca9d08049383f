//! Conversations with open models: one [`Request`] in, one stream of [`Event`]s out.
//!
//! The crate renders the model's chat template, has a [`Generator`] complete the prompt, and reads
//! the output with a parser component. It does no I/O, so it runs in a browser as well.

mod constraint;
mod error;
mod event;
mod generator;
pub mod openai;
mod request;

pub use constraint::Constraint;
pub use error::Error;
pub use event::{Diagnostic, DiagnosticKind, Event, Finish, FinishReason, Usage};
pub use generator::{
    BoxFuture, BoxStream, Capabilities, Generation, Generator, Job, Output, Prompt, PromptText,
};
pub use request::{Call, Message, Reply, Request, ResponseFormat, Sampling, Tool, ToolChoice};
