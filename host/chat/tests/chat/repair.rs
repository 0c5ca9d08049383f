//! Repair, with a generator that first writes a broken turn and then goes on as it meant to.

use serde_json::{Value, json};
use toolsift::{Delta, Tool};
use toolsift_api::{Error, Event, Request};
use toolsift_chat::{Capabilities, Job, Options, Output, Prompt};
use toolsift_schema::MaskCompiler;
use toolsift_template::{Model, Piece};

use crate::support::*;

const HERMES_TAGS: [&str; 4] = ["<think>", "</think>", "<tool_call>", "</tool_call>"];

/// The output that the job's prompt ends with.
fn prefill(model: &Model, job: &Job) -> String {
    let prompt = match &job.prompt {
        Prompt::Ids(ids) => byte_text(model, ids).replace(['«', '»'], ""),
        Prompt::Text(text) => text.clone(),
        Prompt::Multimodal(prompt) => prompt.text.clone(),
    };
    prompt.split_once("<|assistant|>").unwrap().1.into()
}

/// Writes `text` and ends the turn. Any grammar must allow that.
fn write(model: &Model, job: &Job, text: &str) -> Script {
    if let Prompt::Text(_) = job.prompt {
        return saying(text);
    }
    let pieces = model.control_tokens().split(text).into_iter();
    let ids = pieces.flat_map(|piece| match piece {
        Piece::Text(text) => text.bytes().map(u32::from).collect(),
        Piece::Token(id) => vec![id],
    });
    let mut ids: Vec<u32> = ids.chain([END]).collect();
    if let Some(constraint) = &job.constraint {
        let mut masks = MaskCompiler::new(model)
            .unwrap()
            .compile(constraint)
            .unwrap();
        for (index, &id) in ids.iter().enumerate() {
            let is_allowed = masks.allowed().unwrap()[id as usize / 32] >> (id % 32) & 1 == 1;
            assert!(
                is_allowed,
                "after {:?}, token {index} of {text:?} is forbidden",
                prefill(model, job)
            );
            if id != END {
                masks.accept(id).unwrap();
            }
        }
    }
    let limit = job.max_tokens.map_or(usize::MAX, |most| most as usize);
    let stopped = ids.len() <= limit;
    ids.truncate(limit);
    vec![Ok(Output::Ids(ids)), end(stopped)]
}

/// Writes `broken`. From a repair's prompt it goes on with the first of `meant` that fits.
fn stage(model: &Model, capabilities: Capabilities, broken: &str, meant: &[String]) -> Stage {
    let (own, broken, meant) = (model.clone(), broken.to_owned(), meant.to_vec());
    Stage::new(model, capabilities, move |job| {
        let written = prefill(&own, job);
        if written.is_empty() {
            return write(&own, job, &broken);
        }
        let rest = meant.iter().find_map(|text| text.strip_prefix(&written));
        write(
            &own,
            job,
            rest.unwrap_or_else(|| panic!("{written:?} starts none of {meant:?}")),
        )
    })
}

/// The complete calls, as the deltas add up to them.
fn calls(played: &Played) -> Value {
    assert_eq!(
        played.ending.as_ref().map(|finish| &finish.message),
        Ok(&played.reply)
    );
    let calls = played.reply.tool_calls.iter().filter(|call| call.complete);
    calls.map(|call| json!({"name": call.name, "arguments": call.arguments.parse::<Value>().unwrap()})).collect()
}

