//! OpenAI's chat completions, translated to a [`Request`](crate::Request) and from
//! [`Event`](crate::Event)s. There is no HTTP here, so the server and the browser share it.

mod failure;
pub mod fields;
mod request;
mod response;

pub use failure::Failure;
pub use request::ChatRequest;
pub use response::{Chunk, Completion, ReasoningField};
