//! The environment variables that Hugging Face's own tools read.

use std::path::PathBuf;
use std::{env, fs};

#[derive(Debug)]
pub(crate) struct Settings {
    home: PathBuf,
    pub cache: PathBuf,
    pub endpoint: String,
    pub offline: bool,
    pub progress: bool,
}

impl Settings {
    pub fn from_env() -> Self {
        let home = variable("HF_HOME").map(PathBuf::from).unwrap_or_else(|| {
            let user_cache = || env::home_dir().unwrap_or_default().join(".cache");
            variable("XDG_CACHE_HOME")
                .map_or_else(user_cache, PathBuf::from)
                .join("huggingface")
        });
        let cache = variable("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from);
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self {
            home,
            cache,
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            offline: is_on("HF_HUB_OFFLINE"),
            progress: !is_on("HF_HUB_DISABLE_PROGRESS_BARS"),
        }
    }

    /// Read when it is needed, so that no value that can be logged holds it.
    pub fn token(&self) -> Option<String> {
        let path = variable("HF_TOKEN_PATH").map_or_else(|| self.home.join("token"), PathBuf::from);
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(path).ok())?;
        Some(token.trim().to_owned()).filter(|token| !token.is_empty())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name)
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}
