//! The model that a replay upstream claims to have loaded.

use std::fs;
use std::sync::Arc;

use tempfile::TempDir;
use toolsift_hub::ModelFiles;

use super::super::granite::{Granite, MODEL};

/// What every prompt for [`Checkpoint::Other`] starts with, and none for Granite.
const OTHER_OPENING: &str = "Another model";

#[derive(Clone)]
pub enum Checkpoint {
    Granite,
    /// A folder with another model, which differs from Granite in its template.
    Other(Arc<TempDir>),
}

impl Checkpoint {
    pub async fn other() -> Self {
        let granite = Granite::get().await;
        let checkpoint = Self::Other(Arc::new(tempfile::tempdir().unwrap()));
        let folder = std::path::PathBuf::from(checkpoint.root());
        let files = ModelFiles::locate(MODEL).unwrap();
        for name in ["tokenizer.json", "config.json"] {
            fs::copy(files.file(name).await.unwrap(), folder.join(name)).unwrap();
        }
        fs::write(
            folder.join("chat_template.jinja"),
            checkpoint.template(granite),
        )
        .unwrap();
        checkpoint
    }

    /// Its hub id or folder.
    pub fn root(&self) -> &str {
        match self {
            Self::Granite => MODEL,
            Self::Other(folder) => folder.path().to_str().unwrap(),
        }
    }

    pub fn template(&self, granite: &Granite) -> String {
        match self {
            Self::Granite => granite.template.clone(),
            Self::Other(_) => format!("{OTHER_OPENING}{}", granite.template),
        }
    }

    /// Whether `prompt` was made for this model.
    pub fn owns(&self, prompt: &str) -> bool {
        prompt.starts_with(OTHER_OPENING) == matches!(self, Self::Other(_))
    }
}
