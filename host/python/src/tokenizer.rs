//! A vocabulary, for a parser that reads token ids without a chat template.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use toolsift::Vocabulary;

use crate::errors::invalid;
use crate::files;

/// The text of each token id.
#[pyclass(frozen, module = "toolsift")]
pub struct Tokenizer {
    pub vocabulary: Arc<Vocabulary>,
}

#[pymethods]
impl Tokenizer {
    /// Reads the `tokenizer.json` of a hub id or a folder.
    #[staticmethod]
    fn from_pretrained(py: Python<'_>, model: PathBuf) -> PyResult<Self> {
        let files = files::read(py, &model, &Vocabulary::END_OF_TURN_FILES, &[])?;
        let vocabulary = py.detach(|| {
            let vocabulary = Vocabulary::from_tokenizer_json(files["tokenizer.json"].as_bytes())?;
            let names = Vocabulary::END_OF_TURN_FILES.into_iter();
            let mut settings = names.filter_map(|name| files.get(name));
            settings.try_fold(vocabulary, |vocabulary, json| {
                vocabulary.with_end_of_turn_from_json(json.as_bytes())
            })
        });
        Ok(Self {
            vocabulary: Arc::new(vocabulary.map_err(invalid)?),
        })
    }
}
