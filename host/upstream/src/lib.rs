//! A [`Generator`] that asks vLLM, SGLang, llama-server or any OpenAI-compatible server for raw
//! completions.

mod body;
mod client;
mod discovery;
mod failure;
mod forward;
mod gguf;
mod identity;
mod limits;
mod logprobs;
mod messages;
mod output;
mod parameters;
mod probe;
mod served;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use toolsift_api::{Error, Sampling};
use toolsift_chat::{BoxFuture, Capabilities, Forwarded, Generation, Generator, Job};
use toolsift_stream::Vocabulary;
use toolsift_template::{Model, PromptText, Renderer};

use body::{Body, Route};
use client::Client;
pub use discovery::StartError;
pub use gguf::GgufModel;
pub use identity::Identity;

/// The wire format of an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// vLLM's `/v1/completions`, with token ids.
    Vllm,
    /// SGLang's `/v1/completions`, with token ids.
    Sglang,
    /// llama-server's `/completion`.
    LlamaServer,
    /// Plain `/v1/completions`, as text.
    OpenAi,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Vllm, Self::Sglang, Self::LlamaServer, Self::OpenAi];

    fn name(self) -> &'static str {
        match self {
            Self::Vllm => "vllm",
            Self::Sglang => "sglang",
            Self::LlamaServer => "llama-server",
            Self::OpenAi => "openai",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut kinds = Self::ALL.into_iter();
        let kind = kinds.find(|kind| kind.name().eq_ignore_ascii_case(name));
        kind.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// Where an upstream is, and what is known of it. It has no `Debug`, which would show the key.
#[derive(Clone)]
pub struct Options {
    /// Its base URL, with or without `/v1`.
    pub url: String,
    /// Its wire format. Detected if absent.
    pub kind: Option<Kind>,
    /// The name by which it knows the model. Taken from its list of models if absent.
    pub model: Option<String>,
    /// The hub id or folder of the model, which settles the choice if it lists several.
    pub model_hint: Option<String>,
    /// Sent as a bearer token.
    pub api_key: Option<String>,
    /// How long it may be silent, before its first token as well.
    pub timeout: Duration,
}

/// Where the template and vocabulary of an upstream's model are.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// In the hub repository or the folder that the upstream loaded.
    Files(String),
    /// In a GGUF file, which llama-server has described.
    Gguf(GgufModel),
}

/// An upstream server. Between jobs it keeps its open connections, and what it has learnt of the server.
pub struct Upstream {
    client: Client,
    kind: Kind,
    model: discovery::ServedModel,
    served: served::ServedList,
    /// The most tokens of prompt and output that it has room for, as far as is known.
    room: AtomicUsize,
    grammar_start: probe::GrammarStart,
    checkpoint: Checkpoint,
}

/// What requests need to know of the model's files.
#[derive(Default)]
struct Checkpoint {
    /// The name that our own clients know.
    name: String,
    vocabulary: Option<Arc<Vocabulary>>,
    preserved_tokens: gguf::PreservedTokens,
    sampling: Sampling,
    /// What stands for an image in a prompt. Absent if the model cannot see.
    image_markup: Option<String>,
}

impl Upstream {
    /// Asks the server what it is and what it serves.
    pub async fn connect(options: Options) -> Result<Self, StartError> {
        let client = Client::new(&options)?;
        let (kind, model, models) = discovery::discover(&client, &options).await?;
        Ok(Self {
            client,
            kind,
            served: served::ServedList::new(models),
            room: model.max_model_len.unwrap_or(usize::MAX).into(),
            model,
            grammar_start: Default::default(),
            checkpoint: Default::default(),
        })
    }

    /// Its wire format.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name by which it knows the model.
    pub fn model_name(&self) -> &str {
        &self.model.id
    }

    /// Learns where the model's template and vocabulary are.
    pub async fn model_source(&self) -> Result<ModelSource, StartError> {
        discovery::model_source(&self.client, self.kind, &self.model).await
    }

    /// What has it build prompts, if its kind can. Calling that blocks, and needs tokio's multi-threaded runtime.
    pub fn renderer(&self) -> Option<Renderer> {
        let (client, model) = (self.client.clone(), self.model.id.clone());
        let runtime = tokio::runtime::Handle::current();
        let renderer: Renderer = Arc::new(move |variables| {
            let mut body = messages::members(variables);
            body.insert("model".into(), model.as_str().into());
            tokio::task::block_in_place(|| runtime.block_on(client.tokenize(body.into())))
        });
        matches!(self.kind, Kind::Vllm | Kind::Sglang).then_some(renderer)
    }

    /// Sets the model that it generates for, which clients know as `name`.
    pub async fn with_model(mut self, model: &Model, name: &str) -> Result<Self, StartError> {
        self.check_tokenizer(model).await?;
        let image_markup = match self.kind {
            // It writes the markup itself.
            Kind::Vllm => model.has_vision().then(String::new),
            Kind::Sglang => {
                let info = discovery::SglangModelInfo::fetch(&self.client).await?;
                info.has_image_understanding
                    .then(|| model.template().image_markup())
                    .flatten()
            }
            Kind::LlamaServer => gguf::Props::fetch(&self.client, &self.model.id)
                .await?
                .image_marker(),
            Kind::OpenAi => None,
        };
        self.checkpoint = Checkpoint {
            name: name.into(),
            vocabulary: Some(model.vocabulary().clone()),
            preserved_tokens: gguf::PreservedTokens::new(model.added_tokens()),
            sampling: model.listed_sampling(),
            image_markup,
        };
        Ok(self)
    }

    async fn start(&self, job: &Job) -> Result<Generation, Error> {
        let route = Route::of(self.kind, job);
        let request = self.client.post(route.path()).json(&Body::new(self, job)?);
        let response = self.client.send(request).await?;
        Ok(output::read(self, route, job.sampling.logprobs, response))
    }
}

impl Generator for Upstream {
    fn capabilities(&self) -> Capabilities {
        let is_known_engine = self.kind != Kind::OpenAi;
        Capabilities {
            context_length: self.model.max_model_len,
            takes_ids: is_known_engine,
            gives_ids: is_known_engine,
            constrains: is_known_engine,
        }
    }

    fn sees_images(&self) -> bool {
        self.checkpoint.image_markup.is_some()
    }

    fn other_models(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(self.other_names())
    }

    fn choose_model<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<String>, Error>> {
        Box::pin(self.choose(name))
    }

    fn forward<'a>(
        &'a self,
        path: &'a str,
        body: &'a [u8],
    ) -> Option<BoxFuture<'a, Result<Forwarded, Error>>> {
        Some(Box::pin(self.post_for_client(path, body)))
    }

    fn generate(&self, mut job: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        Box::pin(async move {
            self.fit_limit(&mut job);
            self.fit_grammar(&mut job).await;
            match self.start(&job).await {
                Err(error) if self.refit_limit(&mut job, &error) => self.start(&job).await,
                started => started,
            }
        })
    }

    fn tokenize(&self, prompt: PromptText) -> BoxFuture<'_, Result<Vec<u32>, Error>> {
        Box::pin(gguf::tokenize(&self.client, &self.model.id, prompt.pieces))
    }
}
