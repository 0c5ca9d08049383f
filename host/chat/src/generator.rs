//! What turns a prompt into tokens: the local engine, or an upstream server.

use std::sync::Arc;

pub use futures::{future::BoxFuture, stream::BoxStream};
use toolsift_api::{Error, Request, Sampling, Usage};
use toolsift_schema::{Constraint, Schemas};
use toolsift_stream::Framing;
use toolsift_template::PromptText;

/// The output of one job, closed by [`Output::End`]. Dropping it cancels the job.
pub type Generation = BoxStream<'static, Result<Output, Error>>;

/// A source of raw completions.
pub trait Generator: Send + Sync {
    /// What it takes and gives. Asked once.
    fn capabilities(&self) -> Capabilities;

    /// Whether the markers in constrained output are sure to be their own tokens. A server that
    /// reads a grammar as text lets the model spell them, so they are then matched as text.
    fn constrains_by_id(&self) -> bool {
        false
    }

    /// Starts a job. An error here reaches the client as a status, a later one as an event.
    fn generate(&self, job: Job) -> BoxFuture<'_, Result<Generation, Error>>;

    /// Encodes a prompt for a model that has no tokenizer here, each piece on its own and with no
    /// token added. Only a generator that has [`Capabilities::takes_ids`] is asked.
    fn tokenize(&self, _prompt: PromptText) -> BoxFuture<'_, Result<Vec<u32>, Error>> {
        Box::pin(async { Err(Error::Model("the model has no tokenizer".into())) })
    }
}

/// What a generator takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The most tokens of prompt and output together, if known.
    pub context_length: Option<usize>,
    /// True if prompts come as [`Prompt::Ids`].
    pub takes_ids: bool,
    /// True if its output has ids, so that they tell markers from text.
    pub gives_ids: bool,
    /// True if it obeys [`Job::constraint`].
    pub constrains: bool,
}

/// One raw completion to generate. The turn applies stop strings itself.
#[derive(Clone, Debug)]
pub struct Job {
    /// The prompt. Ids include any start token.
    pub prompt: Prompt,
    /// How tokens are picked.
    pub sampling: Sampling,
    /// The most tokens to generate. Absent only if the room in the context is unknown too.
    pub max_tokens: Option<u32>,
    /// The grammar that the output must follow.
    pub constraint: Option<Constraint>,
    /// What the output is likely to be, for a generator that drafts.
    pub draft_context: Option<DraftContext>,
}

/// What a generator can predict the output from, for speculative decoding.
#[derive(Clone, Debug)]
pub struct DraftContext {
    /// The conversation and its tools.
    pub request: Arc<Request>,
    /// The request's schemas.
    pub schemas: Arc<Schemas>,
    /// The text around calls and their arguments.
    pub framing: Option<Arc<Framing>>,
    /// Output that the prompt already holds.
    pub written: String,
}

/// A rendered conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// Token ids.
    Ids(Vec<u32>),
    /// Text for the generator to encode, less a start token that encoding adds. See [`PromptText::joined`].
    Text(String),
}

/// The next part of a completion. End-of-turn tokens may be left in.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// One token.
    Id(u32),
    /// Several tokens.
    Ids(Vec<u32>),
    /// Whole characters, with added tokens spelt out.
    Text {
        /// The text.
        text: String,
        /// Ids that only confirm which added tokens in it are real. Others may be missing.
        ids: Vec<u32>,
    },
    /// The completion is over. A stream that ends without this was cut.
    End {
        /// True if the model ended its own turn, false if it reached the token limit.
        stopped: bool,
        /// The generator's own counts. Those left at zero are counted here.
        usage: Usage,
    },
}
