//! Drafts save passes when right, cost little when wrong, and never change the output.

use toolsift_engine::{Finish, Job, Sampling};

use crate::support::{Fixture, Script, all_options, cpu, job, run, run_all, sampled, spoil};

#[test]
fn drafts_leave_greedy_and_sampled_output_unchanged() {
    let fixture = Fixture::new("qwen2");
    let penalised = Sampling {
        frequency_penalty: 0.5,
        ..sampled(3)
    };
    for options in all_options() {
        let mut engine = fixture.load(options);
        for sampling in [Sampling::default(), penalised] {
            let plain = || Job {
                sampling,
                ..job(&fixture.prompt[..20], 40)
            };
            let expected = run(&mut engine, plain()).tokens;
            for period in [3, 11] {
                let output = run(
                    &mut engine,
                    Job {
                        guide: Script::guide(spoil(&expected, period)),
                        ..plain()
                    },
                );
                assert_eq!(output.tokens, expected, "{options:?}");
                assert!((1..output.usage.drafted_tokens).contains(&output.usage.accepted_tokens));
            }
        }
    }
}

#[test]
fn a_right_draft_takes_one_pass() {
    let fixture = Fixture::new("llama");
    let guide = Script::guide(fixture.greedy.clone());
    let mut engine = fixture.load(cpu());
    run(&mut engine, job(&fixture.prompt, 1));

    let (outputs, passes) = run_all(
        &mut engine,
        [Job {
            guide,
            ..job(&fixture.prompt, 12)
        }],
    );
    assert_eq!(outputs[0].tokens, fixture.greedy);
    assert_eq!(
        (
            passes,
            outputs[0].usage.drafted_tokens,
            outputs[0].usage.accepted_tokens
        ),
        (2, 10, 10)
    );
}

#[test]
fn wrong_drafts_stop_being_verified_until_one_would_have_been_right() {
    let fixture = Fixture::new("llama");
    let mut engine = fixture.load(cpu());
    let expected = run(&mut engine, job(&[1], 300)).tokens;

    let wrong = spoil(&expected, 1);
    let usage = run(
        &mut engine,
        Job {
            guide: Script::guide(wrong.clone()),
            ..job(&[1], 300)
        },
    )
    .usage;
    assert_eq!((usage.drafted_tokens, usage.accepted_tokens), (32, 0));

    let right_later = [&wrong[..200], &expected[200..]].concat();
    let output = run(
        &mut engine,
        Job {
            guide: Script::guide(right_later),
            ..job(&[1], 300)
        },
    );
    assert_eq!(output.tokens, expected);
    assert!(output.usage.accepted_tokens > 90, "{:?}", output.usage);
}

#[test]
fn a_draft_cannot_run_past_an_end_token_or_the_vocabulary() {
    let fixture = Fixture::new("qwen3");
    let mut engine = fixture.load(cpu());
    let end = fixture.greedy[4];
    let guide = Script::guide(fixture.greedy.clone());
    let output = run(
        &mut engine,
        Job {
            guide,
            end_tokens: vec![end],
            ..job(&fixture.prompt, 12)
        },
    );
    assert_eq!(output.tokens, fixture.greedy[..4]);
    assert_eq!(
        (output.finish.unwrap(), output.usage.completion_tokens),
        (Finish::EndToken(end), 5)
    );

    let output = run(
        &mut engine,
        Job {
            guide: Script::guide(vec![u32::MAX; 12]),
            ..job(&fixture.prompt, 12)
        },
    );
    assert_eq!(output.tokens, fixture.greedy);
}
