//! A message's content as the text that the model is given.

use serde::Deserialize;
use serde_json::Value;

use crate::fields::TextOrList;
use crate::{Images, InputMessage};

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
    /// unless a tool may have returned it.
    pub fn into_message(self, history: &[InputMessage]) -> Result<String, String> {
        match self.0.iter().find_map(|part| part.unreadable_type.as_ref()) {
            Some(kind) if !follows_result(history) => {
                Err(format!("content of type `{kind}` is not supported here"))
            }
            _ => Ok(self.into()),
        }
    }

    /// The same for a message of the user, whose images go to `images`.
    pub fn into_user_message(
        mut self,
        history: &[InputMessage],
        images: &mut Images,
    ) -> Result<String, String> {
        self.move_images(images, follows_result(history));
        self.into_message(history)
    }

    /// The text of a tool's result, whose images go to `images`.
    pub fn into_result(mut self, images: &mut Images) -> String {
        self.move_images(images, true);
        self.into()
    }

    fn move_images(&mut self, images: &mut Images, is_from_tool: bool) {
        for part in &mut self.0 {
            if let Some(url) = part.image_url.take() {
                *part = images
                    .add(
                        part.unreadable_type.take().unwrap_or_default(),
                        url,
                        is_from_tool,
                    )
                    .into();
            }
        }
    }
}

/// Agents put a tool's images in a user message after its result.
fn follows_result(history: &[InputMessage]) -> bool {
    let mut recent = history.iter().rev().take(MAX_MESSAGES_AFTER_RESULT);
    let earlier = recent.find(|message| !matches!(message, InputMessage::User(_)));
    matches!(earlier, Some(InputMessage::Tool { .. }))
}

/// One part of a message's content.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Part")]
pub struct TextPart {
    text: String,
    /// The part's type, if `text` is only a note in its place.
    unreadable_type: Option<String>,
    image_url: Option<String>,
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
    #[serde(default)]
    pub image_url: Value,
}

impl Part {
    /// The URL of an image, as any of the APIs gives it.
    fn image_url(&self) -> Option<String> {
        let source = &self.source;
        let url = match self.r#type.as_str() {
            "image_url" | "input_image" => self.image_url.get("url").unwrap_or(&self.image_url),
            "image" if source["type"] == "base64" => {
                let (media_type, data) = (source["media_type"].as_str()?, source["data"].as_str()?);
                return Some(format!("data:{media_type};base64,{data}"));
            }
            "image" => &source["url"],
            _ => return None,
        };
        url.as_str().map(String::from)
    }
}

impl From<String> for TextPart {
    fn from(text: String) -> Self {
        Self {
            text,
            unreadable_type: None,
            image_url: None,
        }
    }
}

impl TryFrom<Part> for TextPart {
    type Error = String;

    fn try_from(part: Part) -> Result<Self, String> {
        let image_url = part.image_url();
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
        let unreadable = || Self {
            text: note_for(&part.r#type),
            unreadable_type: Some(part.r#type),
            image_url,
        };
        Ok(text.map_or_else(unreadable, Self::from))
    }
}

/// What the model is told in place of a part of this type.
pub fn note_for(kind: &str) -> String {
    let what = if kind.contains("image") || kind.contains("screenshot") {
        "An image"
    } else if kind.contains("audio") {
        "Audio"
    } else {
        "A file"
    };
    format!("[{what} was left out here, because you cannot read it.]")
}
