//! Sharing passes and cache pages never changes what a job generates.

use std::{num::NonZeroUsize, thread};

use futures::executor::block_on;
use toolsift_engine::{Device, Error, Finish, Guide, Job, Options, Precision};

use crate::support::{
    Fixture, Script, all_options, both_devices, cpu, drain, job, logits, read, run, run_all,
    sampled, spoil,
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
            // A GPU's sums round by the size of the pass, and a cache of 16 bits magnifies that.
            let tolerance = match (options.device, options.precision) {
                (Device::Gpu, Precision::Int8) => 1e-2,
                (Device::Gpu, Precision::Full) => 1e-4,
                _ => 1e-5,
            };
            for (reused, fresh) in logits(&mut engine, prompt).iter().zip(fresh) {
                assert!((reused - fresh).abs() < tolerance, "{options:?}");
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
fn only_jobs_with_the_same_salt_share_a_prefix() {
    let fixture = Fixture::new("llama");
    let salted = |salt: Option<&str>| Job {
        cache_salt: salt.map(String::from),
        ..job(&fixture.prompt[..70], 3)
    };
    let mut engine = fixture.load(cpu());
    let salts = [None, Some("a"), Some("b"), Some(""), Some("a")];
    // First they run together, and then they find what those jobs left.
    for expected in [[0, 0, 0, 0, 69], [69; 5]] {
        let (outputs, _) = run_all(&mut engine, salts.map(salted));
        let cached = Vec::from_iter(outputs.iter().map(|output| output.usage.cached_tokens));
        assert_eq!(cached, expected);
        assert!(
            outputs
                .iter()
                .all(|output| output.tokens == outputs[0].tokens)
        );
    }
    assert_eq!(run(&mut engine, salted(Some("c"))).usage.cached_tokens, 0);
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
    assert!(handle.health().is_ok());
    drop(engine);
    assert!(matches!(handle.health(), Err(Error::Stopped)));
    assert!(matches!(read(generation).finish, Err(Error::Stopped)));
    assert!(matches!(handle.submit(job(&[1], 4)), Err(Error::Stopped)));
}

#[test]
fn a_panic_fails_the_jobs_of_the_moment_and_the_engine_goes_on() {
    struct Buggy;

    impl Guide for Buggy {
        fn accept(&mut self, token: u32) -> Result<(), String> {
            panic!("a bug at token {token}")
        }
    }

    let fixture = Fixture::new("llama");
    for options in both_devices() {
        let handle = fixture.load(options).spawn();
        let buggy = Job {
            guide: Some(Box::new(Buggy)),
            ..job(&[1], 4)
        };
        let finish = read(handle.submit(buggy).unwrap()).finish;
        assert!(matches!(finish, Err(Error::Panic(cause)) if cause.starts_with("a bug at token")));
        assert!(handle.health().is_ok());
        let next = handle.submit(job(&fixture.prompt, fixture.greedy.len()));
        assert_eq!(read(next.unwrap()).tokens, fixture.greedy);
    }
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
