//! What a component says about itself. `wit/descriptions.wit` is the reference.

use std::collections::HashSet;
use std::iter;

use serde::{Deserialize, Serialize};

use crate::Framing;

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 256 << 10;
/// Shorter ids could run out within one stream.
const MIN_ID_CHARACTERS: u8 = 6;

/// The formats that one component reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// The component's name. For a built-in it is the grammar family.
    pub name: String,
    /// The component's version, in its author's own scheme.
    pub version: String,
    /// Where detection finds several that fit equally well, the earliest wins.
    pub dialects: Vec<Dialect>,
    /// Styles that a stream may use in place of its dialect's own.
    pub reasoning_styles: Vec<ReasoningStyle>,
}

/// One format: what users choose as a parser.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// Its own name.
    pub name: String,
    /// Other servers' names for it.
    pub aliases: Vec<String>,
    /// The models known to write it, for people to read.
    pub models: String,
    /// True if it reads other dialects' formats, so that detection picks it last.
    pub fallback: bool,
    /// The call ids that the model's chat template accepts back.
    pub call_id: CallIdRule,
    /// The markers of its reasoning blocks, the usual pair first.
    pub reasoning: Vec<ReasoningMarkers>,
    /// The exact text that the model writes around its calls. Absent if that is not fixed.
    pub framing: Option<Framing>,
}

/// A way to mark reasoning, chosen apart from the call format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReasoningStyle {
    /// Its own name.
    pub name: String,
    /// Other servers' names for it.
    pub aliases: Vec<String>,
    /// The usual pair first.
    pub markers: Vec<ReasoningMarkers>,
}

/// The text around a reasoning block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReasoningMarkers {
    /// Empty if the output starts inside the block.
    pub open: String,
    /// Ends the block.
    pub close: String,
}

/// The call ids that a model's chat template accepts back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallIdRule {
    /// Any id.
    Any,
    /// Exactly this many characters from `a-z`, `A-Z` and `0-9`.
    Alphanumeric(u8),
    /// The model's own id unchanged, else this text with `{name}` and `{index}` filled in.
    Pattern(String),
}

impl Description {
    /// Every name and alias that selects one of its dialects.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.dialects.iter().flat_map(Dialect::names)
    }

    /// Checks what hosts rely on: a modest size, unique names that are safe to print, and id rules
    /// that can be met. The error says what is wrong.
    pub fn validate(&self) -> Result<(), String> {
        let size = serde_json::to_vec(self).map_or(0, |json| json.len());
        if size > MAX_DESCRIPTION_BYTES {
            return Err(format!("it is over {MAX_DESCRIPTION_BYTES} bytes long"));
        }
        if self.dialects.is_empty() {
            return Err("it has no dialect".into());
        }
        let styles = self.reasoning_styles.iter().flat_map(ReasoningStyle::names);
        [self.name.as_str(), self.version.as_str()]
            .into_iter()
            .chain(self.names())
            .chain(styles)
            .try_for_each(validate_name)?;
        let mut seen = HashSet::new();
        if let Some(name) = self
            .names()
            .find(|name| !seen.insert(name.to_ascii_lowercase()))
        {
            return Err(format!("it has the name `{name}` twice"));
        }
        self.dialects.iter().try_for_each(Dialect::validate)
    }
}

impl Dialect {
    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }

    fn validate(&self) -> Result<(), String> {
        let problem = match &self.call_id {
            CallIdRule::Alphanumeric(length) if *length < MIN_ID_CHARACTERS => {
                format!("call ids of under {MIN_ID_CHARACTERS} characters")
            }
            CallIdRule::Pattern(pattern) if !pattern.contains("{index}") => {
                "a call id pattern without `{index}`".into()
            }
            CallIdRule::Pattern(pattern) if pattern.len() > MAX_NAME_BYTES => {
                format!("a call id pattern of over {MAX_NAME_BYTES} bytes")
            }
            _ if self.models.contains(char::is_control) => {
                "a control character in its list of models".into()
            }
            _ => return Ok(()),
        };
        Err(format!("the dialect `{}` has {problem}", self.name))
    }
}

impl ReasoningStyle {
    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

fn validate_name(name: &str) -> Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.+".contains(&byte);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_BYTES).collect();
    Err(format!(
        "{shown:?} is not 1 to {MAX_NAME_BYTES} characters from a-z, A-Z, 0-9 and `_-.+`"
    ))
}
