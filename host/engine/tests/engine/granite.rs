//! The default model against what transformers made of the recorded requests.

use std::fs;

use serde::Deserialize;
use toolsift_engine::{Engine, Finish, Job, Options, Precision};
use toolsift_hub::ModelFiles;

use crate::support::{Script, cpu, job, run_all, run_observed, shared_file, spoil};

const END_OF_TEXT: u32 = 100_257;

#[derive(Deserialize)]
struct Case {
    id: String,
    token_ids: Vec<u32>,
    reference: Reference,
}

#[derive(Deserialize)]
struct Reference {
    prompt_ids: Vec<u32>,
    smallest_margin: f32,
    first_logits: Vec<(usize, f32)>,
}

impl Case {
    fn all() -> Vec<Self> {
        let lines = fs::read_to_string(shared_file("cases/granite-real.jsonl")).unwrap();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    fn job(&self) -> Job {
        Job {
            end_tokens: vec![END_OF_TEXT],
            ..job(&self.reference.prompt_ids, self.token_ids.len() + 1)
        }
    }

    fn drafted_job(&self) -> Job {
        Job {
            guide: Script::guide(spoil(&self.token_ids, 9)),
            ..self.job()
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn load(precision: Precision) -> Engine {
    let files = ModelFiles::locate("ibm-granite/granite-4.0-350m").unwrap();
    let (config, weights) = (
        files.file("config.json").await.unwrap(),
        files.weights().await.unwrap(),
    );
    Engine::load(&config, &weights, Options { precision, ..cpu() }).unwrap()
}

#[test]
fn full_precision_gives_the_recorded_logits_and_tokens_with_and_without_drafts() {
    let mut engine = load(Precision::Full);
    let cases = Case::all();
    for case in &cases {
        let (_, logits) = run_observed(&mut engine, job(&case.reference.prompt_ids, 1));
        for &(token, expected) in &case.reference.first_logits {
            assert!(
                (logits[token] - expected).abs() < 0.02,
                "{}: {} is not {expected}",
                case.id,
                logits[token]
            );
        }
    }
    for make_job in [Case::job, Case::drafted_job] {
        let (outputs, _) = run_all(&mut engine, cases.iter().map(make_job));
        for (case, output) in cases.iter().zip(outputs) {
            assert_eq!(output.tokens, case.token_ids, "{}", case.id);
            assert_eq!(output.finish.unwrap(), Finish::EndToken(END_OF_TEXT));
        }
    }
}

#[test]
fn int8_gives_the_recorded_tokens_wherever_the_margin_is_clear() {
    let mut engine = load(Precision::Int8);
    let cases = Case::all();
    let (together, _) = run_all(&mut engine, cases.iter().map(Case::job));
    for (case, plain) in cases.iter().zip(together) {
        if case.reference.smallest_margin > 1.0 {
            assert_eq!(plain.tokens, case.token_ids, "{}", case.id);
        }
        // Even where the margin is slim, neither drafts nor other jobs change a token.
        let (alone, _) = run_all(&mut engine, [case.drafted_job()]);
        assert_eq!(alone[0].tokens, plain.tokens, "{}", case.id);
    }
}
