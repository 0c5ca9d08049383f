//! What llama-server can tell of its GGUF file, so that no tokenizer is needed here.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use toolsift_api::Error;

use crate::client::Client;
use crate::failure;

/// More added tokens than this that differ only in their digits are spare slots, not markers.
const MAX_NUMBERED_MARKERS: usize = 16;

/// What a chat template and a parser need of a model that is in a GGUF file.
#[derive(Clone, Debug)]
pub struct GgufModel {
    /// Its chat template, if the file has one in Jinja.
    pub template: Option<String>,
    /// The text of its start-of-text token.
    pub bos_token: String,
    /// The text of its end-of-text token.
    pub eos_token: String,
    /// Its control and user-defined tokens, with their ids.
    pub added_tokens: Vec<(u32, String)>,
}

/// The answer of `/props`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Props {
    chat_template: String,
    bos_token: String,
    eos_token: String,
    default_generation_settings: SlotSettings,
    modalities: Modalities,
    media_marker: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Modalities {
    vision: bool,
}

#[derive(Default, Deserialize)]
struct SlotSettings {
    n_ctx: Option<usize>,
}

impl Props {
    pub async fn fetch(client: &Client, model: &str) -> Result<Self, Error> {
        client
            .fetch(client.get("/props").query(&[("model", model)]))
            .await
    }

    /// What stands for an image in a prompt, if the model can see. Older releases have a fixed one.
    pub fn image_marker(self) -> Option<String> {
        let marker = self.media_marker.unwrap_or_else(|| "<__media__>".into());
        self.modalities.vision.then_some(marker)
    }

    /// The context of one slot, which is what one request may use.
    pub fn context_length(&self) -> Option<usize> {
        self.default_generation_settings.n_ctx
    }
}

pub async fn describe(
    client: &Client,
    model: &str,
    vocabulary_size: u32,
) -> Result<GgufModel, Error> {
    let props = Props::fetch(client, model).await?;
    // A built-in template of llama.cpp is given by its name.
    let template = Some(props.chat_template).filter(|template| template.contains('{'));
    Ok(GgufModel {
        template,
        bos_token: props.bos_token,
        eos_token: props.eos_token,
        added_tokens: added_tokens(client, model, vocabulary_size).await?,
    })
}

/// Encodes each piece on its own, with control tokens read and none added.
pub async fn tokenize(
    client: &Client,
    model: &str,
    pieces: Vec<String>,
) -> Result<Vec<u32>, Error> {
    let body =
        json!({"model": model, "content": pieces, "add_special": false, "parse_special": true});
    client.tokenize(body).await
}

async fn detokenize(client: &Client, model: &str, ids: Vec<u32>) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Text {
        content: String,
    }

    let body = json!({"model": model, "tokens": ids});
    let answer: Text = client.fetch(client.post("/detokenize").json(&body)).await?;
    Ok(answer.content)
}

/// No endpoint lists added tokens. So this spells out the whole vocabulary, and takes the tokens
/// that are shaped like a tag and that encode back to their own id.
async fn added_tokens(
    client: &Client,
    model: &str,
    size: u32,
) -> Result<Vec<(u32, String)>, Error> {
    const SEPARATOR: &str = "\u{1f}#\u{1f}";
    let separator = tokenize(client, model, vec![SEPARATOR.into()]).await?;
    // Some tokenizers put a space before it.
    let separator_text = detokenize(client, model, separator.clone()).await?;
    let separated = (0..size).flat_map(|id| [id].into_iter().chain(separator.iter().copied()));
    let spelt = detokenize(client, model, separated.collect()).await?;
    let texts: Vec<&str> = spelt.split_terminator(&separator_text).collect();
    if texts.len() != size as usize {
        return Err(failure::unreadable("/detokenize did not spell every token"));
    }

    let tags: Vec<_> = (0..size)
        .zip(texts)
        .filter(|(_, text)| is_tag(text))
        .collect();
    let pieces = tags.iter().map(|(_, text)| text.to_string()).collect();
    let encoded: HashSet<u32> = tokenize(client, model, pieces).await?.into_iter().collect();
    let added = tags.into_iter().filter(|(id, _)| encoded.contains(id));
    Ok(added.map(|(id, text)| (id, text.to_owned())).collect())
}

/// Ordinary tokens are words or runs of punctuation; next to none has a word between two signs.
fn is_tag(text: &str) -> bool {
    let is_sign = |c: char| !c.is_alphanumeric() && !c.is_whitespace() && !"_\u{fffd}".contains(c);
    let has_name = text.contains(|c: char| c.is_ascii_alphabetic())
        || text.starts_with('<') && text.ends_with('>') && text.len() > 4;
    text.starts_with(is_sign) && text.ends_with(is_sign) && has_name
}

/// The added tokens that llama-server is to spell out.
#[derive(Clone, Default)]
pub struct PreservedTokens(Arc<HashMap<u32, String>>);

impl PreservedTokens {
    /// Leaves out spare slots, of which a vocabulary may have thousands: llama-server searches
    /// each preserved token for every added token, at each request.
    pub fn new(added_tokens: &[(u32, String)]) -> Self {
        let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        let mut counts = HashMap::new();
        for (_, text) in added_tokens {
            *counts.entry(shape(text)).or_insert(0) += 1;
        }
        let tokens = added_tokens.iter().cloned();
        let kept = tokens.filter(|(_, text)| counts[&shape(text)] <= MAX_NUMBERED_MARKERS);
        Self(Arc::new(kept.collect()))
    }

    pub fn texts(&self) -> Vec<&str> {
        self.0.values().map(String::as_str).collect()
    }

    pub fn text(&self, id: u32) -> Option<&str> {
        self.0.get(&id).map(String::as_str)
    }
}
