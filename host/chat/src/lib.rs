//! Conversations with open models: one [`Request`] in, one stream of [`Event`]s out.
//!
//! The crate renders the model's chat template, has a [`Generator`] complete the prompt, and reads
//! the output with a parser component. It does no I/O, so it runs in a browser as well.

mod chat;
mod constraint;
mod control;
mod detect;
mod draft;
mod encoder;
mod error;
mod event;
mod format;
mod generator;
mod guard;
#[cfg(feature = "engine")]
mod local;
mod model;
pub mod openai;
mod request;
mod schema;
mod template;
mod turn;

pub use chat::{Chat, Options};
pub use constraint::{Constraint, MaskCompiler, Masks};
pub use detect::{Basis, Detection, detect};
pub use draft::{Drafter, Outline};
pub use error::Error;
pub use event::{Diagnostic, DiagnosticKind, Event, Finish, FinishReason, Usage};
pub use generator::{
    BoxFuture, BoxStream, Capabilities, Generation, Generator, Job, Output, Prompt, PromptText,
};
#[cfg(feature = "engine")]
pub use local::LocalGenerator;
pub use model::{Model, ModelFiles};
pub use request::{Call, Message, Reply, Request, ResponseFormat, Sampling, Tool, ToolChoice};
pub use template::ChatTemplate;
pub use turn::Turn;
