//! Sampling parameters, masks, and the jobs that are refused.

use toolsift_engine::{Engine, Error, Guide, Job, Sampling};

use crate::support::{
    Fixture, both_devices, cpu, job, logits, run, run_all, sampled, seeded, spoil,
};

const DRAWS: u64 = 2000;

/// The tokens after the fixture's first one, likeliest first, with their weights at `temperature`.
fn ranked(fixture: &Fixture, temperature: f32) -> Vec<(usize, f32)> {
    rank(&fixture.logits[&1], temperature)
}

fn rank(logits: &[f32], temperature: f32) -> Vec<(usize, f32)> {
    let weights = logits.iter().map(|logit| (logit / temperature).exp());
    let mut ranked = Vec::from_iter(weights.enumerate());
    ranked.sort_by(|left, right| right.1.total_cmp(&left.1));
    ranked
}

fn total(weights: &[(usize, f32)]) -> f32 {
    weights.iter().map(|(_, weight)| weight).sum()
}

/// Checks that exactly the given tokens are drawn, each about as often as its weight says.
fn assert_distribution(fixture: &Fixture, sampling: Sampling, expected: &[(usize, f32)]) {
    for options in both_devices() {
        assert_draws(
            &mut fixture.load(options),
            fixture.prompt[0],
            DRAWS,
            sampling,
            expected,
        );
    }
}

fn assert_draws(
    engine: &mut Engine,
    first_token: u32,
    draws: u64,
    sampling: Sampling,
    expected: &[(usize, f32)],
) {
    let jobs = (0..draws).map(|seed| Job {
        sampling: Sampling { seed, ..sampling },
        ..job(&[first_token], 1)
    });
    let (outputs, _) = run_all(engine, jobs);
    let mut drawn = 0;
    for &(token, weight) in expected {
        let count = outputs
            .iter()
            .filter(|output| output.tokens == [token as u32])
            .count();
        let mean = draws as f32 * weight / total(expected);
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
fn min_p_applies_after_temperature() {
    let fixture = Fixture::new("llama");
    let ranked = ranked(&fixture, 0.8);
    let sampling = Sampling {
        temperature: 0.8,
        min_p: (ranked[3].1 + ranked[4].1) / 2.0 / ranked[0].1,
        ..Sampling::default()
    };
    assert_distribution(&fixture, sampling, &ranked[..4]);
}

#[test]
fn top_k_and_top_p_find_their_tokens_in_a_large_vocabulary() {
    for options in both_devices() {
        let mut engine = seeded("llama", 1, 20_011, options);
        let ranked = rank(&logits(&mut engine, &[1]), 0.25);
        let sampling = Sampling {
            temperature: 0.25,
            ..Sampling::default()
        };
        assert_draws(
            &mut engine,
            1,
            150,
            Sampling {
                top_k: 5,
                ..sampling
            },
            &ranked[..5],
        );

        // Halfway into the sixth token.
        let top_p = (total(&ranked[..5]) + ranked[5].1 / 2.0) / total(&ranked);
        assert_draws(
            &mut engine,
            1,
            150,
            Sampling { top_p, ..sampling },
            &ranked[..6],
        );
    }
}

#[test]
fn drafts_under_a_mask_give_the_cpus_greedy_tokens() {
    let fixture = Fixture::new("llama");
    for frequency_penalty in [0.0, 0.7] {
        let job = |guess: Vec<u32>| Job {
            sampling: Sampling {
                frequency_penalty,
                ..Sampling::default()
            },
            guide: Some(Box::new(Mask {
                words: vec![0x5555_5555, 0xffff_0000],
                tokens_left: 30,
                guess,
            })),
            ..job(&[1], 30)
        };
        let expected = run(&mut fixture.load(cpu()), job(Vec::new())).tokens;
        for options in both_devices() {
            let output = run(&mut fixture.load(options), job(spoil(&expected, 7)));
            assert_eq!(output.tokens, expected);
            assert!(output.usage.accepted_tokens > 10, "{:?}", output.usage);
        }
    }
}

#[test]
fn extreme_settings_come_down_to_greedy() {
    for options in both_devices() {
        let fixture = Fixture::new("llama");
        let mut engine = fixture.load(options);
        let base = sampled(1);
        for sampling in [
            Sampling { top_p: 0.0, ..base },
            Sampling { top_k: 1, ..base },
            Sampling { min_p: 1.0, ..base },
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
}

#[test]
fn a_seed_fixes_the_output() {
    for options in both_devices() {
        let mut engine = Fixture::new("llama").load(options);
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
}

#[test]
fn penalties_prevent_repeats() {
    for options in both_devices() {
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
                &mut fixture.load(options),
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
}

/// Allows the same tokens at every step, and fails after some.
struct Mask {
    words: Vec<u32>,
    tokens_left: usize,
    /// What it drafts for the tokens that are left.
    guess: Vec<u32>,
}

impl Guide for Mask {
    fn needs_logits(&self) -> bool {
        false
    }

    fn allowed(&mut self) -> Result<Option<&[u32]>, String> {
        Ok(Some(&self.words))
    }

    fn accept(&mut self, _token: u32) -> Result<(), String> {
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or("out of tokens")?;
        Ok(())
    }

    fn draft(&mut self, _limit: usize) -> Vec<u32> {
        self.guess[self.guess.len().saturating_sub(self.tokens_left)..].to_vec()
    }
}

fn masked(words: &[u32], tokens_left: usize) -> Job {
    let guide = Mask {
        words: words.to_vec(),
        tokens_left,
        guess: vec![3; tokens_left],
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
    for options in both_devices() {
        let mut tokens = run(
            &mut Fixture::new("llama").load(options),
            masked(&[1 << 3, 1 << 8], 60),
        )
        .tokens;
        tokens.sort_unstable();
        tokens.dedup();
        assert_eq!(tokens, [3, 40]);
    }
}

#[test]
fn a_failing_guide_ends_only_its_own_job() {
    for options in both_devices() {
        let fixture = Fixture::new("llama");
        let jobs = [
            masked(&[0], 60),
            masked(&[u32::MAX], 2),
            job(&fixture.prompt, 12),
        ];
        let (outputs, _) = run_all(&mut fixture.load(options), jobs);
        assert!(
            matches!(&outputs[0].finish, Err(Error::Guide(cause)) if cause == "no token is allowed")
        );
        assert!(matches!(&outputs[1].finish, Err(Error::Guide(cause)) if cause == "out of tokens"));
        assert_eq!(outputs[1].tokens.len(), 2);
        assert_eq!(outputs[2].tokens, fixture.greedy);
    }
}

#[test]
fn bad_jobs_are_refused_with_the_cause() {
    let engine: Engine = Fixture::new("llama").load(cpu());
    let with = |sampling| Job {
        sampling,
        ..job(&[1], 1)
    };
    let biased = |token, bias| Job {
        logit_bias: [(token, bias)].into(),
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
        (
            with(Sampling {
                min_p: 1.5,
                ..sampled(0)
            }),
            "min_p",
        ),
        (
            with(Sampling {
                repetition_penalty: 0.0,
                ..sampled(0)
            }),
            "repetition_penalty",
        ),
        (biased(72, 1.0), "logit_bias names token 72"),
        (biased(1, f32::NAN), "logit_bias must be"),
    ] {
        let message = engine.handle().submit(job).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
