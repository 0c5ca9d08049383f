//! Images in a conversation. In a message's text each has a placeholder, which passes through any template.

use std::collections::HashMap;

use crate::InputMessage;
use crate::content::note_for;
use crate::translation::new_id;

const PLACEHOLDER_PREFIX: &str = "image";

/// An image in a message of the user or a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The word that stands for it in the message. It is random, so that no other text can pose as it.
    pub placeholder: String,
    /// The type of the part that it came in.
    pub part_type: String,
    /// A `data:` URL, or one for the upstream to fetch.
    pub url: String,
    /// Whether a tool may have returned it, so that it must not make the request fail.
    pub is_from_tool: bool,
}

/// A part of a text that has placeholders.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment<'a> {
    /// Text between images, which is not empty.
    Text(&'a str),
    /// An image.
    Image(&'a Image),
}

/// Images by their placeholders.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Images(HashMap<String, Image>);

impl Images {
    /// Adds an image, and gives its placeholder.
    pub fn add(&mut self, part_type: String, url: String, is_from_tool: bool) -> String {
        let placeholder = new_id(PLACEHOLDER_PREFIX);
        let image = Image {
            placeholder: placeholder.clone(),
            part_type,
            url,
            is_from_tool,
        };
        self.0.insert(placeholder.clone(), image);
        placeholder
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each of them, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Image> {
        self.0.values()
    }

    /// Cuts `text` at its placeholders.
    pub fn split<'a>(&'a self, text: &'a str) -> Vec<Segment<'a>> {
        let length = self.0.keys().next().map_or(0, String::len);
        let (mut segments, mut copied) = (Vec::new(), 0);
        for (start, _) in text.match_indices(PLACEHOLDER_PREFIX) {
            if let Some(image) = text
                .get(start..start + length)
                .and_then(|word| self.0.get(word))
            {
                segments.extend([Segment::Text(&text[copied..start]), Segment::Image(image)]);
                copied = start + length;
            }
        }
        segments.push(Segment::Text(&text[copied..]));
        segments.retain(|segment| *segment != Segment::Text(""));
        segments
    }

    /// Replaces the images that tools returned with notes that say so.
    pub(crate) fn leave_out_those_from_tools(&mut self, messages: &mut [InputMessage]) {
        for message in messages {
            if let InputMessage::User(text) | InputMessage::Tool { content: text, .. } = message {
                let mut noted = String::with_capacity(text.len());
                for segment in self.split(text) {
                    match segment {
                        Segment::Text(text) => noted += text,
                        Segment::Image(image) if image.is_from_tool => noted += &note_for("image"),
                        Segment::Image(image) => noted += &image.placeholder,
                    }
                }
                *text = noted;
            }
        }
        self.0.retain(|_, image| !image.is_from_tool);
    }
}
