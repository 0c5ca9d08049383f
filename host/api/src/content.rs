//! A message's content as the text that the model is given.

use serde::Deserialize;
use serde_json::Value;

use crate::InputMessage;
use crate::fields::TextOrList;

/// How many messages may lie between a tool's result and a message with more of that result.
const MAX_MESSAGES_AFTER_RESULT: usize = 16;

/// A string, or a list of parts.
pub type Text = TextOrList<TextPart>;

/// Every part that the model cannot read becomes a note that says so.
impl From<Text> for String {
    fn from(text: Text) -> Self {
        let parts = text.0.into_iter().map(|part| part.text);
        let joined = parts.reduce(|joined, part| joined + "\n" + &part);
        joined.unwrap_or_default()
    }
}

impl Text {
    /// The text of a message that follows `history`. A part that the model cannot read is an error,
    /// unless a tool may have returned it: agents put a tool's images in a user message after its result.
    pub fn into_message(self, history: &[InputMessage]) -> Result<String, String> {
        let mut recent = history.iter().rev().take(MAX_MESSAGES_AFTER_RESULT);
        let earlier = recent.find(|message| !matches!(message, InputMessage::User(_)));
        match self.0.iter().find_map(|part| part.unreadable_type.as_ref()) {
            Some(kind) if !matches!(earlier, Some(InputMessage::Tool { .. })) => Err(format!(
                "content of type `{kind}` is not supported: the model is given text only"
            )),
            _ => Ok(self.into()),
        }
    }
}

/// One part of a message's content.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Part")]
pub struct TextPart {
    text: String,
    /// The part's type, if `text` is only a note in its place.
    unreadable_type: Option<String>,
}

/// A part of any type, with the members of those that have text.
#[derive(Default, Deserialize)]
pub struct Part {
    pub r#type: String,
    #[serde(alias = "refusal")]
    pub text: Option<String>,
    #[serde(default)]
    pub source: Value,
    #[serde(default)]
    pub content: Value,
    pub tool_name: Option<String>,
}

impl From<String> for TextPart {
    fn from(text: String) -> Self {
        Self {
            text,
            unreadable_type: None,
        }
    }
}

impl TryFrom<Part> for TextPart {
    type Error = String;

    fn try_from(part: Part) -> Result<Self, String> {
        let text = match part.r#type.as_str() {
            "text" | "input_text" | "output_text" | "reasoning_text" | "summary_text"
            | "refusal" => Some(part.text.ok_or("missing field `text`")?),
            "tool_reference" => part
                .tool_name
                .map(|name| format!("The tool {name} is available.")),
            "document" if part.source["type"] == "text" => {
                part.source["data"].as_str().map(String::from)
            }
            "search_result" => part.content.as_array().map(|parts| {
                let texts = parts.iter().filter_map(|part| part["text"].as_str());
                texts.collect::<Vec<_>>().join("\n")
            }),
            _ => None,
        };
        Ok(text.map_or_else(|| unreadable(part.r#type), Self::from))
    }
}

fn unreadable(kind: String) -> TextPart {
    let what = if kind.contains("image") || kind.contains("screenshot") {
        "An image"
    } else if kind.contains("audio") {
        "Audio"
    } else {
        "A file"
    };
    TextPart {
        text: format!("[{what} was left out here, because you can only read text.]"),
        unreadable_type: Some(kind),
    }
}
