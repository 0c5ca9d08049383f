//! What the three APIs have in common.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::recent::RecentItems;
use crate::{ApiError, Blocks, Error, Event, Finish, Request, SseBuffer};

/// What an answer depends on besides its request and its turn.
pub struct Settings {
    /// The model's name in answers.
    pub model_name: String,
    /// Where chat completions put reasoning.
    pub reasoning_field: ReasoningField,
    /// The seconds since 1970.
    pub clock: fn() -> u64,
    /// The output that later Responses requests may refer to.
    pub recent_items: Arc<RecentItems>,
}

/// The member that carries reasoning. Some clients show it twice if a reply has both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReasoningField {
    /// `reasoning_content`.
    #[default]
    ReasoningContent,
    /// `reasoning`.
    Reasoning,
}

/// A request, with the writer of its answer.
pub struct Exchange<A> {
    /// What is to be generated.
    pub request: Request,
    /// Whether the answer is to be streamed.
    pub stream: bool,
    /// The types of the hosted tools that the request has, and that the model is not offered.
    pub left_out_tools: Vec<String>,
    /// Writes the answer.
    pub api: A,
}

/// An API. A value of the type writes one answer.
pub trait Api: Sized + Send + Unpin + 'static {
    /// Its label in the metrics.
    const NAME: &str;

    /// Reads a request's body.
    fn read(body: &[u8], settings: &Settings) -> Result<Exchange<Self>, Error>;

    /// Gives the answer the name of the model that generates it, where that is not the usual one.
    fn name_model(&mut self, name: &str);

    /// The answer to a request that is not streamed.
    fn whole(self, blocks: Blocks, finish: &Finish) -> impl Serialize;

    /// Begins a stream.
    fn open(&mut self, prompt_tokens: usize, out: &mut SseBuffer);

    /// Adds the next event of the turn to a stream.
    fn write(&mut self, event: &Event, out: &mut SseBuffer);

    /// Ends a stream. A failure may come at any point: before `open`, or after the finish.
    fn close(&mut self, failure: Option<&ApiError>, out: &mut SseBuffer);

    /// The body of an error.
    fn error_json(failure: &ApiError) -> Value {
        json!({"error": failure.to_json()})
    }
}

/// An id that nobody can guess.
pub(crate) fn new_id(prefix: &str) -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has no source of randomness");
    format!("{prefix}{:032x}", u128::from_le_bytes(bytes))
}
