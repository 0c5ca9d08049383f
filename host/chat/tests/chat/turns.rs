//! From a generator's output to events.

use serde_json::{Value, json};
use toolsift::Delta;
use toolsift_api::{Error, Event};
use toolsift_chat::Output;

use crate::support::*;

const CALL: &str = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"n\": 12}}\n</tool_call>";

fn with_tool(mut body: Value) -> toolsift_api::Request {
    let strict = body.as_object_mut().unwrap().remove("strict").is_some();
    let parameters =
        json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}});
    body["tools"] = json!([tool("f", parameters, strict), tool("g", json!({}), false)]);
    request(body)
}

fn play_text(body: Value, script: Script) -> Played {
    let options = toolsift_chat::Options {
        repair: false,
        ..Default::default()
    };
    Stage::with_options(&GRANITE, TEXT, options, move |_| script.clone()).play(with_tool(body))
}

#[test]
fn recorded_ids_give_the_recorded_calls() {
    for (case, request) in recorded_turns() {
        let tokens = [ids(&case["token_ids"]), vec![100_257]].concat();
        let count = tokens.len();
        let played = Stage::new(&GRANITE, IDS, move |_| {
            vec![Ok(Output::Ids(tokens.clone())), end(true)]
        })
        .play(request);
        let calls = played.reply.tool_calls.iter();
        let calls = calls.map(|call| json!({"name": call.name, "arguments": call.arguments.parse::<Value>().unwrap()}));
        assert_eq!(calls.collect::<Value>(), case["expect"]["tool_calls"]);
        assert_eq!(played.reply.content.trim(), case["expect"]["content"]);
        assert_eq!(played.ending.unwrap().usage.completion_tokens, count);
    }
}

#[test]
fn only_ids_confirm_the_markers_in_text() {
    let play = |ids: Vec<u32>| {
        let script = vec![
            Ok(Output::Text {
                text: "<think>".into(),
                ids,
            }),
            Ok(Output::Text {
                text: "Hm.".into(),
                ids: vec![],
            }),
            end(true),
        ];
        let model = byte_model(PLAIN_TEMPLATE, &["<think>", "</think>"]);
        Stage::new(&model, IDS, move |_| script.clone())
            .play(request(json!({})))
            .reply
    };
    assert_eq!(play(vec![END + 1]).reasoning, "Hm.");
    assert_eq!(play(vec![60]).content, "<think>Hm.");
}

#[test]
fn a_stop_string_ends_the_text_however_it_is_cut() {
    let model = byte_model(PLAIN_TEMPLATE, &["<b>"]);
    let tokens: Vec<u32> = "aé ENé EN"
        .bytes()
        .map(u32::from)
        .chain([END + 1])
        .chain("rest".bytes().map(u32::from))
        .collect();
    for (stops, content, matched) in [
        (json!(["EN<", "never"]), "aé ENé ", Some("EN<")),
        (json!(["b>r"]), "aé ENé EN<", Some("b>r")),
        (json!(["é EN<b", "Né"]), "aé E", Some("Né")),
        (json!(["rests", ""]), "aé ENé EN<b>rest", None),
    ] {
        for size in [1, 2, 100] {
            let script: Script = tokens
                .chunks(size)
                .map(|ids| Ok(Output::Ids(ids.into())))
                .chain([end(true)])
                .collect();
            let played = Stage::new(&model, IDS, move |_| script.clone())
                .play(request(json!({"stop": stops})));
            assert_eq!(played.reply.content.trim_end(), content.trim_end());
            assert_eq!(played.reason(), "stop");
            assert_eq!(played.ending.unwrap().stop_string.as_deref(), matched);
        }
    }
}

#[test]
fn a_call_that_is_cut_off_is_never_complete() {
    let half = || characters(&CALL[..CALL.find("12").unwrap() + 1]);
    let failure = Error::Upstream {
        status: 504,
        code: None,
        message: "stalled".into(),
    };
    let by_limit = play_text(json!({}), [half(), vec![end(false)]].concat());
    let by_stop = play_text(json!({"stop": "2}"}), saying(CALL));
    assert_eq!([by_limit.reason(), by_stop.reason()], ["length", "stop"]);
    let by_error = play_text(json!({}), [half(), vec![Err(failure.clone())]].concat());
    assert_eq!(by_error.ending, Err(failure));
    let by_silence = play_text(json!({}), half());
    assert!(matches!(
        by_silence.ending,
        Err(Error::Upstream { status: 502, .. })
    ));
    for played in [by_limit, by_stop, by_error, by_silence] {
        assert!(played.events.contains(&Event::Delta(Delta::CallEnd {
            index: 0,
            complete: false,
            status: toolsift::CallStatus::CutOff
        })));
        assert!(
            played.reply.tool_calls[0]
                .arguments
                .parse::<Value>()
                .is_err()
        );
    }
}

