//! A long prompt does not hold up a short request, and short ones do not starve a long one.

use std::num::NonZeroUsize;

use futures::{FutureExt, StreamExt, executor::block_on};
use serde_json::json;
use toolsift_engine::{Engine, Event, Generation, Job, Options};

use crate::support::{cpu, drain, job, read, run, seeded_with};

/// On two cores, a decoding pass takes as long as this many rows of a prompt.
const PASS_ROWS: usize = 8;
const LONG_TOKENS: usize = 2000;
const SHORT_TOKENS: usize = 20;
const SHORT_PASSES: usize = 16;

/// With a wide MLP, attention is a small part of each row's work.
fn engine(mlp_size: usize, context_length: usize) -> Engine {
    let options = Options {
        threads: NonZeroUsize::new(2),
        ..cpu()
    };
    let sizes = json!({"intermediate_size": mlp_size, "max_position_embeddings": context_length});
    seeded_with(sizes, options)
}

fn long_job(first_token: u32) -> Job {
    let rest = (1..LONG_TOKENS as u32).map(|position| position * 7 % 61);
    job(&Vec::from_iter([first_token].into_iter().chain(rest)), 4)
}

fn short_job(token: u32) -> Job {
    job(&[token; SHORT_TOKENS], SHORT_PASSES)
}

fn submit(engine: &Engine, job: Job) -> Generation {
    engine.handle().submit(job).unwrap()
}

fn step(engine: &mut Engine, passes: usize) {
    for _ in 0..passes {
        assert!(block_on(engine.step()));
    }
}

fn has_finished(generation: &mut Generation) -> bool {
    let mut ready = std::iter::from_fn(|| generation.next().now_or_never().flatten());
    ready.any(|event| matches!(event.unwrap(), Event::Finished(_)))
}

/// Submits a job, and returns the passes until it has finished.
fn passes_for(engine: &mut Engine, job: Job) -> usize {
    let mut generation = submit(engine, job);
    let mut passes = 0;
    while !has_finished(&mut generation) {
        step(engine, 1);
        passes += 1;
    }
    passes
}

/// Cancels the first long job, and returns how much of its prompt it leaves in the cache.
fn rows_read(engine: &mut Engine, long: Generation) -> usize {
    drop(long);
    run(engine, long_job(0)).usage.cached_tokens
}

/// The rows of a long prompt that an engine reads in this many passes, with nothing else to do.
fn rows_read_alone(mut engine: Engine, passes: usize) -> usize {
    let long = submit(&engine, long_job(0));
    step(&mut engine, passes);
    rows_read(&mut engine, long)
}

#[test]
fn a_short_request_beside_a_long_prompt_waits_for_at_most_three_times_its_own_work() {
    let before = rows_read_alone(engine(4096, 4096), 3);
    let mut engine = engine(4096, 4096);
    let long = submit(&engine, long_job(0));
    // The short job arrives just after the fourth pass has begun.
    step(&mut engine, 4);
    assert_eq!(passes_for(&mut engine, short_job(1)), SHORT_PASSES);

    let long_work = rows_read(&mut engine, long) - before;
    let own_work = SHORT_TOKENS + SHORT_PASSES * PASS_ROWS;
    assert!(
        (own_work..=2 * own_work).contains(&long_work),
        "{long_work} rows beside {own_work}"
    );
}

#[test]
fn chunks_shrink_as_attention_grows() {
    let [first, late, later] = [1, 30, 31].map(|passes| rows_read_alone(engine(64, 4096), passes));
    assert_eq!((first, later - late), (96, 12));
}

#[test]
fn a_short_request_pauses_a_job_that_fills_the_cache_and_that_job_resumes() {
    let expected = run(&mut engine(4096, 2016), long_job(0));
    let passes_alone = passes_for(&mut engine(4096, 2016), long_job(0));

    // The long job is paused early in its prompt, late in it, and while it decodes.
    for passes_before in [1, passes_alone - 6, passes_alone - 2] {
        let mut engine = engine(4096, 2016);
        let long = submit(&engine, long_job(0));
        step(&mut engine, passes_before);
        assert_eq!(passes_for(&mut engine, short_job(1)), SHORT_PASSES);

        // It computes again only the pages that the short one took.
        assert!(passes_before + drain(&mut engine) <= passes_alone + 2);
        let output = read(long);
        assert_eq!(
            (output.tokens, output.usage),
            (expected.tokens.clone(), expected.usage)
        );
    }
}

#[test]
fn a_short_request_overtakes_a_job_that_waits_for_room() {
    let mut engine = engine(4096, 3000);
    let long_ones = [0, 1].map(|token| submit(&engine, long_job(token)));
    step(&mut engine, 1);
    assert_eq!(passes_for(&mut engine, short_job(2)), SHORT_PASSES);
    drain(&mut engine);
    assert_eq!(long_ones.map(|long| read(long).tokens.len()), [4, 4]);
}

#[test]
fn endless_short_requests_do_not_starve_a_long_one() {
    // The first cache has room beside the long job, and the second has none.
    for (context_length, most_passes) in [(4096, LONG_TOKENS), (2016, 2 * LONG_TOKENS)] {
        let mut engine = engine(512, context_length);
        let mut long = submit(&engine, long_job(0));
        let mut short_ones = Vec::new();
        for pass in 0.. {
            assert!(pass < most_passes);
            if has_finished(&mut long) {
                break;
            }
            if pass % 8 == 0 {
                short_ones.push(submit(&engine, short_job(1 + pass as u32 % 60)));
            }
            step(&mut engine, 1);
        }
    }
}
