//! Text to token ids.

use std::sync::Arc;

use serde_json::{Value, json};
use tokenizers::{EncodeOptions, Tokenizer};
use toolsift_api::Error;

use crate::control::is_control;
use crate::guard::GUARD;

/// The model's tokenizer, changed only to take guards out of the text between added tokens.
#[derive(Clone)]
pub struct Encoder {
    tokenizer: Tokenizer,
    /// The added tokens that `tokenizer.json` calls special, in order.
    special_ids: Arc<[u32]>,
}

impl Encoder {
    pub(crate) fn new(tokenizer_json: &str) -> Result<Self, Error> {
        let mut special_ids = Vec::new();
        let mut load = || -> tokenizers::Result<Tokenizer> {
            let mut config: serde_json::Map<String, Value> = serde_json::from_str(tokenizer_json)?;
            let added_tokens = config.get_mut("added_tokens").and_then(Value::as_array_mut);
            for token in added_tokens.into_iter().flatten() {
                let id = token["id"].as_u64().and_then(|id| u32::try_from(id).ok());
                special_ids.extend(id.filter(|_| token["special"] == true));
                // A normalized token is matched after the normalizer, which takes the guards out.
                if token["content"].as_str().is_some_and(is_control) {
                    token["normalized"] = false.into();
                }
            }
            let mut steps =
                vec![json!({"type": "Replace", "pattern": {"String": GUARD}, "content": ""})];
            steps.extend(config.remove("normalizer").filter(|own| !own.is_null()));
            config.insert(
                "normalizer".into(),
                json!({"type": "Sequence", "normalizers": steps}),
            );
            let text = Value::Object(config).to_string();
            tokenizers::from_str(&text)
        };
        let tokenizer = load().map_err(|error| Error::Model(format!("tokenizer.json: {error}")))?;
        special_ids.sort_unstable();
        let encoder = Self {
            tokenizer,
            special_ids: special_ids.into(),
        };
        // A pre-tokenizer's pattern is first looked at here.
        encoder.encode("Hello, world.")?;
        Ok(encoder)
    }

    pub(crate) fn is_special(&self, id: u32) -> bool {
        self.special_ids.binary_search(&id).is_ok()
    }

    /// The first token that the tokenizer adds to a text, if left to its own settings.
    pub(crate) fn start_token(&self) -> Option<u32> {
        let encodings = self
            .tokenizer
            .encode("", &EncodeOptions::default().without_padding())
            .wait()
            .ok()?;
        encodings.first()?.ids().first().copied()
    }

    /// Encodes `text` with no token added: the chat template writes those.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, Error> {
        let options = EncodeOptions::no_specials()
            .without_padding()
            .without_truncation();
        let mut tokens = Vec::new();
        let result = self.tokenizer.encode_into(text, &options, &mut tokens);
        result.map_err(|error| Error::Model(format!("the tokenizer failed: {error}")))?;
        Ok(tokens.into_iter().map(u32::from).collect())
    }
}
