//! One turn of a model: a [`Request`](toolsift_api::Request) in, a stream of
//! [`Event`](toolsift_api::Event)s out.
//!
//! A [`Chat`] renders the prompt, has a [`Generator`] complete it, and reads the output with a parser
//! component. It repairs a call that turns out broken. It does no I/O, so it runs in a browser as well.

mod chat;
mod generator;
mod plan;
mod prompt;
mod repair;
mod trace;
mod turn;
mod unit;

pub use chat::{Chat, Options};
pub use generator::{
    BoxFuture, BoxStream, Capabilities, DraftContext, Forwarded, Generation, Generator, GpuUsage,
    Job, MultimodalPrompt, Output, Prompt,
};
pub use trace::{Trace, TracedTurn};
pub use turn::{Blocking, Turn, TurnOptions};
