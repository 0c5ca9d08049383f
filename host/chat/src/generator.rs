//! What turns a prompt into tokens: the local engine, or an upstream server.

use std::sync::Arc;

pub use futures::{future::BoxFuture, stream::BoxStream};
use serde_json::{Map, Value};
use toolsift_api::{Error, Images, Request, Sampling, TokenLogprobs, Usage};
use toolsift_schema::{Constraint, Schemas};
use toolsift_stream::{Framing, ReasoningMarkers};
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

    /// Whether it takes [`Prompt::Multimodal`].
    fn sees_images(&self) -> bool {
        false
    }

    /// The names of the models that it serves besides its usual one, such as LoRA adapters.
    fn other_models(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(async { Vec::new() })
    }

    /// Which of those a client means by `name`. `None` is the usual model.
    fn choose_model<'a>(&'a self, _name: &'a str) -> BoxFuture<'a, Result<Option<String>, Error>> {
        Box::pin(async { Ok(None) })
    }

    /// Posts a client's `body` to another route of the server behind it, if there is one.
    fn forward<'a>(
        &'a self,
        _path: &'a str,
        _body: &'a [u8],
    ) -> Option<BoxFuture<'a, Result<Forwarded, Error>>> {
        None
    }

    /// What it has asked of a GPU of this machine so far.
    fn gpu_usage(&self) -> GpuUsage {
        GpuUsage::default()
    }

    /// Fails once it has stopped for good, as after the loss of its GPU. Must not block.
    fn health(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Starts a job. An error here reaches the client as a status, a later one as an event.
    fn generate(&self, job: Job) -> BoxFuture<'_, Result<Generation, Error>>;

    /// Encodes a prompt for a model that has no tokenizer here, each piece on its own and with no
    /// token added. Only a generator that has [`Capabilities::takes_ids`] is asked.
    fn tokenize(&self, _prompt: PromptText) -> BoxFuture<'_, Result<Vec<u32>, Error>> {
        Box::pin(async { Err(Error::Model("the model has no tokenizer".into())) })
    }
}

/// The answer to [`Generator::forward`].
pub struct Forwarded {
    /// Its `Content-Type`.
    pub content_type: String,
    /// Its body. Dropping it cancels the request.
    pub body: BoxStream<'static, Result<Vec<u8>, Error>>,
}

/// Totals of a generator's work on the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuUsage {
    /// Shader launches.
    pub dispatches: u64,
    /// Bytes read back.
    pub read_bytes: u64,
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
    /// One of [`Generator::other_models`], or else the usual one.
    pub model: Option<String>,
    /// How tokens are picked.
    pub sampling: Sampling,
    /// The most tokens to generate. Absent only if the room in the context is unknown too.
    pub max_tokens: Option<u32>,
    /// The grammar that the output must follow.
    pub constraint: Option<Constraint>,
    /// Whether that grammar needs tokens that the tokenizer calls special.
    pub needs_special_tokens: bool,
    /// The reasoning block that the prompt ends in.
    pub open_reasoning: Option<ReasoningMarkers>,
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
    /// A conversation with images.
    Multimodal(Box<MultimodalPrompt>),
}

/// A prompt with placeholders for images, in both of the forms that engines take.
#[derive(Clone, Debug, PartialEq)]
pub struct MultimodalPrompt {
    /// The images.
    pub images: Arc<Images>,
    /// As in [`Prompt::Text`].
    pub text: String,
    /// The template's variables, for an engine that takes images only in messages.
    pub variables: Arc<Map<String, Value>>,
    /// The output that follows those messages.
    pub prefill: String,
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
    /// The log probabilities of the tokens that come next, if the job asked for them.
    Logprobs(Vec<TokenLogprobs>),
    /// The completion is over. A stream that ends without this was cut.
    End {
        /// True if the model ended its own turn, false if it reached the token limit.
        stopped: bool,
        /// The generator's own counts. Those left at zero are counted here.
        usage: Usage,
    },
}
