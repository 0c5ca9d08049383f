//! Drives an engine with random prompts, which therefore find nothing in its cache.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, executor::block_on};
use toolsift_engine::{Device, Engine, Generation, Guide, Job, Loader, Options, Sampling};

use crate::latency::{self, Latency};

/// Tokens in each kind of run, and the rounds of which the median counts.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub prompt: usize,
    pub long_prompt: usize,
    pub decoded: usize,
    pub rounds: usize,
}

impl Sizes {
    pub const FULL: Self = Self {
        prompt: 512,
        long_prompt: 8192,
        decoded: 128,
        rounds: 3,
    };
    pub const QUICK: Self = Self {
        prompt: 64,
        long_prompt: 256,
        decoded: 4,
        rounds: 1,
    };
}

/// Tokens a second, and what each token costs.
#[derive(Clone, Copy)]
pub struct Decoding {
    pub speed: f64,
    pub dispatches: f64,
    pub read_bytes: f64,
    pub weight_bytes: f64,
}

pub struct Bench {
    pub engine: Engine,
    sizes: Sizes,
    random: fastrand::Rng,
}

impl Bench {
    pub fn load(config: &str, device: Device, sizes: Sizes) -> Result<Self> {
        let options = Options {
            device,
            ..Options::default()
        };
        let mut loader = block_on(Loader::new(config, options))?;
        loader.fill_seeded(0);
        Ok(Self {
            engine: loader.finish()?,
            sizes,
            random: fastrand::Rng::with_seed(0),
        })
    }

    pub fn device(&self) -> String {
        self.engine.handle().info().device.clone()
    }

    fn prompt(&mut self, tokens: usize) -> Vec<u32> {
        let vocab_size = self.engine.handle().info().vocab_size as u32;
        (0..tokens).map(|_| self.random.u32(..vocab_size)).collect()
    }

    /// Runs the engine until it is idle, and reports any job's error.
    fn finish(&mut self, generations: Vec<Generation>) -> Result<()> {
        while block_on(self.engine.step()) {}
        for generation in generations {
            block_on(generation.try_collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// The largest relative error in the logits, over a long pass and the short ones that extend it.
    pub fn error_against(&mut self, reference: &mut Self) -> Result<f64> {
        let prompt = self.prompt(82);
        let mut largest: f64 = 0.0;
        for length in [70, 71, 74, 82] {
            let [actual, expected] =
                [&mut *self, reference].map(|bench| bench.logits(&prompt[..length]));
            let (actual, expected) = (actual?, expected?);
            let errors = actual
                .iter()
                .zip(&expected)
                .map(|(actual, expected)| actual - expected);
            let error = magnitude(errors) / magnitude(expected.iter().copied());
            largest = std::cmp::max_by(largest, error.abs(), f64::total_cmp);
        }
        Ok(largest)
    }

    fn logits(&mut self, prompt: &[u32]) -> Result<Vec<f32>> {
        let logits = Arc::default();
        let generation = self.engine.handle().submit(Job {
            max_tokens: 1,
            guide: Some(Box::new(Observer(Arc::clone(&logits)))),
            ..Job::new(prompt.to_vec())
        })?;
        self.finish(vec![generation])?;
        Ok(logits.lock().expect("the engine has not panicked").clone())
    }

    /// Prompt tokens a second, up to the first generated token.
    pub fn prefill(&mut self, tokens: usize) -> Result<f64> {
        self.median(
            |bench| {
                let job = Job {
                    max_tokens: 1,
                    ..Job::new(bench.prompt(tokens))
                };
                let start = Instant::now();
                bench.finish(vec![bench.engine.handle().submit(job)?])?;
                Ok(tokens as f64 / start.elapsed().as_secs_f64())
            },
            |speed| *speed,
        )
    }

    pub fn latency(&mut self) -> Result<Latency> {
        self.median(
            |bench| {
                latency::measure(
                    &mut bench.engine,
                    bench.sizes.long_prompt,
                    &mut bench.random,
                )
            },
            |latency| latency.worst_ratio,
        )
    }

    /// Times passes in which all the jobs decode.
    pub fn decode(&mut self, jobs: usize, context: usize, sampling: Sampling) -> Result<Decoding> {
        self.median(
            |bench| bench.decode_once(jobs, context, sampling),
            |run| run.speed,
        )
    }

    fn decode_once(&mut self, jobs: usize, context: usize, sampling: Sampling) -> Result<Decoding> {
        let handle = self.engine.handle();
        let mut generations = Vec::new();
        for _ in 0..jobs {
            generations.push(handle.submit(Job {
                sampling,
                ..Job::new(self.prompt(context))
            })?);
        }
        for generation in &mut generations {
            while generation
                .next()
                .now_or_never()
                .flatten()
                .transpose()?
                .is_none()
            {
                block_on(self.engine.step());
            }
        }
        // This pass may be the first of its size.
        block_on(self.engine.step());

        let before = handle.gpu_counters();
        let start = Instant::now();
        for _ in 0..self.sizes.decoded {
            block_on(self.engine.step());
        }
        let seconds = start.elapsed().as_secs_f64();
        let after = handle.gpu_counters();
        for mut generation in generations {
            while generation
                .next()
                .now_or_never()
                .flatten()
                .transpose()?
                .is_some()
            {}
            ensure!(
                generation.usage().completion_tokens > self.sizes.decoded,
                "a job fell behind"
            );
        }
        self.finish(Vec::new())?;
        let tokens = (jobs * self.sizes.decoded) as f64;
        Ok(Decoding {
            speed: tokens / seconds,
            dispatches: (after.dispatches - before.dispatches) as f64 / tokens,
            read_bytes: (after.read_bytes - before.read_bytes) as f64 / tokens,
            weight_bytes: (after.weight_bytes - before.weight_bytes) as f64 / tokens,
        })
    }

    /// The median run, after one that compiles the shaders.
    fn median<T>(
        &mut self,
        run: impl Fn(&mut Self) -> Result<T>,
        speed: impl Fn(&T) -> f64,
    ) -> Result<T> {
        run(self)?;
        let mut runs = (0..self.sizes.rounds)
            .map(|_| run(self))
            .collect::<Result<Vec<T>>>()?;
        runs.sort_by(|left, right| speed(left).total_cmp(&speed(right)));
        Ok(runs.swap_remove(runs.len() / 2))
    }
}

fn magnitude(values: impl Iterator<Item = f32>) -> f64 {
    values
        .map(|value| f64::from(value).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// Keeps the logits that it is shown.
struct Observer(Arc<Mutex<Vec<f32>>>);

impl Guide for Observer {
    fn observe(&mut self, logits: &[f32]) {
        *self.0.lock().expect("the reader has not panicked") = logits.to_vec();
    }

    fn accept(&mut self, _token: u32) -> Result<(), String> {
        Ok(())
    }
}
