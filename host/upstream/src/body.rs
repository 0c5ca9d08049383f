//! A job in the terms of each kind of upstream.

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolsift_api::{Error, Segment};
use toolsift_chat::{Job, MultimodalPrompt, Prompt};

use crate::{Kind, Upstream, messages, parameters};

/// The limit where neither the client nor the context sets one. Without any, servers stop at 16.
const DEFAULT_MAX_TOKENS: u32 = 4096;

/// The members of SGLang's `/generate` that are not among its `sampling_params`.
const SGLANG_TOP_LEVEL: [&str; 6] = [
    "cache_salt",
    "custom_logit_processor",
    "extra_key",
    "lora_path",
    "priority",
    "rid",
];

/// An endpoint that generates.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Completions,
    /// vLLM takes images only in messages.
    VllmChat,
    /// SGLang takes images beside a prompt only here.
    SglangGenerate,
    Llama,
}

impl Route {
    pub fn of(kind: Kind, job: &Job) -> Self {
        match (kind, &job.prompt) {
            (Kind::LlamaServer, _) => Self::Llama,
            (Kind::Vllm, Prompt::Multimodal(_)) => Self::VllmChat,
            (Kind::Sglang, Prompt::Multimodal(_)) => Self::SglangGenerate,
            _ => Self::Completions,
        }
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Completions => "/v1/completions",
            Self::VllmChat => "/v1/chat/completions",
            Self::SglangGenerate => "/generate",
            Self::Llama => "/completion",
        }
    }
}

#[derive(Serialize)]
pub struct Body<'a> {
    /// Borrowed, since ids would take ten times the room as values.
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<&'a [u32]>,
    #[serde(flatten)]
    members: Map<String, Value>,
}

impl<'a> Body<'a> {
    pub fn new(upstream: &Upstream, job: &'a Job) -> Result<Self, Error> {
        let sampling = &job.sampling;
        let mut body = Self {
            prompt: None,
            members: parameters::members(upstream.kind, sampling)?,
        };
        body.set([
            (
                "model",
                json!(job.model.as_ref().unwrap_or(&upstream.model.id)),
            ),
            ("stream", json!(true)),
            ("temperature", json!(sampling.temperature.map(decimal))),
            ("top_p", json!(sampling.top_p.map(decimal))),
        ]);
        match upstream.kind {
            Kind::Vllm => body.for_vllm(job),
            Kind::Sglang => body.for_sglang(upstream, job),
            Kind::LlamaServer => body.for_llama_server(upstream, job),
            Kind::OpenAi => body.for_openai(job),
        }
        match (&job.prompt, Route::of(upstream.kind, job)) {
            (Prompt::Ids(ids), _) => body.prompt = Some(ids),
            (Prompt::Text(text), _) => body.set([("prompt", json!(text))]),
            (Prompt::Multimodal(prompt), Route::VllmChat) => body.for_vllm_chat(job, prompt),
            (Prompt::Multimodal(prompt), Route::SglangGenerate) => {
                body.for_sglang_generate(upstream, job, prompt)
            }
            (Prompt::Multimodal(prompt), _) => body.add_llama_images(upstream, prompt)?,
        }
        Ok(body)
    }

    /// Sets the members that are not null.
    fn set<const N: usize>(&mut self, members: [(&str, Value); N]) {
        let given = members.into_iter().filter(|(_, value)| !value.is_null());
        self.members
            .extend(given.map(|(name, value)| (name.to_owned(), value)));
    }

