//! The default model's real tokenizer and template, with which the replay upstream poses as it.

use std::fs;

use tokenizers::{EncodeOptions, Tokenizer};
use tokio::sync::OnceCell;
use toolsift::Vocabulary;
use toolsift_hub::ModelFiles;

pub const MODEL: &str = "ibm-granite/granite-4.0-350m";
pub const END_OF_TEXT: &str = "<|end_of_text|>";

pub struct Granite {
    tokenizer: Tokenizer,
    pub vocabulary: Vocabulary,
    pub template: String,
}

impl Granite {
    pub async fn get() -> &'static Self {
        static GRANITE: OnceCell<Granite> = OnceCell::const_new();
        GRANITE.get_or_init(Self::load).await
    }

    async fn load() -> Self {
        let files = ModelFiles::locate(MODEL).unwrap();
        // Gateways that start together would otherwise all download these at once.
        for name in toolsift_template::Model::FILES {
            files.optional_file(name).await.unwrap();
        }
        let read = async |name| fs::read_to_string(files.file(name).await.unwrap()).unwrap();
        let json = read("tokenizer.json").await;
        Self {
            tokenizer: tokenizers::from_str(&json).unwrap(),
            vocabulary: Vocabulary::from_tokenizer_json(json.as_bytes()).unwrap(),
            template: read("chat_template.jinja").await,
        }
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut tokens = Vec::new();
        let options = EncodeOptions::no_specials();
        self.tokenizer
            .encode_into(text, &options, &mut tokens)
            .unwrap();
        tokens.into_iter().map(u32::from).collect()
    }

    pub fn decode(&self, ids: &[u32]) -> String {
        let bytes = ids
            .iter()
            .flat_map(|&id| self.vocabulary.bytes(id).unwrap());
        String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into_owned()
    }
}
