//! Grammars, tried by a generator that picks at random among the tokens that they allow.

use std::sync::Mutex;

use serde_json::{Value, json};
use toolsift_api::Request;
use toolsift_chat::{Job, Output};
use toolsift_schema::MaskCompiler;
use toolsift_template::Model;

use crate::support::*;

fn parameters() -> Value {
    json!({
        "type": "object",
        "properties": {
            "note": {"type": "string", "maxLength": 6},
            "unit": {"enum": ["c", "celsius"]},
            "count": {"type": "integer", "minimum": 1, "maximum": 30},
            "code": {"type": "string", "pattern": "^[A-Z]{2}-\\d$"},
            "spot": {"anyOf": [{"$ref": "#/$defs/spot"}, {"type": "null"}]},
        },
        "required": ["unit", "count"],
        "additionalProperties": false,
        "$defs": {"spot": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}},
    })
}

fn strict_tools() -> Value {
    json!([
        tool("get", parameters(), true),
        tool("get_all", json!({"type": "object", "properties": {}}), true)
    ])
}

/// Follows each job's grammar at random, after writing `start`.
fn random_stage(model: &Model, start: Vec<u32>) -> Stage {
    let (compiler, random) = (
        MaskCompiler::new(model).unwrap(),
        Mutex::new(fastrand::Rng::with_seed(7)),
    );
    Stage::new(model, IDS, move |job: &Job| {
        let Some(constraint) = &job.constraint else {
            return vec![end(false)];
        };
        let (mut masks, mut random) = (
            compiler.compile(constraint).unwrap(),
            random.lock().unwrap(),
        );
        let mut output = Vec::new();
        while output.len() < 2000 {
            let mask = masks.allowed().unwrap();
            let allowed = (0..mask.len() as u32 * 32)
                .filter(|id| mask[*id as usize / 32] >> (id % 32) & 1 == 1);
            let allowed: Vec<u32> = allowed.collect();
            let token = start
                .get(output.len())
                .copied()
                .unwrap_or_else(|| allowed[random.usize(..allowed.len())]);
            assert!(
                allowed.contains(&token),
                "{token} may not follow {output:?}"
            );
            if token == END {
                return vec![Ok(Output::Ids(output)), end(true)];
            }
            masks.accept(token).unwrap();
            output.push(token);
        }
        vec![Ok(Output::Ids(output)), end(false)]
    })
}