#[test]
fn a_turn_without_parallel_calls_ends_at_its_first() {
    let twice = || saying(&format!("{CALL}\n{CALL}"));
    assert_eq!(play_text(json!({}), twice()).reply.tool_calls.len(), 2);
    let played = play_text(json!({"parallel_tool_calls": false}), twice());
    assert_eq!(
        (played.reply.tool_calls.len(), played.reason()),
        (1, "tool_calls")
    );
}

#[test]
fn with_tool_choice_none_no_tool_is_offered_or_called() {
    let played = play_text(json!({"tool_choice": "none"}), saying(CALL));
    assert!(!played.prompt_text().contains("<tools>"));
    assert_eq!(
        (played.reply.content.as_str(), played.reason()),
        (CALL, "stop")
    );
}

#[test]
fn without_a_grammar_the_prompt_opens_the_call() {
    let required = play_text(
        json!({"tool_choice": "required"}),
        saying("g\", \"arguments\": {}}\n</tool_call>"),
    );
    assert!(
        required
            .prompt_text()
            .ends_with("<|end_of_role|><tool_call>\n{\"name\": \"")
    );
    assert_eq!(
        (
            required.reply.tool_calls[0].name.as_str(),
            required.reason()
        ),
        ("g", "tool_calls")
    );

    let named = play_text(
        json!({"tool_choice": {"type": "function", "function": {"name": "f"}}}),
        saying(" {\"n\": 1}}"),
    );
    assert!(
        named
            .prompt_text()
            .ends_with("{\"name\": \"f\", \"arguments\":")
    );
    assert_eq!(
        named.reply.tool_calls[0]
            .arguments
            .parse::<Value>()
            .unwrap(),
        json!({"n": 1})
    );
}

#[test]
fn a_call_that_breaks_a_strict_schema_is_withheld() {
    let played = play_text(json!({"strict": true}), saying(CALL));
    assert!(
        matches!(&played.ending, Err(Error::InvalidOutput(cause)) if cause.contains("$.n does not satisfy `maximum`"))
    );
    assert!(!played.reply.tool_calls[0].complete);
    assert!(
        played.reply.tool_calls[0]
            .arguments
            .parse::<Value>()
            .is_err()
    );
}

#[test]
fn without_a_grammar_an_answer_is_opened_and_checked() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string", "pattern": "^[a-c]+$"}}, "required": ["id"]});
    let body = json!({"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}});
    let play = |text: &'static str| {
        Stage::new(&GRANITE, TEXT, move |_| saying(text)).play(request(body.clone()))
    };
    let good = play("\"id\": \"abc\"}");
    assert!(good.prompt_text().contains("^[a-c]+$") && good.prompt_text().ends_with('{'));
    assert_eq!(
        (good.reply.content.as_str(), good.reason()),
        ("{\"id\": \"abc\"}", "stop")
    );
    for bad in ["\"id\": \"abd\"}", "}", "\"id\": 1}", "nonsense"] {
        assert!(
            matches!(play(bad).ending, Err(Error::InvalidOutput(_))),
            "{bad}"
        );
    }
}

#[test]
fn a_request_may_choose_its_parser() {
    let stage = Stage::new(&GRANITE, TEXT, |_| {
        saying("<tool_call>f<arg_key>n</arg_key><arg_value>1</arg_value></tool_call>")
    });
    let with_parser = |name: &str| toolsift_api::Request {
        parser: Some(name.into()),
        ..with_tool(json!({}))
    };
    assert_eq!(
        stage.play(with_parser("glm47")).reply.tool_calls[0].name,
        "f"
    );
    assert!(
        stage
            .try_play(with_parser("glm48"))
            .is_err_and(|error| error.to_string().contains("nearest"))
    );
}
