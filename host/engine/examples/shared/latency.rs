//! Times a short request on its own, and while a long prompt is being read.

use std::time::Instant;

use anyhow::Result;
use futures::{FutureExt, StreamExt, executor::block_on};
use toolsift_engine::{Engine, Event, Generation, Job};

const SHORT_PROMPT: usize = 32;
const SHORT_OUTPUT: usize = 16;
const ROUNDS_ALONE: usize = 7;

/// The median seconds of a short request alone, and how many times as long it takes otherwise.
pub struct Latency {
    pub alone: f64,
    pub median_ratio: f64,
    pub worst_ratio: f64,
}

/// Sends short requests one after another, for as long as a prompt of `long_tokens` is being read.
pub fn measure(
    engine: &mut Engine,
    long_tokens: usize,
    random: &mut fastrand::Rng,
) -> Result<Latency> {
    let vocab_size = engine.handle().info().vocab_size as u32;
    let mut job = |tokens: usize, max_tokens: usize| Job {
        max_tokens,
        ..Job::new((0..tokens).map(|_| random.u32(..vocab_size)).collect())
    };
    let mut alone = Vec::new();
    for _ in 0..ROUNDS_ALONE {
        alone.push(time(engine, job(SHORT_PROMPT, SHORT_OUTPUT))?);
    }
    let mut beside = Vec::new();
    let mut long = engine.handle().submit(job(long_tokens, 1))?;
    while !has_finished(&mut long)? {
        beside.push(time(engine, job(SHORT_PROMPT, SHORT_OUTPUT))?);
    }
    alone.sort_by(f64::total_cmp);
    beside.sort_by(f64::total_cmp);
    let alone = alone[alone.len() / 2];
    Ok(Latency {
        alone,
        median_ratio: beside[beside.len() / 2] / alone,
        worst_ratio: beside[beside.len() - 1] / alone,
    })
}

/// The job arrives at the worst moment, just after a pass has begun.
fn time(engine: &mut Engine, job: Job) -> Result<f64> {
    let start = Instant::now();
    block_on(engine.step());
    let mut generation = engine.handle().submit(job)?;
    while !has_finished(&mut generation)? {
        block_on(engine.step());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn has_finished(generation: &mut Generation) -> Result<bool> {
    while let Some(Some(event)) = generation.next().now_or_never() {
        if let Event::Finished(_) = event? {
            return Ok(true);
        }
    }
    Ok(false)
}
