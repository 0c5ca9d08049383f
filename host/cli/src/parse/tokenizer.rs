//! Reads the vocabulary that `--tokenizer` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use toolsift::Vocabulary;
use toolsift_hub::ModelFiles;

use crate::input::read_text;

/// `source` is a `tokenizer.json`, a model's folder or a hub id.
pub fn read_vocabulary(source: &str) -> Result<Arc<Vocabulary>> {
    let (tokenizer, settings) = if Path::new(source).is_file() || source.ends_with(".json") {
        let beside =
            Vocabulary::END_OF_TURN_FILES.map(|name| Path::new(source).with_file_name(name));
        let settings = beside.into_iter().filter(|path| path.is_file());
        (PathBuf::from(source), settings.collect())
    } else {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(model_files(source))?
    };
    let cannot_use = |path: &Path| format!("cannot use {}", path.display());
    let mut vocabulary = Vocabulary::from_tokenizer_json(read_text(&tokenizer)?.as_bytes())
        .with_context(|| cannot_use(&tokenizer))?;
    for path in settings {
        vocabulary = vocabulary
            .with_end_of_turn_from_json(read_text(&path)?.as_bytes())
            .with_context(|| cannot_use(&path))?;
    }
    Ok(Arc::new(vocabulary))
}

/// The model's tokenizer, and the files that may name its end-of-turn tokens.
async fn model_files(model: &str) -> Result<(PathBuf, Vec<PathBuf>)> {
    let files = ModelFiles::locate(model)?;
    let tokenizer = files.file("tokenizer.json").await?;
    let mut settings = Vec::new();
    for name in Vocabulary::END_OF_TURN_FILES {
        settings.extend(files.optional_file(name).await?);
    }
    Ok((tokenizer, settings))
}
