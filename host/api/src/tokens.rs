//! What a client may ask to be told of single tokens.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

/// Token ids and log probabilities. Each member is absent unless the request asked for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tokens {
    /// The ids of the prompt.
    pub prompt_ids: Option<Vec<u32>>,
    /// The ids that were generated, markup included.
    pub ids: Option<Vec<u32>>,
    /// Their log probabilities.
    pub logprobs: Option<Vec<TokenLogprobs>>,
}

impl Tokens {
    /// Adds the tokens that follow these.
    pub fn extend(&mut self, more: &Self) {
        fn extend<T: Clone>(all: &mut Option<Vec<T>>, more: &Option<Vec<T>>) {
            if let Some(more) = more {
                all.get_or_insert_default().extend_from_slice(more);
            }
        }
        extend(&mut self.prompt_ids, &more.prompt_ids);
        extend(&mut self.ids, &more.ids);
        extend(&mut self.logprobs, &more.logprobs);
    }
}

/// A generated token, and the likeliest ones at its place.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TokenLogprobs {
    /// The token that was chosen.
    #[serde(flatten)]
    pub chosen: Logprob,
    /// The likeliest first.
    pub top_logprobs: Vec<Logprob>,
}

/// A token and its log probability.
#[derive(Clone, Debug, PartialEq)]
pub struct Logprob {
    /// Its text, which may start or end inside a character.
    pub bytes: Vec<u8>,
    /// The natural logarithm of its probability.
    pub logprob: f32,
}

impl Logprob {
    /// What OpenAI writes for a token that is next to impossible, since JSON has no infinity.
    const LOWEST: f32 = -9999.0;
}

impl Serialize for Logprob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_map(None)?;
        members.serialize_entry("token", &String::from_utf8_lossy(&self.bytes))?;
        members.serialize_entry("logprob", &self.logprob.max(Self::LOWEST))?;
        members.serialize_entry("bytes", &self.bytes)?;
        members.end()
    }
}
