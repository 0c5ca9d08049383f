//! The real chat templates that llama.cpp collects. `just test-templates` fetches and runs them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use toolsift_template::{Basis, ChatTemplate, detect};

use crate::support::*;

fn path_from(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set"))
        .into()
}

fn templates() -> BTreeMap<String, ChatTemplate> {
    let paths = std::fs::read_dir(path_from("TEMPLATES"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let load = |path: PathBuf| {
        let name = path
            .file_name()?
            .to_str()?
            .strip_suffix(".jinja")?
            .to_owned();
        let template = ChatTemplate::new(&std::fs::read_to_string(path).unwrap(), "<s>", "</s>");
        Some((
            name.clone(),
            template.unwrap_or_else(|error| panic!("{name}: {error}")),
        ))
    };
    paths.filter_map(load).collect()
}

#[test]
#[ignore = "needs the fetched templates"]
fn every_template_renders_as_jinja2_does() {
    let templates = templates();
    let (mut same, mut refused, mut tolerated, mut wrong) = (0, 0, 0, Vec::new());
    for line in std::fs::read_to_string(path_from("REFERENCE"))
        .unwrap()
        .lines()
    {
        let case: Value = serde_json::from_str(line).unwrap();
        let name = case["template"]
            .as_str()
            .unwrap()
            .trim_end_matches(".jinja");
        let variables = case["variables"].as_object().unwrap().clone();
        let ours = templates[name].render_variables(variables, case["seconds"].as_i64().unwrap());
        let difference = match (case["text"].as_str(), ours) {
            (Some(theirs), Ok(ours)) if theirs == ours => {
                same += 1;
                continue;
            }
            (None, Err(_)) => {
                refused += 1;
                continue;
            }
            (Some(theirs), Ok(ours)) => {
                let shared = theirs
                    .chars()
                    .zip(ours.chars())
                    .take_while(|(a, b)| a == b)
                    .count();
                let excerpt = |text: &str| {
                    text.chars()
                        .skip(shared.saturating_sub(20))
                        .take(80)
                        .collect::<String>()
                };
                format!("{:?} became {:?}", excerpt(theirs), excerpt(&ours))
            }
            (Some(_), Err(error)) => error.to_string(),
            (None, Ok(_)) => {
                tolerated += 1;
                continue;
            }
        };
        let report = format!("{name}, {}: {difference}", case["conversation"]);
        wrong.push(report);
    }
    println!(
        "{} templates: {same} renderings identical, {refused} refused by both, {tolerated} by jinja2 alone",
        templates.len()
    );
    assert!(same > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs the fetched templates"]
fn detection_finds_the_listed_parser_for_every_template() {
    let mut found = String::new();
    for (name, template) in templates() {
        let detection = detect(&template, &CATALOG).unwrap();
        let outcome = match detection.basis {
            Basis::Calls if detection.round_trip => "round-trip",
            Basis::Calls => "inexact",
            Basis::Instructions => "instructions",
            Basis::NoCalls => "no-calls",
            Basis::NoMatch | Basis::ResponseTemplate => "no-match",
        };
        let style = detection
            .reasoning_parser
            .map(|style| format!("+{style}"))
            .unwrap_or_default();
        found += &format!("{name} {}{style} {outcome}\n", detection.parser);
    }
    println!("{found}");
    let expected: BTreeSet<_> = include_str!("../../../../tests/templates/detected.txt")
        .lines()
        .collect();
    let found: BTreeSet<_> = found.lines().collect();
    assert_eq!(
        found.symmetric_difference(&expected).collect::<Vec<_>>(),
        Vec::<&&str>::new()
    );
}

#[test]
#[ignore = "needs the fetched templates"]
fn no_message_of_an_awkward_history_vanishes() {
    let call = |id: &str, arguments: &str| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}});
    let request = request(json!({
        "tools": [tool("look", json!({"type": "object", "properties": {"q": {"type": "string"}}}), false),
                  {"type": "function", "function": {"name": "bare"}}],
        "messages": [
            {"role": "developer", "content": "m01"},
            {"role": "system", "content": "m02"},
            {"role": "assistant", "content": "m03"},
            {"role": "user", "content": "m04"},
            {"role": "user", "content": "m05"},
            {"role": "assistant", "content": "m06", "reasoning": "Hm.",
             "tool_calls": [call("call_a_long_id", r#"{"q": "m07"}"#), call("b", r#"{"q": "m08"}"#)]},
            {"role": "tool", "tool_call_id": "call_a_long_id", "content": "m09"},
            {"role": "tool", "tool_call_id": "b", "content": "m10"},
            {"role": "assistant", "content": null, "tool_calls": [call("c", r#"{"q": "m11"#)]},
            {"role": "user", "content": "m12"},
            {"role": "system", "content": "m13"},
            {"role": "assistant", "content": null, "tool_calls": [call("d", "")]},
            {"role": "tool", "tool_call_id": "d", "content": "m14"},
            {"role": "user", "content": "m15"},
        ],
    }));
    let mut faults = Vec::new();
    for (name, template) in templates() {
        if NOT_FOR_CHAT.iter().any(|part| name.contains(part)) {
            continue;
        }
        match template.render_history(&request.messages, &request.tools) {
            Ok(text) => {
                let texts = (1..=15)
                    .map(|number| format!("m{number:02}"))
                    .chain(["bare".into()]);
                faults.extend(
                    texts
                        .filter(|own| !text.contains(own))
                        .map(|own| format!("{name} drops {own}")),
                );
            }
            Err(error) => faults.push(format!("{name}: {error}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Templates for speech and translation, which hold no conversation.
const NOT_FOR_CHAT: [&str; 3] = ["-tts", "-ASR", "translategemma"];
