//! A checkpoint's small files.

use std::collections::HashMap;

use serde_json::Value;
use toolsift_api::Error;

/// The text of a checkpoint's files, by name.
pub type ModelFiles = HashMap<String, String>;

pub(crate) fn read<'a>(files: &'a ModelFiles, name: &str) -> Option<&'a str> {
    files
        .get(name)
        .map(|text| text.trim_start_matches('\u{feff}'))
}

/// A file that is absent reads as `null`.
pub(crate) fn read_json(files: &ModelFiles, name: &str) -> Result<Value, Error> {
    let parsed = read(files, name).map_or(Ok(Value::Null), serde_json::from_str);
    parsed.map_err(|error| Error::Model(format!("{name} is not JSON: {error}")))
}
