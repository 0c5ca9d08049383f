//! Log probabilities, in the forms that upstreams give them.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use toolsift_api::{Logprob, TokenLogprobs};
use toolsift_stream::Vocabulary;

/// The `logprobs` of a choice: `content` in a chat completion, and the other members in a plain one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChoiceLogprobs {
    pub content: Option<Vec<Entry>>,
    tokens: Vec<String>,
    token_logprobs: Vec<Option<f32>>,
    top_logprobs: Option<Vec<Option<Map<String, Value>>>>,
}

/// A token as chat completions and llama-server describe it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    token: String,
    logprob: Option<f32>,
    bytes: Option<Vec<u8>>,
    top_logprobs: Vec<Entry>,
}

/// A token as SGLang's `/generate` describes it: its log probability, its id and its text.
#[derive(Deserialize)]
pub struct Triple(Option<f32>, u32, IgnoredAny);

/// What vLLM writes before an id in place of a token's text.
const ID_PREFIX: &str = "token_id:";

impl ChoiceLogprobs {
    pub fn into_entries(self) -> Vec<Entry> {
        let entry = |token, logprob| Entry {
            token,
            logprob,
            ..Entry::default()
        };
        let mut alternatives = self.top_logprobs.into_iter().flatten();
        let chosen = self.tokens.into_iter().zip(self.token_logprobs);
        let plain = chosen.map(|(token, logprob)| {
            let top = alternatives.next().flatten().into_iter().flatten();
            let top = top
                .map(|(token, logprob)| entry(token, logprob.as_f64().map(|number| number as f32)));
            Entry {
                top_logprobs: top.collect(),
                ..entry(token, logprob)
            }
        });
        self.content.unwrap_or_else(|| plain.collect())
    }
}

impl Entry {
    pub fn from_triples(chosen: &Triple, top: &[Triple]) -> Self {
        Self {
            token: format!("{ID_PREFIX}{}", chosen.1),
            logprob: chosen.0,
            bytes: None,
            top_logprobs: top
                .iter()
                .map(|other| Self::from_triples(other, &[]))
                .collect(),
        }
    }

    /// The token with its `count` likeliest alternatives. Engines add the chosen one to those.
    pub fn read(mut self, count: u32, vocabulary: &Vocabulary) -> TokenLogprobs {
        let top = std::mem::take(&mut self.top_logprobs).into_iter();
        let mut top_logprobs: Vec<_> = top.map(|entry| entry.into_logprob(vocabulary)).collect();
        top_logprobs.sort_by(|a, b| b.logprob.total_cmp(&a.logprob));
        top_logprobs.truncate(count as usize);
        TokenLogprobs {
            chosen: self.into_logprob(vocabulary),
            top_logprobs,
        }
    }

    fn into_logprob(self, vocabulary: &Vocabulary) -> Logprob {
        let id = self
            .token
            .strip_prefix(ID_PREFIX)
            .and_then(|id| id.parse().ok());
        let bytes = id.and_then(|id| vocabulary.bytes(id)).map(Vec::from);
        Logprob {
            bytes: bytes.or(self.bytes).unwrap_or(self.token.into()),
            logprob: self.logprob.unwrap_or(f32::NEG_INFINITY),
        }
    }
}
