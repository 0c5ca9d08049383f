//! Reads a [`Vocabulary`] from a `tokenizer.json`.
//!
//! Tokenizer libraries decode to text, which loses the parts of a split character, and build the
//! merge tables, which takes most of their loading time. Parsing needs only each token's bytes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Token, Vocabulary};

/// Why a `tokenizer.json`, or a file beside it, could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenizerError {
    /// It is not JSON of the expected shape.
    #[error("not a tokenizer.json: {0}")]
    Malformed(#[from] serde_json::Error),
    /// The text of its tokens depends on their neighbours.
    #[error("the tokenizer's decoder is not supported: only byte-level and SentencePiece ones are")]
    UnsupportedDecoder,
    /// A file that should name the end-of-turn tokens is not a JSON object.
    #[error("not a model's settings: {0}")]
    Settings(serde_json::Error),
}

impl Vocabulary {
    /// Reads a Hugging Face `tokenizer.json`, byte-level or SentencePiece.
    ///
    /// Generated tokens continue a prompt, so a space that starts the first one is kept.
    pub fn from_tokenizer_json(json: &[u8]) -> Result<Self, TokenizerError> {
        let file: File<'_> = serde_json::from_slice(json)?;
        let decode = |token: Cow<'_, str>| match &file.decoder {
            Some(decoder) => decoder.decode(token.as_bytes().to_vec()),
            None => Ok(token.as_bytes().to_vec()),
        };
        let mut tokens = Vec::with_capacity(file.model.vocab.0.len() + file.added_tokens.len());
        for (Text(text), id) in file.model.vocab.0 {
            tokens.push(Token {
                id,
                bytes: decode(text)?,
                added: false,
            });
        }
        for AddedToken { id, content } in file.added_tokens {
            // Gemma adds runs of `▁`, which are spaces. Elsewhere in an added token it is itself.
            let bytes = if content.chars().all(|character| character == '▁') {
                decode(content.into())?
            } else {
                content.into_bytes()
            };
            tokens.push(Token {
                id,
                bytes,
                added: true,
            });
        }
        Ok(Self::from_tokens(tokens))
    }

    /// The files beside a `tokenizer.json` that may name the tokens that end a turn.
    pub const END_OF_TURN_FILES: [&str; 3] = [
        "tokenizer_config.json",
        "generation_config.json",
        "config.json",
    ];

    /// [`with_end_of_turn`](Self::with_end_of_turn), for the added tokens that one of the
    /// [`END_OF_TURN_FILES`](Self::END_OF_TURN_FILES) names as `eos_token` or `eos_token_id`.
    pub fn with_end_of_turn_from_json(self, json: &[u8]) -> Result<Self, TokenizerError> {
        let file: EndOfTurn = serde_json::from_slice(json).map_err(TokenizerError::Settings)?;
        let text = file
            .eos_token
            .as_str()
            .or(file.eos_token["content"].as_str());
        let listed = match &file.eos_token_id {
            Value::Array(ids) => ids.as_slice(),
            id => std::slice::from_ref(id),
        };
        // A `config.json` may carry its architecture's default id, which is ordinary text here.
        let ids: Vec<u32> = self
            .added_tokens()
            .filter(|&(id, token)| text == Some(token) || listed.contains(&id.into()))
            .map(|(id, _)| id)
            .collect();
        Ok(self.with_end_of_turn(ids))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a JSON object")]
struct EndOfTurn {
    /// A text, or an object with its `content`.
    eos_token: Value,
    /// An id, or a list of them.
    eos_token_id: Value,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    decoder: Option<Decoder>,
    #[serde(borrow)]
    model: Model<'a>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    vocab: Vocab<'a>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// BPE's map from token to id, or Unigram's list of tokens and scores.
struct Vocab<'a>(Vec<(Text<'a>, u32)>);

impl<'de: 'a, 'a> Deserialize<'de> for Vocab<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Vocab(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Vocab<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map from tokens to ids, or a list of tokens and scores")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some((text, _score)) = list.next_element::<(Text<'a>, f64)>()? {
            self.0.push((text, self.0.len() as u32));
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Decoder {
    Sequence {
        decoders: Vec<Decoder>,
    },
    ByteLevel,
    ByteFallback,
    Metaspace {
        replacement: String,
    },
    Replace {
        pattern: Pattern,
        content: String,
    },
    Fuse,
    Strip,
    #[serde(other)]
    Unsupported,
}

#[derive(Deserialize)]
struct Pattern {
    /// Absent for a regular expression.
    #[serde(rename = "String")]
    literal: Option<String>,
}

impl Decoder {
    fn decode(&self, token: Vec<u8>) -> Result<Vec<u8>, TokenizerError> {
        let Ok(text) = str::from_utf8(&token) else {
            return Ok(token);
        };
        let decoded = match self {
            Self::Sequence { decoders } => {
                return decoders
                    .iter()
                    .try_fold(token, |token, step| step.decode(token));
            }
            Self::ByteLevel => text.chars().map(byte_level_byte).collect(),
            Self::ByteFallback => fallback_byte(text).map(|byte| vec![byte]),
            Self::Metaspace { replacement } => Some(text.replace(replacement, " ").into()),
            Self::Replace {
                pattern: Pattern {
                    literal: Some(literal),
                },
                content,
            } => Some(text.replace(literal, content).into()),
            // These two act on the joined text, and only on its ends.
            Self::Fuse | Self::Strip => None,
            Self::Replace { .. } | Self::Unsupported => {
                return Err(TokenizerError::UnsupportedDecoder);
            }
        };
        Ok(decoded.unwrap_or(token))
    }
}

/// Byte-level tokenizers write printable Latin-1 bytes as themselves, and the other 68 in order
/// from U+0100.
fn byte_level_byte(character: char) -> Option<u8> {
    let byte = match u32::from(character) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => code,
        code @ 0x100..=0x120 => code - 0x100,
        code @ 0x121..=0x142 => code - 0x121 + 0x7F,
        0x143 => 0xAD,
        _ => return None,
    };
    Some(byte as u8)
}

/// SentencePiece writes a lone byte as `<0x0A>`.
fn fallback_byte(token: &str) -> Option<u8> {
    let digits = token.strip_prefix("<0x")?.strip_suffix('>')?;
    u8::from_str_radix(digits, 16)
        .ok()
        .filter(|_| digits.len() == 2)
}