fn save_request(mut body: Value) -> Request {
    let strict = body.as_object_mut().unwrap().remove("strict").is_some();
    let properties = json!({
        "path": {"type": "string"},
        "body": {"type": "string"},
        "mode": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": ["body"]});
    body["tools"] = json!([
        tool("save", parameters, strict),
        tool("wait", json!({}), false)
    ]);
    Request {
        parser: Some("hermes".into()),
        ..request(body)
    }
}

/// A call to `save` that has `rest` after its name.
fn save(rest: &str) -> String {
    format!("<tool_call>\n{{\"name\": \"save\", \"arguments\": {rest}\n</tool_call>")
}

fn hermes_model() -> Model {
    byte_model(PLAIN_TEMPLATE, &HERMES_TAGS)
}

#[test]
fn outputs_that_no_parser_can_mend_become_what_was_meant() {
    for line in include_str!("../../../../tests/repair/unmendable.jsonl").lines() {
        let case: Value = line.parse().unwrap();
        let (id, call) = (&case["id"], &case["meant"][0]);
        let parser = CATALOG.find(case["parser"].as_str().unwrap()).unwrap();
        let arguments = call["arguments"].as_object().unwrap();
        let reversed = arguments.clone().into_iter().rev().collect();
        let framing = parser.dialect().framing.as_ref().unwrap();
        let meant = [arguments, &reversed]
            .map(|arguments| framing.render(&[(call["name"].as_str().unwrap(), arguments)]));
        let tags = fixed_tags(&parser);
        let model = byte_model(
            PLAIN_TEMPLATE,
            &Vec::from_iter(tags.iter().map(String::as_str)),
        );
        for capabilities in [IDS, TEXT] {
            let played = stage(&model, capabilities, case["text"].as_str().unwrap(), &meant).play(
                request(json!({"tools": case["tools"], "parser": case["parser"]})),
            );
            assert_eq!(calls(&played), case["meant"], "{id}");
            assert_eq!(
                (played.reply.content.trim(), played.reason()),
                ("", "tool_calls"),
                "{id}"
            );
        }
    }
}

#[test]
fn a_broken_string_keeps_its_whole_value() {
    for (broken, meant) in [
        // Quotes that are not escaped.
        (
            r#"{"body": "print("hi")"}}"#,
            r#"{"body": "print(\"hi\")"}}"#,
        ),
        (
            r#"{"body": "print(\"hi")"}}"#,
            r#"{"body": "print(\"hi\")"}}"#,
        ),
        (
            r#"{"body": "a.split(",") or b"}}"#,
            r#"{"body": "a.split(\",\") or b"}}"#,
        ),
        (
            r#"{"body": "f(\"a", "b\") + 1"}}"#,
            r#"{"body": "f(\"a\", \"b\") + 1"}}"#,
        ),
        (
            r#"{"body": "x = {\"a\": \"b"} + y"}}"#,
            r#"{"body": "x = {\"a\": \"b\"} + y"}}"#,
        ),
        (
            r#"{"tags": ["a", "say "hi" now"], "body": "b"}}"#,
            r#"{"tags": ["a", "say \"hi\" now"], "body": "b"}}"#,
        ),
        // Strings that are not closed.
        (r#"{"body": "f(\"a\")}}"#, r#"{"body": "f(\"a\")"}}"#),
        (r#"{"body": "f(\"a\")\"}}"#, r#"{"body": "f(\"a\")"}}"#),
        (
            r#"{"body": "{\"a\": [1]}}}"#,
            r#"{"body": "{\"a\": [1]}"}}"#,
        ),
        (
            r#"{"path": "a.txt, "body": "b"}}"#,
            r#"{"path": "a.txt", "body": "b"}}"#,
        ),
        // Wrong closers, and values of the wrong type.
        (r#"{"body": "b")])"#, r#"{"body": "b"}}"#),
        (
            r#"{"body": "b", "mode": "rw"}}"#,
            r#"{"body": "b", "mode": 6}}"#,
        ),
        (
            r#"{"body": "b", "mode": 6.5}}"#,
            r#"{"body": "b", "mode": 6}}"#,
        ),
        (r#"{"body": ["b"]}}"#, r#"{"body": "b"}}"#),
    ] {
        let text = |arguments| format!("<think>\nSo.\n</think>\n\nOn it.\n{}", save(arguments));
        for capabilities in [IDS, TEXT] {
            let played = stage(&hermes_model(), capabilities, &text(broken), &[text(meant)])
                .play(save_request(json!({})));
            let arguments: Value = meant[..meant.len() - 1].parse().unwrap();
            assert_eq!(
                calls(&played),
                json!([{"name": "save", "arguments": arguments}]),
                "{broken}"
            );
            assert_eq!(
                (played.reply.reasoning.trim(), played.reply.content.trim()),
                ("So.", "On it.")
            );
            assert_eq!(played.repairs.len(), 1, "{broken}");
        }
    }
}

#[test]
fn a_model_that_had_ended_its_turn_cannot_add_a_call() {
    let (unclosed, closed) = (save(r#"{"body": "a}}"#), save(r#"{"body": "a"}}"#));
    let allows_another = |broken: &str| {
        let played = stage(&hermes_model(), IDS, broken, std::slice::from_ref(&closed))
            .play(save_request(json!({})));
        let rest = played.repairs[0].constraint.clone().unwrap();
        rest.after(&format!("}}}}\n</tool_call>\n{closed}"))
            .is_some()
    };
    assert!(!allows_another(&unclosed));
    assert!(allows_another(&format!("{unclosed}\n{closed}")));
}

#[test]
fn a_quotation_that_a_repair_opened_is_closed() {
    let meant = [
        save(r#"{"body": "echo \"a\""}}"#),
        save(r#"{"body": "echo \"a"}}"#),
    ];
    let (broken, [whole, careless]) = (save(r#"{"body": "echo "a"}}"#), meant);
    let played =
        stage(&hermes_model(), IDS, &broken, &[careless, whole]).play(save_request(json!({})));
    assert_eq!(calls(&played)[0]["arguments"]["body"], "echo \"a\"");
}

#[test]
fn the_calls_around_a_broken_one_are_kept() {
    let turn = |second: &str| {
        [r#"{"body": "a"}}"#, second, r#"{"body": "c"}}"#]
            .map(save)
            .join("\n")
    };
    let meant = [turn(r#"{"body": "\"b\" too"}}"#)];
    for broken in [
        turn(r#"{"body": ""b" too"}}"#),
        turn(r#"{"body": 1}}"#),
        turn("").replacen("\"name\": \"save\", \"arguments\": \n", "name=save>\n", 1),
    ] {
        let played = stage(&hermes_model(), IDS, &broken, &meant).play(save_request(json!({})));
        let bodies = calls(&played)
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call["arguments"]["body"].clone())
            .collect::<Value>();
        assert_eq!(bodies, json!(["a", "\"b\" too", "c"]), "{broken}");
        let ids: std::collections::HashSet<_> = played
            .reply
            .tool_calls
            .iter()
            .map(|call| &call.id)
            .collect();
        assert_eq!((ids.len(), played.reply.content.trim()), (3, ""));
    }
}

#[test]
fn a_turn_that_ends_inside_a_call_goes_on_in_every_framed_format() {
    let arguments = json!({"path": "é.txt", "body": "say \"hi\"\n  twice", "mode": 6});
    let mut random = fastrand::Rng::with_seed(14);
    for parser in CATALOG.parsers() {
        let Some(framing) = &parser.dialect().framing else {
            continue;
        };
        let model = byte_model(PLAIN_TEMPLATE, &[]);
        let request = Request {
            parser: Some(parser.dialect().name.clone()),
            ..save_request(json!({}))
        };
        let reasoning = parser
            .dialect()
            .reasoning
            .first()
            .filter(|block| block.open.is_empty());
        let meant = format!(
            "{}{}",
            reasoning.map_or("", |block| &block.close),
            framing.render(&[("save", arguments.as_object().unwrap())])
        );
        let (start, end) = (meant.find(".txt").unwrap(), meant.find("twice").unwrap());
        let cuts = [
            start + 2,
            end + 2,
            meant.floor_char_boundary(random.usize(start..end)),
        ];
        for cut in cuts {
            let played = stage(&model, TEXT, &meant[..cut], std::slice::from_ref(&meant))
                .play(request.clone());
            // In some formats, a turn that ends after a whole value completes its call.
            if !played.repairs.is_empty() || cut != cuts[2] {
                assert_eq!(
                    calls(&played)[0]["arguments"],
                    arguments,
                    "{:?}",
                    &meant[..cut]
                );
            }
        }
    }
}

#[test]
fn a_format_without_a_framing_goes_on_from_the_models_own_text() {
    let field = json!({"open": "<act>", "close": "</act>", "repeats": true, "content": "json",
                       "transform": {"type": "function", "function": "{content}"}});
    let response_template =
        json!({"start_anchor": "<|assistant|>", "fields": {"tool_calls": field, "content": {}}});
    let config = json!({"chat_template": PLAIN_TEMPLATE, "response_template": response_template});
    let model = configured_byte_model(config, &["<act>", "</act>"]);
    let turn = |second: &str| {
        let call = |arguments| format!(r#"<act>{{"name":"save","arguments":{arguments}</act>"#);
        format!("On it. {}{}", call(r#"{"body":"a"}}"#), call(second))
    };
    let meant = [turn(r#"{"body":"say \"hi\" now","mode":6}}"#)];
    for broken in [
        r#"{"body":"say "hi" now","mode":6}}"#,
        r#"{"body":"say \"hi\" now}}"#,
        r#"{"body":"say \"hi\" now","mode":"rw"}}"#,
    ] {
        for capabilities in [IDS, TEXT] {
            let request = Request {
                parser: None,
                ..save_request(json!({}))
            };
            let played = stage(&model, capabilities, &turn(broken), &meant).play(request);
            assert_eq!(
                calls(&played)[1]["arguments"],
                json!({"body": "say \"hi\" now", "mode": 6}),
                "{broken}"
            );
            assert_eq!(played.reply.content.trim(), "On it.");
        }
    }
}

#[test]
fn a_strict_call_is_written_again_from_the_value_that_fails() {
    let (broken, meant) = (
        r#"{"body": "b", "tags": ["x", "x"]}}"#,
        r#"{"body": "b", "tags": ["x", "y"]}}"#,
    );
    for capabilities in [IDS, TEXT] {
        let model = hermes_model();
        let played = stage(&model, capabilities, &save(broken), &[save(meant)])
            .play(save_request(json!({"strict": true})));
        assert_eq!(calls(&played)[0]["arguments"]["tags"], json!(["x", "y"]));
        assert!(prefill(&model, &played.repairs[0]).ends_with(r#"["x","#));
    }
    let played = stage(
        &hermes_model(),
        TEXT,
        &save(r#"{"path": "p"}}"#),
        &[save(r#"{"path": "p", "body": "b"}}"#)],
    )
    .play(save_request(json!({"strict": true})));
    assert_eq!(
        calls(&played)[0]["arguments"],
        json!({"path": "p", "body": "b"})
    );
}

#[test]
fn after_the_last_attempt_the_fault_stands() {
    let model = hermes_model();
    let invalid = save(r#"{"body": "b", "tags": ["x", "x"]}}"#);
    let body = json!({"strict": true, "seed": 5, "temperature": 0});
    let played =
        stage(&model, TEXT, &invalid, std::slice::from_ref(&invalid)).play(save_request(body));
    assert!(matches!(played.ending, Err(Error::InvalidOutput(_))));
    assert!(!played.reply.tool_calls[0].complete);
    let sampling = played.repairs.iter().map(|job| {
        (
            job.sampling.seed.unwrap(),
            job.sampling.temperature.unwrap(),
        )
    });
    let retries = (7..14).map(|seed| (seed, 0.8));
    assert_eq!(
        Vec::from_iter(sampling),
        Vec::from_iter([(5, 0.0)].into_iter().chain(retries))
    );

    let own = model.clone();
    let never_escapes = Stage::new(&model, IDS, move |job| {
        let free = Job {
            constraint: None,
            ..job.clone()
        };
        let opening = "<tool_call>\n{\"name\": \"save\", \"arguments\": {\"body\": \"";
        let opening = if prefill(&own, job).is_empty() {
            opening
        } else {
            ""
        };
        write(
            &own,
            &free,
            &format!("{opening} a \"b and so on and on and on"),
        )
    });
    let played = never_escapes.play(save_request(json!({})));
    let under_grammar = played.repairs.iter().map(|job| job.constraint.is_some());
    assert_eq!(
        Vec::from_iter(under_grammar),
        [&[false; 7][..], &[true]].concat()
    );
    assert_eq!((calls(&played), played.reason()), (json!([]), "length"));
    assert_eq!(
        played
            .events
            .iter()
            .filter(|event| **event == Event::Repair)
            .count(),
        8
    );
}

#[test]
fn usage_and_the_token_limit_cover_all_the_attempts() {
    let model = hermes_model();
    let broken = "<tool_call>\n{\"name\": \"save\", \"arguments\": {\"body\": \"b";
    let stage = stage(&model, IDS, broken, &[save(r#"{"body": "bcd"}}"#)]);
    let first = broken.len() - "<tool_call>".len() + 2;
    let second = "cd\"}}\n".len() + 2;

    let played = stage.play(save_request(json!({"max_tokens": 100})));
    let usage = played.ending.as_ref().unwrap().usage;
    assert_eq!(
        (usage.prompt_tokens, usage.completion_tokens),
        (played.prompt_ids().len(), first + second)
    );
    assert_eq!(played.repairs[0].max_tokens, Some(100 - first as u32));

    for (limit, repairs) in [(first, 0), (first + 1, 1)] {
        let played = stage.play(save_request(json!({"max_tokens": limit})));
        assert_eq!((played.repairs.len(), played.reason()), (repairs, "length"));
        assert_eq!(played.ending.unwrap().usage.completion_tokens, limit);
    }
}

#[test]
fn a_value_cannot_become_a_control_token_in_a_repairs_prompt() {
    let (model, text) = (hermes_model(), "a <|fin|> b");
    let bytes = |text: &str| Vec::from_iter(text.bytes().map(u32::from));
    let call = format!("\n{{\"name\": \"save\", \"arguments\": {{\"body\": \"{text}");
    let ids = [bytes(text), vec![END + 3], bytes(&call)].concat();
    let played = Stage::new(&model, IDS, move |job| match job.constraint {
        None => vec![Ok(Output::Ids(ids.clone())), end(true)],
        Some(_) => vec![end(false)],
    })
    .play(save_request(json!({})));
    let Prompt::Ids(prompt) = &played.repairs[0].prompt else {
        panic!()
    };
    assert!(
        byte_text(&model, prompt).ends_with(&format!("<|assistant|>{text}«<tool_call>»{call}"))
    );
}

#[test]
fn text_that_only_mentions_a_call_is_not_repaired() {
    for text in [
        "Wrap it in <tool_call> and name \"save\" there.",
        "Like so:\n```xml\n<invoke name=\"save\">\n</invoke>\n```\nThat is all.",
        "Use `<function=save>` for that.",
        "<input name=\"save\"> is a field, and 1 < 2.",
        "<call>burn<arg><call>save</call></arg></call>",
        "<function_calls>\n<invoke name=\"other\">\n</invoke>",
        "<tool_call>\n{\"name\" \"unknown\" \"arguments\" {\"body\": 1",
    ] {
        let played = stage(&hermes_model(), TEXT, text, &[]).play(save_request(json!({})));
        assert_eq!((&*played.reply.content, played.repairs.len()), (text, 0));
    }
}

#[test]
fn a_string_streams_while_its_closing_quote_waits() {
    let text = save(r#"{"path": "a b", "body": "cd"}}"#);
    let played = stage(&hermes_model(), TEXT, &text, &[]).play(save_request(json!({})));
    let arguments = played.events.iter().filter_map(|event| match event {
        Event::Delta(Delta::Arguments { text, .. }) => Some(text.as_str()),
        _ => None,
    });
    let arguments = Vec::from_iter(arguments);
    assert!(
        arguments.contains(&" b") && arguments.ends_with(&["d", "\"}"]),
        "{arguments:?}"
    );
}

/// A repair is refused here, so that every case shows what the gate does to it on its own.
#[test]
fn holding_back_changes_no_message() {
    let model = byte_model(PLAIN_TEMPLATE, &[]);
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases")).unwrap();
    let paths = files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("jsonl".as_ref()));
    let text: String = paths
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let written = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let [on, off] = [true, false].map(|repair| {
        let written = written.clone();
        let options = Options {
            repair,
            ..Options::default()
        };
        Stage::with_options(&model, TEXT, options, move |_| {
            saying(&written.lock().unwrap())
        })
    });
    let (mut compared, mut repaired) = (0, Vec::new());
    for case in text.lines().map(|line| line.parse::<Value>().unwrap()) {
        let (Some(text), Some(_), None) = (
            case["text"].as_str(),
            case.get("tools"),
            case.get("options"),
        ) else {
            continue;
        };
        *written.lock().unwrap() = text.into();
        let request = Request {
            tools: serde_json::from_value::<Vec<Tool>>(case["tools"].clone()).unwrap(),
            ..request(json!({"parser": case["parser"]}))
        };
        let [with, without] = [&on, &off].map(|stage| stage.play(request.clone()));
        if !with.repairs.is_empty() {
            let has_fault = without.reply.tool_calls.iter().any(|call| !call.complete);
            repaired.extend((!has_fault).then(|| format!("{} {text:?}", case["id"])));
            continue;
        }
        let message = |played: Played| {
            let mut message = played.reply;
            message
                .tool_calls
                .iter_mut()
                .for_each(|call| call.id.clear());
            (message.reasoning, message.content, message.tool_calls)
        };
        assert_eq!(message(with), message(without), "{}", case["id"]);
        compared += 1;
    }
    println!("{}", repaired.join("\n"));
    assert!(compared > 1000, "{compared}");
}