    fn for_openai(&mut self, job: &Job) {
        self.set([
            (
                "max_tokens",
                json!(job.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)),
            ),
            ("seed", json!(job.sampling.seed.map(u64::cast_signed))),
            ("logprobs", json!(job.sampling.logprobs)),
            ("stream_options", json!({"include_usage": true})),
        ]);
    }

    fn for_openai_with_ids(&mut self, job: &Job) {
        self.for_openai(job);
        self.set([
            ("return_token_ids", json!(true)),
            ("skip_special_tokens", json!(false)),
        ]);
    }

    fn for_vllm(&mut self, job: &Job) {
        self.for_openai_with_ids(job);
        // A plain grammar masks every special token, and a structural tag none.
        let constraint = grammar(job).map(|grammar| match job.needs_special_tokens {
            true => {
                let tag = json!({"type": "structural_tag", "format": {"type": "grammar", "grammar": grammar}});
                json!({"structural_tag": tag.to_string()})
            }
            false => json!({"grammar": grammar}),
        });
        self.set([
            ("structured_outputs", json!(constraint)),
            (
                "return_tokens_as_token_ids",
                json!(job.sampling.logprobs.map(|_| true)),
            ),
        ]);
    }

    fn for_vllm_chat(&mut self, job: &Job, prompt: &MultimodalPrompt) {
        self.members.extend(messages::with_images(prompt));
        if job.max_tokens.is_none() {
            self.members.remove("max_tokens");
        }
        // It would hold the ids back together with the reasoning.
        self.members.remove("include_reasoning");
        self.set([
            ("logprobs", json!(job.sampling.logprobs.is_some())),
            ("top_logprobs", json!(job.sampling.logprobs)),
        ]);
    }

    fn for_sglang(&mut self, upstream: &Upstream, job: &Job) {
        self.for_openai_with_ids(job);
        self.set([
            ("ebnf", json!(grammar(job))),
            ("model", json!(upstream.model.id)),
            ("lora_path", json!(job.model)),
        ]);
        // Only its chat completions read the checkpoint's own sampling.
        let listed = &upstream.checkpoint.sampling;
        let defaults = [
            ("temperature".into(), json!(listed.temperature.map(decimal))),
            ("top_p".into(), json!(listed.top_p.map(decimal))),
            (
                "top_k".into(),
                json!(listed.top_k.filter(|&top_k| top_k > 0)),
            ),
        ];
        for (name, value) in listed.extra.clone().into_iter().chain(defaults) {
            if !value.is_null() {
                self.members.entry(name).or_insert(value);
            }
        }
    }

    fn for_sglang_generate(&mut self, upstream: &Upstream, job: &Job, prompt: &MultimodalPrompt) {
        let mut sampling = std::mem::take(&mut self.members);
        self.members.extend(
            SGLANG_TOP_LEVEL
                .iter()
                .filter_map(|name| sampling.remove_entry(*name)),
        );
        // It refuses any name that it does not know here.
        let others = [
            "logprobs",
            "max_tokens",
            "model",
            "return_token_ids",
            "stream",
            "stream_options",
        ];
        sampling.retain(|name, _| {
            !others.contains(&name.as_str())
                && (name == "skip_special_tokens" || !job.sampling.unknown.contains_key(name))
        });
        for (name, native) in [("seed", "sampling_seed"), ("min_tokens", "min_new_tokens")] {
            if let Some(value) = sampling.remove(name) {
                sampling.insert(native.into(), value);
            }
        }
        sampling.insert("max_new_tokens".into(), json!(job.max_tokens));
        let (text, urls) = with_image_markup(upstream, prompt);
        self.set([
            ("text", json!(text)),
            ("image_data", json!(urls)),
            ("sampling_params", sampling.into()),
            ("stream", json!(true)),
            ("return_logprob", json!(job.sampling.logprobs.is_some())),
            ("top_logprobs_num", json!(job.sampling.logprobs)),
        ]);
    }

    fn for_llama_server(&mut self, upstream: &Upstream, job: &Job) {
        // Its seeds have 32 bits, and the last of them asks for a random one.
        let seed = job.sampling.seed.map(|seed| seed % u64::from(u32::MAX));
        self.set([
            ("n_predict", json!(job.max_tokens)),
            ("seed", json!(seed)),
            ("grammar", json!(grammar(job))),
            (
                "n_probs",
                json!(job.sampling.logprobs.map(|count| count.max(1))),
            ),
            ("return_tokens", json!(true)),
            (
                "preserved_tokens",
                json!(upstream.checkpoint.preserved_tokens.texts()),
            ),
        ]);
        self.members.entry("cache_prompt").or_insert(true.into());
    }

    fn add_llama_images(
        &mut self,
        upstream: &Upstream,
        prompt: &MultimodalPrompt,
    ) -> Result<(), Error> {
        let (text, urls) = with_image_markup(upstream, prompt);
        let data = urls
            .iter()
            .map(|url| Some(url.strip_prefix("data:")?.split_once(";base64,")?.1));
        let data: Vec<&str> = data.collect::<Option<_>>().ok_or_else(|| {
            Error::invalid(
                "messages",
                "llama-server takes an image only as a Base64 `data:` URL",
            )
        })?;
        self.set([(
            "prompt",
            json!({"prompt_string": text, "multimodal_data": data}),
        )]);
        Ok(())
    }
}

/// The prompt with the engine's own markup for each image, and their URLs in order.
fn with_image_markup<'a>(
    upstream: &Upstream,
    prompt: &'a MultimodalPrompt,
) -> (String, Vec<&'a str>) {
    let markup = upstream
        .checkpoint
        .image_markup
        .as_deref()
        .unwrap_or_default();
    let (mut text, mut urls) = (String::new(), Vec::new());
    for segment in prompt.images.split(&prompt.text) {
        match segment {
            Segment::Text(part) => text += part,
            Segment::Image(image) => {
                text += markup;
                urls.push(image.url.as_str());
            }
        }
    }
    (text, urls)
}

/// The constraint in GBNF, which all three engines read.
fn grammar(job: &Job) -> Option<String> {
    job.constraint.as_ref().map(|constraint| constraint.gbnf())
}

/// The number as the client wrote it: 0.7, and not 0.699999988.
fn decimal(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(number.into())
}
