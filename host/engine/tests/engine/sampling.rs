//! Sampling parameters, masks, and the jobs that are refused.

use toolsift_engine::{Engine, Error, Guide, Job, Sampling};

use crate::support::{Fixture, cpu, job, run, run_all, sampled};

const DRAWS: u64 = 2000;

/// The tokens after the fixture's first one, likeliest first, with their weights at `temperature`.
fn ranked(fixture: &Fixture, temperature: f32) -> Vec<(usize, f32)> {
    let weights = fixture.logits[&1]
        .iter()
        .map(|logit| (logit / temperature).exp());
    let mut ranked = Vec::from_iter(weights.enumerate());
    ranked.sort_by(|left, right| right.1.total_cmp(&left.1));
    ranked
}

fn total(weights: &[(usize, f32)]) -> f32 {
    weights.iter().map(|(_, weight)| weight).sum()
}

/// Checks that exactly the given tokens are drawn, each about as often as its weight says.
fn assert_distribution(fixture: &Fixture, sampling: Sampling, expected: &[(usize, f32)]) {
    let jobs = (0..DRAWS).map(|seed| Job {
        sampling: Sampling { seed, ..sampling },
        ..job(&fixture.prompt[..1], 1)
    });
    let (outputs, _) = run_all(&mut fixture.load(cpu()), jobs);
    let mut drawn = 0;
    for &(token, weight) in expected {
        let count = outputs
            .iter()
            .filter(|output| output.tokens == [token as u32])
            .count();
        let mean = DRAWS as f32 * weight / total(expected);
        assert!(
            (count as f32 - mean).abs() < 4.0 * mean.sqrt() + 1.0,
            "{token}: {count}, not {mean}"
        );
        drawn += count;
    }
    assert_eq!(drawn, outputs.len());
}

#[test]
fn temperature_gives_the_softmax() {
    let fixture = Fixture::new("llama");
    assert_distribution(
        &fixture,
        Sampling {
            temperature: 0.7,
            ..Sampling::default()
        },
        &ranked(&fixture, 0.7),
    );
}

#[test]
fn top_k_applies_before_top_p() {
    let fixture = Fixture::new("llama");
    let top_k = &ranked(&fixture, 1.2)[..10];
    let sampling = Sampling {
        temperature: 1.2,
        top_k: 10,
        ..Sampling::default()
    };
    assert_distribution(&fixture, sampling, top_k);

    let kept = (1..10)
        .find(|&count| total(&top_k[..count]) >= 0.6 * total(top_k))
        .unwrap();
    assert_distribution(
        &fixture,
        Sampling {
            top_p: 0.6,
            ..sampling
        },
        &top_k[..kept],
    );
}

#[test]
fn extreme_settings_come_down_to_greedy() {
    let fixture = Fixture::new("llama");
    let mut engine = fixture.load(cpu());
    let base = sampled(1);
    for sampling in [
        Sampling { top_p: 0.0, ..base },
        Sampling { top_k: 1, ..base },
        Sampling {
            temperature: 1e-40,
            ..base
        },
    ] {
        assert_eq!(
            run(
                &mut engine,
                Job {
                    sampling,
                    ..job(&fixture.prompt, 12)
                }
            )
            .tokens,
            fixture.greedy
        );
    }
}

#[test]
fn a_seed_fixes_the_output() {
    let mut engine = Fixture::new("llama").load(cpu());
    let mut tokens = |seed| {
        run(
            &mut engine,
            Job {
                sampling: sampled(seed),
                ..job(&[1], 20)
            },
        )
        .tokens
    };
    assert_eq!(tokens(1), tokens(1));
    assert_ne!(tokens(1), tokens(2));
}

#[test]
fn penalties_prevent_repeats() {
    let fixture = Fixture::new("granite");
    assert_eq!(fixture.greedy[0], fixture.greedy[1]);
    let greedy = Sampling::default();
    for sampling in [
        Sampling {
            presence_penalty: 50.0,
            ..greedy
        },
        Sampling {
            frequency_penalty: 50.0,
            ..greedy
        },
    ] {
        let mut tokens = run(
            &mut fixture.load(cpu()),
            Job {
                sampling,
                ..job(&fixture.prompt, 30)
            },
        )
        .tokens;
        tokens.sort_unstable();
        tokens.dedup();
        assert_eq!(tokens.len(), 30);
    }
}

/// Allows the same tokens at every step, and fails after some.
struct Mask {
    words: Vec<u32>,
    tokens_left: usize,
}

impl Guide for Mask {
    fn allowed(&mut self) -> Result<Option<&[u32]>, String> {
        Ok(Some(&self.words))
    }

    fn accept(&mut self, _token: u32) -> Result<(), String> {
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or("out of tokens")?;
        Ok(())
    }

    fn draft(&mut self, limit: usize) -> Vec<u32> {
        vec![3; limit]
    }
}

fn masked(words: &[u32], tokens_left: usize) -> Job {
    let guide = Mask {
        words: words.to_vec(),
        tokens_left,
    };
    Job {
        guide: Some(Box::new(guide)),
        sampling: Sampling {
            temperature: 5.0,
            ..sampled(0)
        },
        ..job(&[1], 60)
    }
}

#[test]
fn only_allowed_tokens_are_generated() {
    let mut tokens = run(
        &mut Fixture::new("llama").load(cpu()),
        masked(&[1 << 3, 1 << 8], 60),
    )
    .tokens;
    tokens.sort_unstable();
    tokens.dedup();
    assert_eq!(tokens, [3, 40]);
}

#[test]
fn a_failing_guide_ends_only_its_own_job() {
    let fixture = Fixture::new("llama");
    let jobs = [
        masked(&[0], 60),
        masked(&[u32::MAX], 2),
        job(&fixture.prompt, 12),
    ];
    let (outputs, _) = run_all(&mut fixture.load(cpu()), jobs);
    assert!(
        matches!(&outputs[0].finish, Err(Error::Guide(cause)) if cause == "no token is allowed")
    );
    assert!(matches!(&outputs[1].finish, Err(Error::Guide(cause)) if cause == "out of tokens"));
    assert_eq!(outputs[1].tokens.len(), 2);
    assert_eq!(outputs[2].tokens, fixture.greedy);
}

#[test]
fn bad_jobs_are_refused_with_the_cause() {
    let engine: Engine = Fixture::new("llama").load(cpu());
    let with = |sampling| Job {
        sampling,
        ..job(&[1], 1)
    };
    for (job, cause) in [
        (job(&[], 1), "empty"),
        (job(&[72], 1), "token 72"),
        (job(&[1], 0), "max_tokens"),
        (
            job(&[1; 512], 1),
            "512 tokens, but the context length is 512",
        ),
        (
            with(Sampling {
                temperature: -1.0,
                ..sampled(0)
            }),
            "temperature",
        ),
        (
            with(Sampling {
                top_p: f32::NAN,
                ..sampled(0)
            }),
            "top_p",
        ),
        (
            with(Sampling {
                presence_penalty: f32::INFINITY,
                ..sampled(0)
            }),
            "presence_penalty",
        ),
    ] {
        let message = engine.handle().submit(job).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
