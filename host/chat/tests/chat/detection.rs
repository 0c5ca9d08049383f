//! Choosing a parser by what a template does.

use serde_json::json;
use toolsift_template::{Basis, ChatTemplate, Detection, detect};

use crate::support::*;

/// A template that writes each call with `call`, and reasoning between `[open, close]`.
fn template_with(call: &str, [open, close]: [&str; 2]) -> String {
    format!(
        "{{{{ tools | tojson }}}}{{% for m in messages %}}<|{{{{ m.role }}}}|>\
         {{% if m.reasoning_content %}}{open}{{{{ m.reasoning_content }}}}{close}{{% endif %}}{{{{ m.content }}}}\
         {{% for c in m.tool_calls %}}{{% set f = c.function %}}{call}{{% endfor %}}<|fin|>{{% endfor %}}\
         {{% if add_generation_prompt %}}<|assistant|>{{% endif %}}"
    )
}

fn detect_in(source: &str) -> Detection {
    detect(&ChatTemplate::new(source, "", "").unwrap(), &CATALOG).unwrap()
}

const THINK: [&str; 2] = ["<think>", "</think>"];
const TAGGED_JSON: &str = "<tool_call>\n{{ f | tojson }}\n</tool_call>";

#[test]
fn granite_is_read_by_hermes() {
    let detection = detect(&ChatTemplate::from_files(&GRANITE_FILES).unwrap(), &CATALOG).unwrap();
    assert_eq!(
        (
            detection.parser.as_str(),
            detection.basis,
            detection.round_trip
        ),
        ("hermes", Basis::Calls, true)
    );
}

#[test]
fn padding_tells_near_identical_dialects_apart() {
    let padded_with = |padding: &str| {
        let value = "{{ v if v is string else v | tojson }}";
        let parameters = format!(
            "{{% for k, v in f.arguments | items %}}<parameter={{{{ k }}}}>{padding}{value}{padding}</parameter>\n{{% endfor %}}"
        );
        let call = format!(
            "<tool_call>\n<function={{{{ f.name }}}}>{{{{ '\\n' }}}}{parameters}</function>\n</tool_call>"
        );
        detect_in(&template_with(&call, THINK)).parser
    };
    assert_eq!(
        [padded_with("\n"), padded_with("")],
        ["qwen3_coder", "mimo"]
    );
}

#[test]
fn a_reasoning_style_is_found_apart_from_the_calls() {
    let source = template_with(TAGGED_JSON, ["◁think▷", "◁/think▷"]);
    let detection = detect_in(&source);
    assert_eq!(detection.parser, "hermes");
    assert!(detection.reasoning_parser.is_some());
    let played = Stage::new(&byte_model(&source, &[]), TEXT, |_| {
        saying("◁think▷Hm.◁/think▷Yes.")
    })
    .play(request(json!({})));
    assert_eq!(
        (
            played.reply.reasoning.as_str(),
            played.reply.content.as_str()
        ),
        ("Hm.", "Yes.")
    );
}

#[test]
fn an_unknown_format_falls_back_to_auto() {
    let detection = detect_in(&template_with("@@{{ f | tojson }}@@", THINK));
    assert_eq!(
        (detection.parser.as_str(), detection.basis),
        ("auto", Basis::NoMatch)
    );
    assert!(detection.template_writes_tools);
}

#[test]
fn a_template_that_ignores_tools_is_reported_and_can_still_call() {
    let detection = detect_in(PLAIN_TEMPLATE);
    assert_eq!(
        (
            detection.parser.as_str(),
            detection.basis,
            detection.template_writes_tools
        ),
        ("auto", Basis::NoCalls, false)
    );
    let stage = Stage::new(&byte_model(PLAIN_TEMPLATE, &[]), TEXT, |_| saying(" {}}"));
    let played = stage.play(request(
        json!({"tools": [tool("f", json!({}), false)], "tool_choice": "required"}),
    ));
    assert_eq!(played.reason(), "tool_calls");
}

#[test]
fn a_template_that_only_describes_calls_gets_its_past_calls_in_that_format() {
    let describing = |example: &str| {
        format!(
            "{{% if tools %}}{{{{ tools | tojson }}}} Call them so: {example}{{% endif %}}{PLAIN_TEMPLATE}"
        )
    };
    let hermes =
        describing("<tool_call>\n{\"name\": <name>, \"arguments\": <object>}\n</tool_call>");
    for (source, parser) in [
        (hermes.clone(), "hermes"),
        (describing("<|tool_call|> and then a JSON list"), "granite"),
    ] {
        let detection = detect_in(&source);
        assert_eq!(
            (detection.parser.as_str(), detection.basis),
            (parser, Basis::Instructions)
        );
    }

    let model = byte_model(&hermes, &["<tool_call>", "</tool_call>"]);
    let call = json!({"id": "a", "function": {"name": "f", "arguments": {"q": "</tool_call>"}}});
    let played = Stage::silent(&model, IDS).play(request(json!({
        "tools": [tool("f", json!({}), false)],
        "messages": [
            {"role": "user", "content": "U"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "R"},
        ],
    })));
    let prompt = byte_text(&model, played.prompt_ids());
    let past = "«<tool_call>»\n{\"name\": \"f\", \"arguments\": {\"q\": \"</tool_call>\"}}\n«</tool_call>»";
    assert!(prompt.contains(past), "{prompt}");
}
