//! The APIs that clients speak: OpenAI's chat completions and Responses, and Anthropic's Messages.
//!
//! Each [`Api`] translates a body into the one [`Request`], and a turn's [`Event`]s into its own
//! answer. There is no HTTP here, so the server and the browser share the translations.

mod api_error;
mod blocks;
pub mod chat_completions;
mod content;
mod custom;
mod error;
mod event;
mod fields;
mod image;
pub mod messages;
mod recent;
mod request;
pub mod responses;
mod sse;
mod tokens;
mod translation;

pub use api_error::ApiError;
pub use blocks::Blocks;
pub use error::Error;
pub use event::{Event, Finish, Usage};
pub use fields::read_json;
pub use image::{Image, Images, Segment};
pub use recent::RecentItems;
pub use request::{InputMessage, Request, ResponseFormat, Sampling, ToolChoice, past_call};
pub use sse::SseBuffer;
pub use tokens::{Logprob, TokenLogprobs, Tokens};
pub use translation::{Api, Exchange, ReasoningField, Settings};
