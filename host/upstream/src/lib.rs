//! A [`Generator`] that asks vLLM, SGLang, llama-server or any OpenAI-compatible server for raw
//! completions.

mod body;
mod client;
mod discovery;
mod failure;
mod gguf;
mod output;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use toolsift_api::Error;
use toolsift_chat::{BoxFuture, Capabilities, Generation, Generator, Job};
use toolsift_template::PromptText;

use client::Client;
pub use discovery::StartError;
pub use gguf::GgufModel;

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

/// An upstream server. It keeps no state between jobs but its open connections.
pub struct Upstream {
    client: Client,
    kind: Kind,
    model: discovery::ServedModel,
    preserved_tokens: gguf::PreservedTokens,
}

impl Upstream {
    /// Asks the server what it is and what it serves.
    pub async fn connect(options: Options) -> Result<Self, StartError> {
        let client = Client::new(&options)?;
        let (kind, model) = discovery::discover(&client, &options).await?;
        Ok(Self {
            client,
            kind,
            model,
            preserved_tokens: Default::default(),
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

    /// Sets the model's added tokens, which llama-server leaves out of its text unless it is
    /// asked for each.
    pub fn with_added_tokens(mut self, added_tokens: &[(u32, String)]) -> Self {
        self.preserved_tokens = gguf::PreservedTokens::new(added_tokens);
        self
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

    fn generate(&self, job: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        Box::pin(async move {
            let path = match self.kind {
                Kind::LlamaServer => "/completion",
                _ => "/v1/completions",
            };
            let request = self.client.post(path).json(&body::Body::new(self, &job)?);
            drop(job);
            let response = self.client.send(request).await?;
            Ok(output::read(self, response))
        })
    }

    fn tokenize(&self, prompt: PromptText) -> BoxFuture<'_, Result<Vec<u32>, Error>> {
        Box::pin(gguf::tokenize(&self.client, &self.model.id, prompt.pieces))
    }
}
