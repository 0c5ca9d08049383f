//! Tells whether an upstream still serves the model that it did.

use serde_json::Value;

use crate::discovery::{fetch_if_there, model_source};
use crate::{Kind, ModelSource, StartError, Upstream};

/// What an upstream says of the model that is asked for. It is equal as long as nothing has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Where the weights came from, or what a GGUF file holds.
    checkpoint: [Value; 2],
    server: [Value; 3],
}

impl Identity {
    /// Whether both have the same tokenizer and template, whatever their names and limits.
    pub fn has_checkpoint_of(&self, other: &Self) -> bool {
        self.checkpoint == other.checkpoint
    }
}

impl Upstream {
    /// Asks the server again what it serves.
    pub async fn identity(&self) -> Result<Identity, StartError> {
        let list: Option<Value> = fetch_if_there(&self.client, "/v1/models").await?;
        let list = list.unwrap_or_default();
        let mut models = list["data"].as_array().into_iter().flatten();
        let model = models.find(|model| model["id"] == self.model_name());
        let model = model.unwrap_or(&Value::Null);
        let mut root = model["root"].clone();
        // SGLang gives the model's name there.
        if self.kind == Kind::Sglang
            && let ModelSource::Files(path) =
                model_source(&self.client, self.kind, &self.model).await?
        {
            root = path.into();
        }
        // The rest of `meta` may hold settings, such as the context's size.
        let gguf = ["n_vocab", "n_params", "size"].map(|name| model["meta"][name].clone());
        Ok(Identity {
            checkpoint: [root, gguf.into()],
            server: [&model["id"], &model["owned_by"], &model["max_model_len"]].map(Value::clone),
        })
    }
}

impl StartError {
    /// Whether the upstream may just not have started yet.
    pub fn is_not_up_yet(&self) -> bool {
        let Self::Failed(toolsift_api::Error::Upstream { code, .. }) = self else {
            return false;
        };
        matches!(
            code.as_deref(),
            Some("upstream_unreachable" | "upstream_unavailable")
        )
    }
}
