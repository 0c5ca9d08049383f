//! What changes the logits before sampling, and what reports them.

use std::collections::BTreeMap;

use futures::executor::block_on_stream;
use toolsift_engine::{Event, Job, Sampling};

use crate::support::{Fixture, Script, both_devices, cpu, drain, job, logits, run, sampled, spoil};

/// Greedy decoding as vLLM defines it, a token at a time.
fn reference(fixture: &Fixture, job: &Job) -> Vec<u32> {
    let mut engine = fixture.load(cpu());
    let mut output = Vec::new();
    while output.len() < job.max_tokens {
        let tokens = [&job.prompt[..], &output].concat();
        let adjust = |(token, mut logit): (u32, f32)| {
            logit += job.logit_bias.get(&token).unwrap_or(&0.0);
            if tokens.contains(&token) {
                logit *= job.sampling.repetition_penalty.powf(-logit.signum());
            }
            let count = output.iter().filter(|&&other| other == token).count() as f32;
            logit -= count * job.sampling.frequency_penalty;
            (
                token,
                logit - count.min(1.0) * job.sampling.presence_penalty,
            )
        };
        let adjusted = (0..).zip(logits(&mut engine, &tokens)).map(adjust);
        let best = adjusted.max_by(|left, right| left.1.total_cmp(&right.1));
        output.push(best.unwrap().0);
    }
    output
}

#[test]
fn biases_and_penalties_follow_their_definitions_with_and_without_drafts() {
    let fixture = Fixture::new("llama");
    let plain = || job(&fixture.prompt[..30], 25);
    let unchanged = reference(&fixture, &plain());
    let bias = BTreeMap::from([(unchanged[0], -100.0), (70, 2.5), (71, 2.0)]);
    let only_repetition = Sampling {
        repetition_penalty: 1.6,
        ..Sampling::default()
    };
    let all_penalties = Sampling {
        presence_penalty: -0.4,
        frequency_penalty: 0.2,
        ..only_repetition
    };
    for (sampling, logit_bias) in [
        (Sampling::default(), &bias),
        (only_repetition, &BTreeMap::new()),
        (all_penalties, &bias),
    ] {
        let adjusted = |guide| Job {
            sampling,
            logit_bias: logit_bias.clone(),
            guide,
            ..plain()
        };
        let expected = reference(&fixture, &adjusted(None));
        assert_ne!(expected, unchanged);
        for options in both_devices() {
            for guide in [None, Script::guide(spoil(&expected, 6))] {
                let output = run(&mut fixture.load(options), adjusted(guide));
                assert_eq!(output.tokens, expected, "{sampling:?} {options:?}");
            }
        }
    }
}

#[test]
fn logprobs_are_the_models_own_and_leave_the_output_unchanged() {
    let fixture = Fixture::new("llama");
    let mut reference = fixture.load(cpu());
    for options in both_devices() {
        let mut engine = fixture.load(options);
        let plain = || Job {
            sampling: sampled(5),
            logit_bias: [(9, 3.0)].into(),
            ..job(&fixture.prompt[..9], 10)
        };
        let expected = run(&mut engine, plain()).tokens;
        for (asked, given) in [(0, 0), (3, 3), (1000, 72)] {
            let job = Job {
                logprobs: Some(asked),
                guide: Script::guide(spoil(&expected, 4)),
                ..plain()
            };
            let mut events = block_on_stream(engine.handle().submit(job).unwrap());
            drain(&mut engine);
            for (index, &token) in expected.iter().enumerate() {
                assert_eq!(events.next().unwrap().unwrap(), Event::Token(token));
                let logits = logits(
                    &mut reference,
                    &[&plain().prompt, &expected[..index]].concat(),
                );
                let log_total = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
                let is_right = |token: u32, logprob: f32| {
                    (logits[token as usize] - log_total - logprob).abs() < 1e-3
                };
                let mut ranked = Vec::from_iter(0..72);
                ranked.sort_by(|&left, &right| {
                    logits[right as usize].total_cmp(&logits[left as usize])
                });

                let logprobs = events.logprobs().unwrap();
                assert!(is_right(token, logprobs.chosen));
                assert!(
                    logprobs
                        .top
                        .iter()
                        .all(|&(token, logprob)| is_right(token, logprob))
                );
                assert_eq!(
                    Vec::from_iter(logprobs.top.iter().map(|top| top.0)),
                    ranked[..given]
                );
            }
            assert!(matches!(events.next(), Some(Ok(Event::Finished(_)))));
            assert!(events.logprobs().is_none());
        }
    }
}
