//! A model's template, tokenizer and sampling defaults: everything but its weights.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use toolsift_api::{Error, Sampling};
use toolsift_stream::{Token, Vocabulary};

use crate::control::ControlTokens;
use crate::encoder::Encoder;
use crate::files::{ModelFiles, read, read_json};
use crate::guard::Guard;
use crate::template::{ChatTemplate, RemoteTemplate, Renderer};
use crate::tiktoken;

/// A model's chat template and tokenizer. Cloning it is cheap.
#[derive(Clone)]
pub struct Model {
    template: Arc<ChatTemplate>,
    vocabulary: Arc<Vocabulary>,
    control: Arc<ControlTokens>,
    guard: Arc<Guard>,
    encoder: Option<Encoder>,
    added_tokens: Arc<[(u32, String)]>,
    /// Its `generation_config.json`.
    generation: Arc<Value>,
    has_vision: bool,
}

impl Model {
    /// The files that [`Model::from_files`] reads. Only `tokenizer.json` and a template are needed.
    pub const FILES: [&str; 8] = {
        let [a, b, c, d, e] = ChatTemplate::FILES;
        [
            "tokenizer.json",
            "config.json",
            "generation_config.json",
            a,
            b,
            c,
            d,
            e,
        ]
    };

    /// The files that are read in place of a `tokenizer.json`, if the model has none.
    pub const OTHER_TOKENIZER_FILES: [&str; 2] = tiktoken::FILES;

    /// Reads a Hugging Face checkpoint.
    pub fn from_files(files: &ModelFiles) -> Result<Self, Error> {
        Self::from_files_with(files, None)
    }

    /// The same. If the checkpoint has no template, `renderer` builds its prompts.
    pub fn from_files_with(files: &ModelFiles, renderer: Option<Renderer>) -> Result<Self, Error> {
        let [tokenizer, config, generation, ..] = Self::FILES;
        let (config, generation) = (read_json(files, config)?, read_json(files, generation)?);
        let json = match read(files, tokenizer) {
            Some(json) => Cow::Borrowed(json),
            None => Cow::Owned(tiktoken::tokenizer_json(files)?),
        };
        let vocabulary = Vocabulary::from_tokenizer_json(json.as_bytes())
            .map_err(|error| Error::Model(format!("{tokenizer}: {error}")))?;
        let vocabulary = Arc::new(vocabulary);

        let declared = [&generation["eos_token_id"], &config["eos_token_id"]];
        let ids = declared.into_iter().flat_map(|ids| {
            ids.as_array()
                .map_or(std::slice::from_ref(ids), Vec::as_slice)
        });
        let mut end_ids: Vec<u32> = ids.filter_map(|id| id.as_u64()?.try_into().ok()).collect();
        if let Cow::Owned(_) = json {
            let end = vocabulary
                .added_tokens()
                .find(|(_, text)| *text == tiktoken::TEKKEN_END);
            end_ids.extend(end.map(|(id, _)| id));
        }
        let remote = renderer.map(|renderer| RemoteTemplate {
            renderer,
            vocabulary: vocabulary.clone(),
            end_ids: end_ids.clone(),
        });
        let template = ChatTemplate::from_files_or(files, remote)?;
        Ok(Self {
            encoder: Some(Encoder::new(&json)?),
            generation: generation.into(),
            has_vision: has_vision(&config),
            ..Self::new(template, vocabulary, end_ids)
        })
    }

    /// A model whose tokenizer only its generator has, such as a GGUF file
    /// behind llama-server. Its output must come as text.
    pub fn remote(
        template: &str,
        bos_token: &str,
        eos_token: &str,
        added_tokens: Vec<(u32, String)>,
    ) -> Result<Self, Error> {
        let tokens = added_tokens.into_iter().map(|(id, bytes)| Token {
            id,
            bytes,
            added: true,
        });
        let template = ChatTemplate::new(template, bos_token, eos_token)?;
        Ok(Self::new(
            template,
            Vocabulary::from_tokens(tokens).into(),
            Vec::new(),
        ))
    }

    fn new(template: ChatTemplate, vocabulary: Arc<Vocabulary>, mut end_ids: Vec<u32>) -> Self {
        let added_tokens: Arc<[_]> = vocabulary
            .added_tokens()
            .map(|(id, text)| (id, text.to_owned()))
            .collect();
        let eos = added_tokens
            .iter()
            .find(|(_, text)| Some(text.as_str()) == template.eos_token());
        end_ids.extend(eos.map(|(id, _)| id));
        end_ids.sort_unstable();
        end_ids.dedup();
        let control = ControlTokens::new(&added_tokens, end_ids);
        Self {
            template: Arc::new(template),
            vocabulary,
            guard: Arc::new(Guard::new(&control)),
            control: Arc::new(control),
            encoder: None,
            added_tokens,
            generation: Arc::default(),
            has_vision: false,
        }
    }

    /// `prompt` less the start token that the tokenizer would add in front of it a second time.
    pub fn without_start_token<'a>(&self, prompt: &'a str) -> &'a str {
        let token = self
            .encoder
            .as_ref()
            .and_then(|encoder| self.control.text(encoder.start_token()?));
        token
            .and_then(|token| prompt.strip_prefix(token))
            .unwrap_or(prompt)
    }

    /// Its chat template.
    pub fn template(&self) -> &ChatTemplate {
        &self.template
    }

    /// The bytes of each of its tokens.
    pub fn vocabulary(&self) -> &Arc<Vocabulary> {
        &self.vocabulary
    }

    /// Its added tokens that are markup.
    pub fn control_tokens(&self) -> &Arc<ControlTokens> {
        &self.control
    }

    /// What keeps untrusted text from becoming those tokens.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Its tokenizer. Absent if only the generator has that.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.encoder.as_ref()
    }

    /// The ids and texts of the vocabulary's added tokens.
    pub fn added_tokens(&self) -> &[(u32, String)] {
        &self.added_tokens
    }

    /// Whether its `config.json` describes a part that reads images.
    pub fn has_vision(&self) -> bool {
        self.has_vision
    }

    /// The sampling parameters in its `generation_config.json`, as vLLM and SGLang read them.
    pub fn listed_sampling(&self) -> Sampling {
        let number = |name: &str| self.generation[name].as_f64().map(|number| number as f32);
        let extra = ["min_p", "repetition_penalty"].into_iter();
        Sampling {
            temperature: number("temperature"),
            top_p: number("top_p"),
            top_k: number("top_k").map(|count| count as u32),
            extra: extra
                .filter(|name| number(name).is_some())
                .map(|name| (name.into(), self.generation[name].clone()))
                .collect(),
            ..Sampling::default()
        }
    }

    /// The same as transformers reads them: greedy, unless the checkpoint says `do_sample`.
    pub fn recommended_sampling(&self) -> Sampling {
        let listed = self.listed_sampling();
        match self.generation["do_sample"] == true {
            true => Sampling {
                temperature: listed.temperature.or(Some(1.0)),
                ..listed
            },
            false => Sampling {
                extra: listed.extra,
                ..Sampling::default()
            },
        }
    }
}

/// Each architecture names that part in its own way, and some nest it.
fn has_vision(config: &Value) -> bool {
    let mut members = config.as_object().into_iter().flatten();
    members.any(|(name, value)| {
        let is_named = ["vision", "visual", "img_processor"]
            .iter()
            .any(|word| name.contains(word));
        value.is_object() && (is_named || has_vision(value))
    })
}
