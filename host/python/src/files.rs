//! Reads a checkpoint's small files, from a folder or the Hugging Face hub.

use std::error::Error;
use std::fs;
use std::path::Path;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use toolsift_template::ModelFiles;

use crate::errors::with_causes;

const TOKENIZER: &str = "tokenizer.json";

/// Those of the files `names` that the model has, and its `tokenizer.json` or else one of `substitutes`.
pub fn read(
    py: Python<'_>,
    model: &Path,
    names: &[&str],
    substitutes: &[&str],
) -> PyResult<ModelFiles> {
    let read_all = async || -> Result<ModelFiles, Box<dyn Error + Send + Sync>> {
        let location = toolsift_hub::ModelFiles::locate(&model.to_string_lossy())?;
        let mut paths = Vec::new();
        for &name in [TOKENIZER].iter().chain(substitutes) {
            if paths.is_empty() {
                paths.extend(location.optional_file(name).await?.map(|path| (name, path)));
            }
        }
        if paths.is_empty() {
            // This fails with the reason: a wrong id, an empty folder, or an offline cache.
            paths.push((TOKENIZER, location.file(TOKENIZER).await?));
        }
        for &name in names.iter().filter(|&&name| name != TOKENIZER) {
            paths.extend(location.optional_file(name).await?.map(|path| (name, path)));
        }
        let texts = paths.into_iter().map(|(name, path)| {
            let text = fs::read_to_string(&path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            Ok((name.to_owned(), text.trim_start_matches('\u{feff}').into()))
        });
        texts.collect()
    };
    let files = py.detach(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build()?.block_on(read_all())
    });
    files.map_err(|error| PyOSError::new_err(with_causes(&*error)))
}
