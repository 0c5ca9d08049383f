//! Sharing passes and cache pages never changes what a job generates.

use std::{num::NonZeroUsize, thread};

use futures::executor::block_on;
use toolsift_engine::{Error, Finish, Job, Options};

use crate::support::{
    Fixture, Script, all_options, cpu, drain, job, logits, read, run, run_all, sampled, spoil,
};

/// Prompts of different lengths, which share their starts in groups.
fn varied_job(fixture: &Fixture, index: usize, max_tokens: usize) -> Job {
    let mut prompt = fixture.prompt[index % 3..][..10 + index * 37 % 90].to_vec();
    prompt.push(index as u32);
    Job {
        sampling: sampled(index as u64),
        ..job(&prompt, max_tokens)
    }
}

#[test]
fn batched_jobs_get_what_they_get_alone() {
    let fixture = Fixture::new("mistral");
    for options in all_options() {
        let jobs = || (0..6).map(|index| varied_job(&fixture, index, 16));
        let (together, passes) = run_all(&mut fixture.load(options), jobs());
        assert!(passes < 2 * 16, "{passes} passes");
        for (job, output) in jobs().zip(together) {
            assert_eq!(
                run(&mut fixture.load(options), job).tokens,
                output.tokens,
                "{options:?}"
            );
        }
    }
}

#[test]
fn jobs_that_overflow_the_cache_together_all_finish_unchanged() {
    let fixture = Fixture::new("llama");
    let jobs = || (0..40).map(|index| varied_job(&fixture, index, 20 + index * 13 % 100));
    let alone: Vec<_> = jobs()
        .map(|job| run(&mut fixture.load(cpu()), job).tokens)
        .collect();

    let mut engine = fixture.load(Options {
        context_length: NonZeroUsize::new(250),
        ..cpu()
    });
    for _round in 0..2 {
        let drafted = jobs().zip(&alone).map(|(job, tokens)| Job {
            guide: Script::guide(spoil(tokens, 7)),
            ..job
        });
        let (together, _) = run_all(&mut engine, drafted);
        assert_eq!(
            Vec::from_iter(together.into_iter().map(|output| output.tokens)),
            alone
        );
    }
    // No page has leaked: one job can still fill the whole context.
    let output = run(&mut engine, job(&[1], usize::MAX));
    assert_eq!(
        (output.tokens.len(), output.finish.unwrap()),
        (249, Finish::Length)
    );
}

#[test]
fn a_resent_history_is_not_computed_again() {
    let fixture = Fixture::new("qwen3");
    for options in all_options() {
        let mut engine = fixture.load(options);
        let first = run(&mut engine, job(&fixture.prompt[..70], 5));
        assert_eq!(first.usage.cached_tokens, 0);

        // Longer than the cache that a GPU starts with, so that it grows too.
        let history = [
            &fixture.prompt[..70],
            &first.tokens,
            &fixture.prompt.repeat(3),
        ]
        .concat();
        assert_eq!(run(&mut engine, job(&history, 1)).usage.cached_tokens, 74);

        let branch = [&history[..41], &[7, 8, 9]].concat();
        assert_eq!(run(&mut engine, job(&branch, 1)).usage.cached_tokens, 41);
        for prompt in [&history, &branch] {
            let fresh = logits(&mut fixture.load(options), prompt);
            for (reused, fresh) in logits(&mut engine, prompt).iter().zip(fresh) {
                assert!((reused - fresh).abs() < 1e-5, "{options:?}");
            }
        }
    }
}

#[test]
fn jobs_that_arrive_together_compute_their_shared_start_once() {
    let fixture = Fixture::new("llama");
    let jobs = (0..4).map(|last| job(&[&fixture.prompt[..], &[last, 5]].concat(), 3));
    let (outputs, _) = run_all(&mut fixture.load(cpu()), jobs);
    let cached = Vec::from_iter(outputs.iter().map(|output| output.usage.cached_tokens));
    assert_eq!(cached, [0, 150, 150, 150]);
}

#[test]
fn a_long_prompt_does_not_hold_up_a_short_one() {
    let fixture = Fixture::new("qwen3");
    let mut engine = fixture.load(cpu());
    let _long = engine
        .handle()
        .submit(job(&fixture.prompt.repeat(20), 1))
        .unwrap();
    let short = engine.handle().submit(job(&[1, 2, 3], 2)).unwrap();
    for _ in 0..2 {
        block_on(engine.step());
    }
    assert_eq!(read(short).tokens.len(), 2);
    assert!(drain(&mut engine) > 2);
}

#[test]
fn dropping_a_generation_frees_the_engine() {
    let mut engine = Fixture::new("llama").load(cpu());
    let running = engine.handle().submit(job(&[1, 2], 400)).unwrap();
    assert!(block_on(engine.step()));
    let waiting = engine.handle().submit(job(&[3], 400)).unwrap();
    drop((running, waiting));
    assert_eq!(drain(&mut engine), 0);
}

#[test]
fn dropping_the_engine_fails_its_jobs() {
    let engine = Fixture::new("llama").load(cpu());
    let handle = engine.handle();
    let generation = handle.submit(job(&[1], 4)).unwrap();
    drop(engine);
    assert!(matches!(read(generation).finish, Err(Error::Stopped)));
    assert!(matches!(handle.submit(job(&[1], 4)), Err(Error::Stopped)));
}

#[test]
fn a_spawned_engine_serves_many_threads() {
    let fixture = Fixture::new("qwen3");
    for options in all_options().step_by(2) {
        let handle = fixture.load(options).spawn();
        thread::scope(|scope| {
            for _ in 0..20 {
                scope.spawn(|| {
                    let generation = handle.submit(job(&fixture.prompt, fixture.greedy.len()));
                    assert_eq!(read(generation.unwrap()).tokens, fixture.greedy);
                });
            }
        });
    }
}
