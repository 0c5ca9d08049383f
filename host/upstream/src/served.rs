//! The names under which an upstream serves the model and its adapters.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use toolsift_api::Error;

use crate::discovery::{self, ServedModel};
use crate::{Kind, Upstream};

/// Adapters come and go while an upstream runs, so its list is read again once it is this old.
const MAX_AGE: Duration = Duration::from_secs(2);

/// How long a request waits for that before it makes do with the old list.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

/// The latest answer of `/v1/models`.
pub struct ServedList(Mutex<(Instant, Vec<ServedModel>)>);

impl ServedList {
    pub fn new(models: Vec<ServedModel>) -> Self {
        Self(Mutex::new((Instant::now(), models)))
    }
}

impl Upstream {
    /// The entries of the upstream's list besides the usual model.
    async fn other_entries(&self) -> Vec<ServedModel> {
        let (read_at, models) = &mut *self.served.0.lock().await;
        if read_at.elapsed() > MAX_AGE {
            let listed = discovery::list_models(&self.client);
            if let Ok(Ok(listed)) = tokio::time::timeout(REFRESH_TIMEOUT, listed).await {
                *models = listed;
            }
            *read_at = Instant::now();
        }
        models
            .iter()
            .filter(|model| model.id != self.model.id)
            .cloned()
            .collect()
    }

    /// The other models of a llama-server have tokenizers of their own, so our ids would be wrong for them.
    pub(crate) async fn other_names(&self) -> Vec<String> {
        match self.kind {
            Kind::LlamaServer => Vec::new(),
            _ => self
                .other_entries()
                .await
                .into_iter()
                .map(|model| model.id)
                .collect(),
        }
    }

    /// The upstream's name for what a client calls `name`, unless that is the usual model.
    pub(crate) async fn choose(&self, name: &str) -> Result<Option<String>, Error> {
        if name.is_empty() || name == self.model.id || name == self.checkpoint.name {
            return Ok(None);
        }
        let others = self.other_entries().await;
        let is_listed = others.iter().any(|model| model.id == name);
        if is_listed && self.kind != Kind::LlamaServer {
            return Ok(Some(name.into()));
        }
        // With one model on offer, a client need not know its name.
        let is_alias = |model: &ServedModel| {
            model.parent.is_none() && model.root.is_some() && model.root == self.model.root
        };
        if !is_listed && (self.kind == Kind::LlamaServer || others.iter().all(is_alias)) {
            return Ok(None);
        }
        Err(Error::Upstream {
            status: 404,
            code: Some("model_not_found".into()),
            message: format!(
                "The model {name:?} is not served here. /v1/models lists those that are."
            ),
        })
    }
}
