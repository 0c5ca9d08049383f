//! Which sampling parameters each kind of upstream has, and under what names.

use serde_json::{Map, Value, json};
use toolsift_api::{Error, Sampling};

use crate::Kind;

const OPENAI: &str = "frequency_penalty logit_bias presence_penalty";
const VLLM: &str = "allowed_token_ids bad_words cache_salt ignore_eos min_p min_tokens repetition_penalty \
    return_token_ids stop_token_ids structured_outputs top_k truncate_prompt_tokens";
const SGLANG: &str = "cache_salt ebnf ignore_eos json_schema lora_path min_p min_tokens regex \
    repetition_penalty return_token_ids stop_regex stop_token_ids top_k";
const LLAMA_SERVER: &str = "dry_multiplier dynatemp_range grammar ignore_eos json_schema lora min_p \
    mirostat repeat_penalty repetition_penalty samplers top_k typical_p xtc_probability";

/// Members with which a client would replace the prompt, or change the form of what is read here.
const RESERVED: [&str; 9] = [
    "input_ids",
    "n_cmpl",
    "n_probs",
    "post_sampling_probs",
    "prompt",
    "prompt_embeds",
    "response_fields",
    "return_progress",
    "suffix",
];

/// The members for `sampling`, but for its temperature, `top_p`, seed and log probabilities. A
/// parameter that `kind` would ignore in silence is refused.
pub fn members(kind: Kind, sampling: &Sampling) -> Result<Map<String, Value>, Error> {
    let own = match kind {
        Kind::Vllm => VLLM,
        Kind::Sglang => SGLANG,
        Kind::LlamaServer => LLAMA_SERVER,
        Kind::OpenAi => "",
    };
    let is_known = |name: &str| {
        own.split(' ')
            .chain(OPENAI.split(' '))
            .any(|known| known == name)
    };
    let mut members = sampling.extra.clone();
    match (sampling.top_k, kind) {
        (None, _) | (Some(0), Kind::OpenAi) => {}
        (Some(0), Kind::Vllm | Kind::Sglang) => _ = members.insert("top_k".into(), json!(-1)),
        (Some(top_k), _) => _ = members.insert("top_k".into(), top_k.into()),
    }
    if !sampling.stop_token_ids.is_empty() {
        members.insert("stop_token_ids".into(), json!(sampling.stop_token_ids));
    }
    if sampling.return_token_ids {
        members.insert("return_token_ids".into(), true.into());
    }
    if let Some(name) = members.keys().find(|name| !is_known(name)) {
        return Err(Error::invalid(
            name,
            format!("`{name}` is not supported by this upstream ({kind})."),
        ));
    }
    let neutral = sampling.neutral.iter().filter(|(name, _)| is_known(name));
    members.extend(neutral.map(|(name, value)| (name.clone(), value.clone())));

    // The engines ignore names that they do not know, and OpenAI refuses them.
    if kind != Kind::OpenAi {
        let passed = sampling
            .unknown
            .iter()
            .filter(|(name, _)| !RESERVED.contains(&name.as_str()));
        members.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
    }
    if kind == Kind::LlamaServer
        && let Some(penalty) = members.remove("repetition_penalty")
    {
        members.insert("repeat_penalty".into(), penalty);
    }
    Ok(members)
}
