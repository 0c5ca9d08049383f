//! Times the engine on the CPU at int8 and prints one line of JSON. `tests/engine/bench.py` runs it.
//!
//! Usage: `engine_bench MODEL THREADS first-token|speed|scaling|beside-prompt|full-cache`

#[path = "shared/latency.rs"]
mod latency;

use std::{env, num::NonZeroUsize, time::Instant};

use anyhow::{Result, bail};
use futures::executor::block_on;
use serde_json::{Value, json};
use toolsift_engine::{Device, Engine, Job, Options};
use toolsift_hub::ModelFiles;

/// As llama-bench's defaults.
const PREFILL_TOKENS: usize = 512;
const DECODE_TOKENS: usize = 128;
const SCALING_TOKENS: usize = 32;
const LONG_TOKENS: usize = 8000;

struct Bench {
    engine: Engine,
    random: fastrand::Rng,
}

impl Bench {
    /// Seconds for jobs with random prompts, which therefore find nothing in the cache.
    fn time(&mut self, jobs: usize, prompt_tokens: usize, max_tokens: usize) -> Result<f64> {
        let handle = self.engine.handle();
        let vocabulary = 0..handle.info().vocab_size as u32;
        let mut generations = Vec::new();
        for _ in 0..jobs {
            let prompt = (0..prompt_tokens)
                .map(|_| self.random.u32(vocabulary.clone()))
                .collect();
            generations.push(handle.submit(Job {
                max_tokens,
                ..Job::new(prompt)
            })?);
        }
        let start = Instant::now();
        while block_on(self.engine.step()) {}
        Ok(start.elapsed().as_secs_f64())
    }

    fn speed(&mut self) -> Result<Value> {
        self.time(1, PREFILL_TOKENS / 8, 2)?;
        Ok(json!({
            "prefill": PREFILL_TOKENS as f64 / self.time(1, PREFILL_TOKENS, 1)?,
            "decode": DECODE_TOKENS as f64 / self.time(1, 1, DECODE_TOKENS)?,
        }))
    }

    /// Milliseconds for a decoding pass, by its number of rows.
    fn scaling(&mut self) -> Result<Value> {
        let mut passes = json!({});
        for rows in [1, 2, 4, 8, 16] {
            passes[rows.to_string()] =
                json!(1e3 * self.time(rows, 1, SCALING_TOKENS)? / SCALING_TOKENS as f64);
        }
        Ok(passes)
    }

    fn latency(&mut self) -> Result<Value> {
        let latency = latency::measure(&mut self.engine, LONG_TOKENS, &mut self.random)?;
        Ok(json!({
            "alone": latency.alone,
            "median_ratio": latency.median_ratio,
            "worst_ratio": latency.worst_ratio,
        }))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn load(model: &str, options: Options) -> Result<Engine> {
    let files = ModelFiles::locate(model)?;
    Ok(Engine::load(
        &files.file("config.json").await?,
        &files.weights().await?,
        options,
    )?)
}

fn main() -> Result<()> {
    let [_, model, threads, mode] = &env::args().collect::<Vec<_>>()[..] else {
        bail!(
            "usage: engine_bench MODEL THREADS first-token|speed|scaling|beside-prompt|full-cache"
        );
    };
    let options = Options {
        device: Device::Cpu,
        threads: Some(threads.parse()?),
        context_length: NonZeroUsize::new(LONG_TOKENS + 1).filter(|_| mode == "full-cache"),
        ..Options::default()
    };
    let mut bench = Bench {
        engine: load(model, options)?,
        random: fastrand::Rng::with_seed(0),
    };
    let figures = match mode.as_str() {
        "first-token" => json!({"seconds": bench.time(1, 1, 1)?}),
        "speed" => bench.speed()?,
        "scaling" => bench.scaling()?,
        "beside-prompt" | "full-cache" => bench.latency()?,
        _ => bail!("unknown mode `{mode}`"),
    };
    println!("{figures}");
    Ok(())
}
