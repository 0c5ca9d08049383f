//! Learning at start-up what an upstream is and what it serves.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toolsift_api::Error;

use crate::client::Client;
use crate::{Kind, ModelSource, Options, failure, gguf};

/// Why an upstream cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The URL is not one.
    #[error("the upstream's URL must look like http://host:port")]
    Url,
    /// It could not be reached, or did not answer as its kind does.
    #[error(transparent)]
    Failed(#[from] Error),
    /// It does not say what it serves.
    #[error("the upstream lists no model at /v1/models; check the URL, or name one with --model")]
    NoModel,
    /// Its token ids are not those of the model that was named.
    #[error("the upstream's model has another tokenizer than this one; check --model")]
    OtherTokenizer,
    /// It lists these models, and nothing says which to use.
    #[error("the upstream serves several models; choose with --upstream-model: {}", .0.join(", "))]
    SeveralModels(Vec<String>),
}

/// An entry of `/v1/models`, with the members that the engines add.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ServedModel {
    pub id: String,
    owned_by: Option<String>,
    /// For vLLM, the hub id or folder that it loaded.
    pub root: Option<String>,
    /// The model that this is an adapter of.
    pub parent: Option<String>,
    pub max_model_len: Option<usize>,
    meta: Option<GgufMeta>,
}

#[derive(Clone, Debug, Deserialize)]
struct GgufMeta {
    n_vocab: Option<u32>,
}

#[derive(Deserialize)]
struct ModelList {
    data: Vec<ServedModel>,
}

pub async fn discover(
    client: &Client,
    options: &Options,
) -> Result<(Kind, ServedModel, Vec<ServedModel>), StartError> {
    let models = list_models(client).await?;
    let owner = models.first().and_then(|model| model.owned_by.as_deref());
    let kind = match (options.kind, owner) {
        (Some(kind), _) => kind,
        (None, Some("vllm" | "vllm-frontend-rs")) => Kind::Vllm,
        (None, Some("sglang")) => Kind::Sglang,
        (None, Some("llamacpp")) => Kind::LlamaServer,
        (None, _) => Kind::OpenAi,
    };
    let mut model = choose_model(models.clone(), kind, options)?;
    if kind == Kind::LlamaServer {
        model.max_model_len = gguf::Props::fetch(client, &model.id)
            .await?
            .context_length();
    }
    Ok((kind, model, models))
}

pub async fn list_models(client: &Client) -> Result<Vec<ServedModel>, Error> {
    let list = fetch_if_there::<ModelList>(client, "/v1/models").await?;
    Ok(list.map_or_else(Vec::new, |list| list.data))
}

fn choose_model(
    models: Vec<ServedModel>,
    kind: Kind,
    options: &Options,
) -> Result<ServedModel, StartError> {
    let wanted = options.model.as_ref().or(options.model_hint.as_ref());
    let is_wanted = |model: &&ServedModel| {
        wanted.is_some_and(|name| model.id == *name || model.root.as_ref() == Some(name))
    };
    if let Some(model) = models.iter().find(is_wanted) {
        return Ok(model.clone());
    }
    if options.model.is_some() || models.is_empty() {
        return Ok(ServedModel {
            id: wanted.ok_or(StartError::NoModel)?.clone(),
            ..ServedModel::default()
        });
    }
    // vLLM and SGLang run one model, and list its other names and its adapters after it.
    if models.len() == 1 || matches!(kind, Kind::Vllm | Kind::Sglang) {
        return Ok(models[0].clone());
    }
    let names = models.into_iter().map(|model| model.id);
    Err(StartError::SeveralModels(names.collect()))
}

pub async fn model_source(
    client: &Client,
    kind: Kind,
    model: &ServedModel,
) -> Result<ModelSource, StartError> {
    let files = match kind {
        Kind::LlamaServer => {
            let size = model.meta.as_ref().and_then(|meta| meta.n_vocab);
            let size = size.ok_or_else(|| failure::unreadable("/v1/models has no `n_vocab`"))?;
            return Ok(ModelSource::Gguf(
                gguf::describe(client, &model.id, size).await?,
            ));
        }
        Kind::Sglang => SglangModelInfo::fetch(client).await?.tokenizer_path,
        Kind::Vllm | Kind::OpenAi => model.root.clone(),
    };
    Ok(ModelSource::Files(
        files.unwrap_or_else(|| model.id.clone()),
    ))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SglangModelInfo {
    tokenizer_path: Option<String>,
    pub has_image_understanding: bool,
}

impl SglangModelInfo {
    pub async fn fetch(client: &Client) -> Result<Self, Error> {
        // The second is its name in older releases.
        for path in ["/model_info", "/get_model_info"] {
            if let Some(info) = fetch_if_there(client, path).await? {
                return Ok(info);
            }
        }
        Ok(Self::default())
    }
}

pub async fn fetch_if_there<T: DeserializeOwned>(
    client: &Client,
    path: &str,
) -> Result<Option<T>, Error> {
    match client.fetch(client.get(path)).await {
        Err(Error::Upstream { code, .. }) if code.as_deref() == Some(failure::NOT_FOUND) => {
            Ok(None)
        }
        answer => answer,
    }
}
