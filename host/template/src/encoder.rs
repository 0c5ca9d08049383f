//! Text to token ids.

use serde_json::{Value, json};
use tokenizers::{EncodeOptions, Tokenizer};
use toolsift_api::Error;

use crate::control::is_control;
use crate::guard::GUARD;

/// The model's tokenizer, changed only to take guards out of the text between added tokens.
#[derive(Clone)]
pub struct Encoder(Tokenizer);

impl Encoder {
    pub(crate) fn new(tokenizer_json: &str) -> Result<Self, Error> {
        let load = || -> tokenizers::Result<Tokenizer> {
            let mut config: serde_json::Map<String, Value> = serde_json::from_str(tokenizer_json)?;
            let added_tokens = config.get_mut("added_tokens").and_then(Value::as_array_mut);
            for token in added_tokens.into_iter().flatten() {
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
        load()
            .map(Self)
            .map_err(|error| Error::Model(format!("tokenizer.json: {error}")))
    }

    /// The first token that the tokenizer adds to a text, if left to its own settings.
    pub(crate) fn start_token(&self) -> Option<u32> {
        let encodings = self
            .0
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
        let result = self.0.encode_into(text, &options, &mut tokens);
        result.map_err(|error| Error::Model(format!("the tokenizer failed: {error}")))?;
        Ok(tokens.into_iter().map(u32::from).collect())
    }
}
