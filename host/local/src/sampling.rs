//! A request's sampling parameters in the engine's terms.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolsift_api::{Error, Sampling};
use toolsift_engine as engine;

/// A job for `prompt` that samples as `asked`, and otherwise as the checkpoint has `recommended`.
pub(crate) fn job(
    prompt: Vec<u32>,
    asked: &Sampling,
    recommended: &Sampling,
    seed: fn() -> u64,
) -> Result<engine::Job, Error> {
    // These turn sampling on, also for a model that is greedy by default.
    let narrows = asked.top_p.is_some_and(|p| p < 1.0)
        || asked.top_k.is_some_and(|k| k > 0)
        || asked.extra.contains_key("min_p");
    let mut job = engine::Job::new(prompt);
    job.logprobs = asked.logprobs.map(|count| count as usize);
    job.sampling = engine::Sampling {
        temperature: asked
            .temperature
            .or(recommended.temperature)
            .unwrap_or(if narrows { 1.0 } else { 0.0 }),
        top_p: asked.top_p.or(recommended.top_p).unwrap_or(1.0),
        top_k: asked.top_k.or(recommended.top_k).unwrap_or_default() as usize,
        seed: asked.seed.unwrap_or_else(seed),
        ..Default::default()
    };
    if job.sampling.top_p == 0.0 {
        (job.sampling.top_p, job.sampling.top_k) = (1.0, 1);
    }
    let defaults = recommended
        .extra
        .iter()
        .filter(|(name, _)| !asked.neutral.contains_key(*name));
    for (name, value) in defaults.chain(&asked.extra) {
        match name.as_str() {
            "presence_penalty" => job.sampling.presence_penalty = penalty(name, value)?,
            "frequency_penalty" => job.sampling.frequency_penalty = penalty(name, value)?,
            "repetition_penalty" => job.sampling.repetition_penalty = read(name, value)?,
            "min_p" => job.sampling.min_p = read(name, value)?,
            "logit_bias" => job.logit_bias = read(name, value)?,
            "cache_salt" => job.cache_salt = read(name, value)?,
            _ => {
                return Err(Error::invalid(
                    name,
                    format!("`{name}` is not supported by the local engine"),
                ));
            }
        }
    }
    Ok(job)
}

fn read<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T, Error> {
    T::deserialize(value)
        .map_err(|cause| Error::invalid(name, format!("Invalid `{name}`: {cause}")))
}

fn penalty(name: &str, value: &Value) -> Result<f32, Error> {
    let number = value.as_f64().filter(|number| number.abs() <= 2.0);
    let refusal = || Error::invalid(name, format!("`{name}` must be from -2 to 2"));
    Ok(number.ok_or_else(refusal)? as f32)
}
