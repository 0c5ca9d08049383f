//! Finds a model's files in a folder, or on the Hugging Face hub by way of its standard cache.

mod cache;
mod download;
mod remote;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use reqwest::StatusCode;
use serde::Deserialize;

use remote::Remote;

const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

/// Why a model's file is not available.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("{0:?} is neither a folder nor a hub id such as `ibm-granite/granite-4.0-350m`")]
    NotAModel(String),
    #[error("{file} was not found in {model}")]
    Missing { model: String, file: String },
    #[error("{file} of {model} is not in the cache, and HF_HUB_OFFLINE forbids downloading it")]
    Offline { model: String, file: String },
    #[error(
        "the hub refused {file} of {model}: check the id, and set HF_TOKEN if the model is gated or private"
    )]
    Denied { model: String, file: String },
    #[error("cannot download {file} of {model}")]
    Download {
        model: String,
        file: String,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("cannot use {}: {cause}", path.display())]
    Index { path: PathBuf, cause: String },
}

/// The files of one model.
#[derive(Debug)]
pub struct ModelFiles {
    model: String,
    /// Absent for a folder.
    hub: Option<Remote>,
}

impl ModelFiles {
    /// Takes a folder, or else a hub id with an optional `@revision`. It downloads nothing yet.
    pub fn locate(model: &str) -> Result<Self, Error> {
        let model = model.to_owned();
        if Path::new(&model).is_dir() {
            return Ok(Self { model, hub: None });
        }
        let (id, revision) = model.split_once('@').unwrap_or((&model, "main"));
        if id.split('/').count() > 2 || !id.split('/').chain(revision.split('/')).all(is_hub_name) {
            return Err(Error::NotAModel(model));
        }
        let hub = Some(Remote::new(id, revision));
        Ok(Self { model, hub })
    }

    /// The path of a file, which is downloaded if need be, with a progress bar on a terminal.
    pub async fn file(&self, name: &str) -> Result<PathBuf, Error> {
        if let Some(path) = self.local(name).await {
            return Ok(path);
        }
        let (model, file) = (self.model.clone(), name.to_owned());
        let hub = match &self.hub {
            None => return Err(Error::Missing { model, file }),
            Some(hub) if hub.settings.offline => return Err(Error::Offline { model, file }),
            Some(hub) => hub,
        };
        let downloaded = hub.download(name).await;
        downloaded.map_err(
            |source| match source.downcast_ref().and_then(reqwest::Error::status) {
                Some(StatusCode::NOT_FOUND) => Error::Missing { model, file },
                Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    Error::Denied { model, file }
                }
                _ => Error::Download {
                    model,
                    file,
                    source,
                },
            },
        )
    }

    /// The path of a file that the model may lack, such as `chat_template.jinja`.
    pub async fn optional_file(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        if let Some(hub) = &self.hub
            && hub.cached(name).await.is_none()
            && hub.lacks(name).await
        {
            return Ok(None);
        }
        match self.file(name).await {
            Ok(path) => Ok(Some(path)),
            Err(Error::Offline { .. }) => Ok(None),
            Err(Error::Missing { .. }) => {
                self.hub.iter().for_each(|hub| hub.note_absence(name));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The paths of the safetensors files: one, or all the shards.
    pub async fn weights(&self) -> Result<Vec<PathBuf>, Error> {
        if let Some(path) = self.local(WEIGHTS).await {
            return Ok(vec![path]);
        }
        let Some(index) = self.optional_file(WEIGHTS_INDEX).await? else {
            return Ok(vec![self.file(WEIGHTS).await?]);
        };
        let shards = read_shards(&index).map_err(|cause| Error::Index { path: index, cause })?;
        let mut paths = Vec::new();
        for shard in shards {
            paths.push(self.file(&shard).await?);
        }
        Ok(paths)
    }

    async fn local(&self, name: &str) -> Option<PathBuf> {
        match &self.hub {
            Some(hub) => hub.cached(name).await,
            None => Some(Path::new(&self.model).join(name)).filter(|path| path.is_file()),
        }
    }
}

fn is_hub_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    !name.is_empty() && !name.starts_with('.') && name.bytes().all(allowed)
}

fn read_shards(index: &Path) -> Result<BTreeSet<String>, String> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let json = fs::read(index).map_err(|error| error.to_string())?;
    let index: Index = serde_json::from_slice(&json).map_err(|error| error.to_string())?;
    let shards: BTreeSet<String> = index.weight_map.into_values().collect();
    let is_inside = |shard: &str| {
        Path::new(shard)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    match shards.iter().find(|shard| !is_inside(shard)) {
        Some(shard) => Err(format!("the shard {shard:?} is outside the model's folder")),
        None => Ok(shards),
    }
}