#[test]
fn required_calls_fit_their_schemas_in_every_framed_format() {
    let (mut constrained, mut faults) = (Vec::new(), Vec::new());
    for parser in CATALOG
        .parsers()
        .filter(|parser| parser.dialect().framing.is_some())
    {
        let name = parser.dialect().name.clone();
        let tags = fixed_tags(parser);
        for markers in [Vec::new(), tags.iter().map(String::as_str).collect()] {
            let stage = random_stage(&byte_model(PLAIN_TEMPLATE, &markers), Vec::new());
            let request = request(json!({"tools": strict_tools(), "tool_choice": "required"}));
            for _ in 0..6 {
                let played = stage.play(Request {
                    parser: Some(name.clone()),
                    ..request.clone()
                });
                // A turn validates strict calls, so this reason also says that they fit.
                let reason = played.ending.as_ref().map(|finish| finish.finish_reason());
                let is_still_reasoning =
                    reason == Ok("length") && played.reply.tool_calls.is_empty();
                if reason == Ok("tool_calls") {
                    constrained.push(name.clone());
                } else if !is_still_reasoning && played.job.constraint.is_some() {
                    faults.push(format!(
                        "{name} with {markers:?}: {reason:?}, {:?}",
                        played.reply.tool_calls
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for name in [
        "hermes",
        "mistral",
        "deepseek_v3",
        "kimi_k2",
        "glm45",
        "glm47",
        "qwen3_coder",
        "minimax_m2",
    ] {
        assert!(constrained.iter().any(|known| known == name), "{name}");
    }
}

const MARKERS: [&str; 4] = ["<think>", "</think>", "<tool_call>", "</tool_call>"];

fn hermes(body: Value) -> Request {
    Request {
        parser: Some("hermes".into()),
        ..request(body)
    }
}

fn bytes(text: &str) -> Vec<u32> {
    text.bytes().map(u32::from).collect()
}

#[test]
fn only_a_model_that_is_to_reason_may_open_a_block() {
    let may_think = |template: &str| {
        let model = byte_model(template, &MARKERS);
        let body = json!({"response_format": {"type": "json_object"}});
        let job = Stage::new(&model, IDS, |_: &Job| vec![end(false)])
            .play(hermes(body))
            .job;
        let compiler = MaskCompiler::new(&model).unwrap();
        let mut masks = compiler.compile(&job.constraint.unwrap()).unwrap();
        let think = END + 1;
        masks.allowed().unwrap()[think as usize / 32] >> (think % 32) & 1 == 1
    };
    assert!(may_think(
        "{{ messages[-1].content.split('</think>')[-1] }}"
    ));
    assert!(!may_think("{{ messages[-1].content }}"));
    assert!(!may_think("{{ messages[-1].content }}<think></think>\n"));
}

#[test]
fn a_named_call_comes_once_and_after_the_reasoning() {
    let model = byte_model("{{ messages[-1].content }}<think>", &MARKERS);
    let stage = random_stage(&model, [bytes("Hm, <tool_call>?"), vec![END + 2]].concat());
    let choice = json!({"type": "function", "function": {"name": "get"}});
    for _ in 0..10 {
        let played = stage.play(hermes(
            json!({"tools": strict_tools(), "tool_choice": choice}),
        ));
        assert_eq!(played.reply.reasoning, "Hm, <tool_call>?");
        assert_eq!(
            played
                .reply
                .tool_calls
                .iter()
                .map(|call| &call.name)
                .collect::<Vec<_>>(),
            ["get"]
        );
        assert_eq!(played.reason(), "tool_calls");
    }
}

#[test]
fn strict_tools_leave_prose_free_and_bind_the_calls_after_it() {
    let body = json!({"tools": strict_tools()});
    for (markers, trigger) in [(&MARKERS[..], vec![END + 3]), (&[], bytes("<tool_call>"))] {
        let model = byte_model(PLAIN_TEMPLATE, markers);
        let prose =
            random_stage(&model, [bytes("a < b {"), vec![END]].concat()).play(hermes(body.clone()));
        assert_eq!(
            (prose.reply.content.as_str(), prose.reason()),
            ("a < b {", "stop")
        );
        let stage = random_stage(&model, [bytes("On it. "), trigger].concat());
        for _ in 0..10 {
            let played = stage.play(hermes(body.clone()));
            assert_eq!(
                (played.reply.content.trim(), played.reason()),
                ("On it.", "tool_calls")
            );
        }
    }
}

#[test]
fn answers_fit_the_response_format() {
    let stage = random_stage(&byte_model(PLAIN_TEMPLATE, &MARKERS), bytes("{"));
    let format =
        json!({"type": "json_schema", "json_schema": {"name": "x", "schema": parameters()}});
    for _ in 0..20 {
        let played = stage.play(hermes(json!({"response_format": format})));
        assert_eq!(played.reason(), "stop");
        let count = played.reply.content.parse::<Value>().unwrap()["count"]
            .as_u64()
            .unwrap();
        assert!((1..=30).contains(&count));
    }
}

#[test]
fn a_schema_that_no_grammar_can_hold_is_not_refused() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string", "pattern": "^(?<=a)(b)\\1"}, "x": {"contains": {"const": 1}}}});
    let start = [
        vec![END + 3],
        bytes("\n{\"name\": \"f\", \"arguments\": {}}\n"),
        vec![END + 4, END],
    ]
    .concat();
    let stage = random_stage(&byte_model(PLAIN_TEMPLATE, &MARKERS), start);
    let played = stage.play(hermes(
        json!({"tools": [tool("f", schema, true)], "tool_choice": "required"}),
    ));
    assert_eq!(played.reason(), "tool_calls");
}

#[test]
fn nothing_is_constrained_unless_the_request_demands_it() {
    let played = Stage::silent(&GRANITE, IDS)
        .play(request(json!({"tools": [tool("f", parameters(), false)]})));
    assert!(played.job.constraint.is_none());
}
