//! What is loaded and what was refused, for operators.

use std::sync::Arc;

use serde::Serialize;
use toolsift_stream::guest::Component as _;
use toolsift_stream::{Catalog, Parser};

use crate::component::Component;

/// What is loaded and what was refused.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// The built-ins, then the plugins by file name.
    pub parsers: Vec<ListedParser>,
    /// The plugin files that are not in effect as they stand.
    pub errors: Vec<PluginError>,
}

/// One loaded parser.
#[derive(Clone, Debug, Serialize)]
pub struct ListedParser {
    /// The dialect's own name.
    pub name: String,
    /// The other names that select it.
    pub aliases: Vec<String>,
    /// The name of its component.
    pub family: String,
    /// The version of its component.
    pub version: String,
    /// `built-in`, or the name of the plugin's file.
    pub source: String,
    /// `sha256:` and the hash of its component's file.
    pub digest: String,
    /// The bytes in its component's file.
    pub size: usize,
    /// The models known to write this format.
    pub models: String,
    /// The reasoning styles that it can be told to use instead of its own.
    pub reasoning_parsers: Vec<String>,
}

/// Why a plugin's file was refused. An earlier version of it may still be serving.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{file} was refused: {error}")]
pub struct PluginError {
    /// The name of the file.
    pub file: String,
    /// The reason, escaped and capped.
    pub error: String,
}

impl Listing {
    pub(crate) fn new(
        catalog: &Catalog,
        components: &[Arc<Component>],
        errors: Vec<PluginError>,
    ) -> Self {
        let list = |parser: &Parser| {
            let (dialect, description) = (parser.dialect(), parser.description());
            let component = components
                .iter()
                .find(|component| std::ptr::eq(component.description(), description))?;
            Some(ListedParser {
                name: dialect.name.clone(),
                aliases: dialect.aliases.clone(),
                family: description.name.clone(),
                version: description.version.clone(),
                source: parser.plugin_file().unwrap_or("built-in").to_owned(),
                digest: format!("sha256:{}", component.source.digest),
                size: component.source.size,
                models: dialect.models.clone(),
                reasoning_parsers: (description.reasoning_styles.iter())
                    .map(|style| style.name.clone())
                    .collect(),
            })
        };
        Self {
            parsers: catalog.parsers().filter_map(list).collect(),
            errors,
        }
    }
}
