//! From a request to the prompt that a generator takes.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolsift_api::{Error, Images, InputMessage, Request};
use toolsift_stream::ReasoningMarkers;
use toolsift_template::{Conversation, Format, Guard, open_reasoning};

use crate::generator::{MultimodalPrompt, Prompt};
use crate::plan::Backend;

/// Follows the message that a turn continues, to show where the template has put that message's end.
const CONTINUATION_MARK: &str = "ContinueFromHere7x";

/// A prompt in the form that the generator takes.
#[derive(Clone)]
pub(crate) struct EncodedPrompt {
    pub prompt: Prompt,
    /// Its length, unless only the generator can tell. Images are not counted.
    pub tokens: Option<usize>,
}

/// What a prompt with images needs besides its text.
pub(crate) struct Media {
    images: Arc<Images>,
    variables: Arc<Map<String, Value>>,
    /// The length of the rendered conversation.
    conversation_bytes: usize,
}

/// A conversation as text, up to where the model goes on.
pub(crate) struct Rendered {
    pub text: String,
    /// Absent if there are no images.
    pub media: Option<Media>,
}

impl Backend {
    /// `note` is added to the system message.
    pub fn render(
        &self,
        request: &Request,
        format: &Format,
        note: Option<&str>,
        local_seconds: i64,
    ) -> Result<Rendered, Error> {
        let (template, guard) = (self.model.template(), self.model.guard());
        if request.template_kwargs.contains_key("documents") && !template.may_read("documents") {
            return Err(Error::invalid(
                "documents",
                "the model's chat template has no place for `documents`",
            ));
        }
        let pairs = format.reasoning.iter();
        let markers = pairs.flat_map(|pair| [pair.open.trim(), pair.close.trim()]);
        let conversation = Conversation {
            messages: &request.messages,
            tools: request.offered_tools(),
            note,
            variables: Some(&template_variables(request)),
            finished: request.continues_final_message,
            guard: Some(guard),
            reasoning_markers: &Vec::from_iter(markers.filter(|marker| !marker.is_empty())),
            id_pattern: format.id_pattern(),
            framing: format.framing.as_deref(),
            local_seconds,
        };
        let text = match request.continues_final_message {
            true => self.render_to_continue(conversation)?,
            false => template.render(conversation)?,
        };
        let media = (!request.images.is_empty()).then(|| {
            let mut variables = template.variables(conversation);
            variables
                .values_mut()
                .for_each(|value| join_guarded(value, guard));
            Media {
                images: request.images.clone().into(),
                variables: variables.into(),
                conversation_bytes: text.len(),
            }
        });
        Ok(Rendered { text, media })
    }

    fn render_to_continue(&self, conversation: Conversation) -> Result<String, Error> {
        let mut messages = conversation.messages.to_vec();
        if let Some(InputMessage::Assistant(reply)) = messages.last_mut() {
            reply.content += CONTINUATION_MARK;
        }
        let mut text = self.model.template().render(Conversation {
            messages: &messages,
            ..conversation
        })?;
        let left_out = || {
            Error::invalid(
                "continue_final_message",
                "the model's chat template leaves the last message out",
            )
        };
        text.truncate(text.rfind(CONTINUATION_MARK).ok_or_else(left_out)?);
        Ok(text)
    }

    /// Encodes a rendered conversation and any output after it.
    pub async fn encode(&self, text: &str, media: Option<&Media>) -> Result<EncodedPrompt, Error> {
        let (model, takes_ids) = (&self.model, self.capabilities.takes_ids);
        let ids = match model.encoder() {
            Some(encoder) => Some(encoder.encode(text)?),
            None if takes_ids => Some(self.generator.tokenize(model.guard().cut(text)).await?),
            None => None,
        };
        let tokens = ids.as_ref().map(Vec::len);
        let joined = |text: &str| model.guard().cut(text).joined();
        let prompt = match (media, ids.filter(|_| takes_ids)) {
            (Some(media), _) => Prompt::Multimodal(Box::new(MultimodalPrompt {
                images: media.images.clone(),
                text: joined(model.without_start_token(text)),
                variables: media.variables.clone(),
                prefill: joined(text.get(media.conversation_bytes..).unwrap_or_default()),
            })),
            (None, Some(ids)) => Prompt::Ids(ids),
            (None, None) => Prompt::Text(joined(model.without_start_token(text))),
        };
        Ok(EncodedPrompt { prompt, tokens })
    }
}

/// The reasoning block that the model goes on in, after `prompt`.
pub(crate) fn open_block<'a>(
    request: &Request,
    prompt: &str,
    format: &'a Format,
) -> Option<&'a ReasoningMarkers> {
    let continued = match request.messages.last() {
        Some(InputMessage::Assistant(reply)) if request.continues_final_message => &reply.content,
        _ => "",
    };
    let is_left_open = |pair: &&ReasoningMarkers| {
        let after = continued
            .rsplit_once(pair.open.trim())
            .filter(|_| !pair.open.is_empty());
        after.is_some_and(|(_, after)| !after.contains(pair.close.trim()))
    };
    open_reasoning(prompt, &format.reasoning).or_else(|| format.reasoning.iter().find(is_left_open))
}

/// Makes guarded strings fit for a tokenizer elsewhere.
fn join_guarded(value: &mut Value, guard: &Guard) {
    match value {
        Value::String(text) => *text = guard.cut(text).joined(),
        Value::Array(items) => items.iter_mut().for_each(|item| join_guarded(item, guard)),
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                join_guarded(&mut member, guard);
                members.insert(guard.cut(&key).joined(), member);
            }
        }
        _ => {}
    }
}

/// Templates ask for reasoning under three names, and the request's own variables come first.
fn template_variables(request: &Request) -> Map<String, Value> {
    let mut variables = request.template_kwargs.clone();
    if let Some(effort) = &request.reasoning_effort {
        variables
            .entry("reasoning_effort")
            .or_insert(effort.as_str().into());
        for switch in ["enable_thinking", "thinking"] {
            variables.entry(switch).or_insert((effort != "none").into());
        }
    }
    variables
}
