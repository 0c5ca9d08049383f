//! A job in the terms of each kind of upstream.

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolsift_api::Error;
use toolsift_chat::{Job, Prompt};

use crate::{Kind, Upstream};

/// The limit where neither the client nor the context sets one. Without any, servers stop at 16.
const DEFAULT_MAX_TOKENS: u32 = 4096;

/// SGLang keeps some of the context for speculative decoding, and refuses a limit that needs it.
const SGLANG_RESERVED_TOKENS: usize = 64;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    prompt: WirePrompt<'a>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f32>,
    #[serde(flatten)]
    engine_fields: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum WirePrompt<'a> {
    Ids(&'a [u32]),
    Text(&'a str),
}

impl<'a> Body<'a> {
    pub fn new(upstream: &'a Upstream, job: &'a Job) -> Result<Self, Error> {
        let mut engine_fields = match upstream.kind {
            Kind::Vllm => vllm(job),
            Kind::Sglang => sglang(upstream, job),
            Kind::LlamaServer => llama_server(upstream, job),
            Kind::OpenAi => openai(job),
        };
        engine_fields.retain(|_, value| !value.is_null());
        let top_k = job.sampling.top_k.map(|top_k| ("top_k", top_k.into()));
        let extra = job.sampling.extra.iter();
        for (name, value) in extra
            .map(|(name, value)| (name.as_str(), value.clone()))
            .chain(top_k)
        {
            engine_fields.extend(sampling_parameter(upstream.kind, name, value)?);
        }
        Ok(Self {
            model: &upstream.model.id,
            prompt: match &job.prompt {
                Prompt::Ids(ids) => WirePrompt::Ids(ids),
                Prompt::Text(text) => WirePrompt::Text(text),
            },
            stream: true,
            temperature: job.sampling.temperature,
            top_p: job.sampling.top_p,
            engine_fields,
        })
    }
}

/// A parameter as `kind` takes it. One that it would silently ignore is refused.
fn sampling_parameter(
    kind: Kind,
    name: &str,
    value: Value,
) -> Result<Option<(String, Value)>, Error> {
    let (name, value) = match (kind, name) {
        (Kind::OpenAi, "top_k") if value == 0 => return Ok(None),
        (Kind::OpenAi, "frequency_penalty" | "presence_penalty" | "logit_bias") => (name, value),
        (Kind::OpenAi, _) | (Kind::LlamaServer, "min_tokens") => {
            return Err(Error::unsupported(name));
        }
        (Kind::LlamaServer, "repetition_penalty") => ("repeat_penalty", value),
        (Kind::Vllm | Kind::Sglang, "top_k") if value == 0 => (name, json!(-1)),
        _ => (name, value),
    };
    Ok(Some((name.to_owned(), value)))
}

fn openai(job: &Job) -> Map<String, Value> {
    members([
        (
            "max_tokens",
            json!(job.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)),
        ),
        ("seed", json!(job.sampling.seed.map(u64::cast_signed))),
        ("stream_options", json!({"include_usage": true})),
    ])
}

fn openai_with_ids(job: &Job) -> Map<String, Value> {
    let mut body = openai(job);
    body.insert("return_token_ids".into(), json!(true));
    body.insert("skip_special_tokens".into(), json!(false));
    body
}

fn vllm(job: &Job) -> Map<String, Value> {
    let mut body = openai_with_ids(job);
    if let Some(grammar) = grammar(job) {
        body.insert("structured_outputs".into(), json!({"grammar": grammar}));
    }
    body
}

fn sglang(upstream: &Upstream, job: &Job) -> Map<String, Value> {
    let mut body = openai_with_ids(job);
    body.insert("ebnf".into(), json!(grammar(job)));
    if let (Prompt::Ids(prompt), Some(context), Some(limit)) =
        (&job.prompt, upstream.model.max_model_len, job.max_tokens)
    {
        let room = context.saturating_sub(prompt.len() + SGLANG_RESERVED_TOKENS);
        body["max_tokens"] = json!(room.max(1).min(limit as usize));
    }
    body
}

fn llama_server(upstream: &Upstream, job: &Job) -> Map<String, Value> {
    // Its seeds have 32 bits, and the last of them asks for a random one.
    let seed = job.sampling.seed.map(|seed| seed % u64::from(u32::MAX));
    members([
        ("n_predict", json!(job.max_tokens)),
        ("seed", json!(seed)),
        ("grammar", json!(grammar(job))),
        ("cache_prompt", json!(true)),
        ("return_tokens", json!(true)),
        ("preserved_tokens", json!(upstream.preserved_tokens.texts())),
    ])
}

/// The constraint in GBNF, which all three engines read.
fn grammar(job: &Job) -> Option<String> {
    job.constraint.as_ref().map(|constraint| constraint.gbnf())
}

fn members<const N: usize>(members: [(&str, Value); N]) -> Map<String, Value> {
    members
        .map(|(name, value)| (name.to_owned(), value))
        .into_iter()
        .collect()
}
