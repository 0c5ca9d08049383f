//! The case files give the same messages through the server as through `toolsift parse`.

use std::fs;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::client::{Api, Reply};
use crate::support::granite::{Granite, MODEL};
use crate::support::process::{self, TOOLSIFT};
use crate::support::replay::{Ending, Kind, Script};
use crate::with;

/// A template that ends inside the reasoning block of the parser that `opened_for` names.
fn template() -> String {
    let catalog = toolsift::Parsers::builtin().unwrap().catalog();
    let opener = |parser: &toolsift::Parser| {
        let dialect = parser.dialect();
        let open = &dialect.reasoning.first()?.open;
        Some(format!(
            "{{% if opened_for == '{}' %}}{open}{{% endif %}}",
            dialect.name
        ))
    };
    let openers: String = catalog.parsers().filter_map(opener).collect();
    "{{ tools | tojson }}{{ messages | tojson }}".to_owned() + &openers
}

/// The cases, each with only what a request can say, and with both its text and its tokens.
fn cases(granite: &Granite, kind: Kind) -> Vec<Value> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases");
    let mut cases = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path
            .extension()
            .is_none_or(|extension| extension != "jsonl")
        {
            continue;
        }
        for line in fs::read_to_string(path).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            // A dialect's options come from the checkpoint, and not from a request.
            if case.get("options").is_some() {
                continue;
            }
            let chunks = Vec::<String>::deserialize(&case["chunks"]).unwrap_or_default();
            let text = case["text"].as_str().map_or(chunks.concat(), str::to_owned);
            let mut ids =
                Vec::deserialize(&case["token_ids"]).unwrap_or_else(|_| granite.encode(&text));
            // An upstream that sends text never sends the start of a character.
            while matches!(kind, Kind::LlamaServer | Kind::OpenAi)
                && granite.decode(&ids).ends_with(char::REPLACEMENT_CHARACTER)
            {
                ids.pop();
            }
            cases.push(json!({
                "id": case["id"],
                "parser": case["parser"],
                "tools": case.get("tools").cloned().unwrap_or_else(|| called_tools(&case)),
                "reasoning_open": case["reasoning_open"] == true,
                "finish": case.get("finish").unwrap_or(&json!("stop")),
                "text": granite.decode(&ids),
                "token_ids": ids,
            }));
        }
    }
    cases
}

/// A request cannot leave the list of tools open, so such a case is offered those that it calls.
fn called_tools(case: &Value) -> Value {
    let calls = case["expect"]["tool_calls"].as_array().unwrap();
    let mut names: Vec<_> = calls.iter().map(|call| call["name"].as_str()).collect();
    names.sort();
    names.dedup();
    names
        .iter()
        .map(|name| json!({"type": "function", "function": {"name": name}}))
        .collect()
}

/// What `toolsift parse` makes of each case, given its text or else its tokens.
fn parse(cases: &[Value], as_text: bool) -> Vec<Value> {
    let line = |case: &Value| {
        let mut case = case.clone();
        case.as_object_mut()
            .unwrap()
            .remove(if as_text { "token_ids" } else { "text" });
        format!("{case}\n")
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cases.iter().map(line).collect::<String>()).unwrap();
    let mut command = Command::new(TOOLSIFT);
    let output = command
        .args(["parse", "--jsonl", "--tokenizer", MODEL])
        .arg(file.path())
        .output();
    let output = String::from_utf8(output.unwrap().stdout).unwrap();
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

async fn check(kind: Kind, api: Api) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, template()).unwrap();
    let flags = [
        "--no-repair",
        "--chat-template",
        file.path().to_str().unwrap(),
    ];
    let (replay, gateway) = process::start(kind, &flags).await;
    let parsers = toolsift::Parsers::builtin().unwrap();
    let cases = cases(replay.granite(), kind);
    let parsed = parse(&cases, kind == Kind::OpenAi);
    assert!(cases.len() > 1000 && parsed.len() == cases.len());

    for (case, parsed) in cases.iter().zip(parsed) {
        let id = &case["id"];
        assert!(parsed["error"].is_null(), "{id}: {parsed}");
        let mut expected = Reply::default();
        expected.add_message(&parsed["message"]);
        let ending = if case["finish"] == "length" {
            Ending::Length
        } else {
            Ending::Stop
        };
        let tokens = Vec::deserialize(&case["token_ids"]).unwrap();
        let seed = replay.add(Script {
            tokens,
            ending,
            ..Script::default()
        });
        let parser = parsers.find(case["parser"].as_str().unwrap()).unwrap();
        let opened_for = (case["reasoning_open"] == true).then_some(&parser.dialect().name);
        let settings = json!({"tool_call_parser": case["parser"], "chat_template_kwargs": {"opened_for": opened_for}});

        for stream in [true, false] {
            let request = api.request(seed, case["tools"].as_array().unwrap(), stream);
            let answer = gateway.ask(api, &with(request, settings.clone())).await;
            let (reply, place) = (&answer.reply, format!("{id}, stream {stream}: {answer:?}"));
            assert_eq!(answer.status, 200, "{place}");
            assert_eq!(reply.reasoning, expected.reasoning, "{place}");
            assert_eq!(reply.content, expected.content, "{place}");
            assert_eq!(reply.done_calls(), expected.done_calls(), "{place}");
            if stream {
                assert_eq!(reply.calls, expected.calls, "{place}");
                let cut_off = expected.calls.iter().any(|call| !call.done);
                assert_eq!(
                    answer.error["code"] == "incomplete_tool_call",
                    cut_off,
                    "{place}"
                );
            }
            if api == Api::Chat {
                assert_eq!(answer.finish, parsed["finish_reason"], "{place}");
            }
        }
    }
}

#[tokio::test]
async fn through_vllm() {
    check(Kind::Vllm, Api::Chat).await;
}

#[tokio::test]
async fn through_sglang() {
    check(Kind::Sglang, Api::Chat).await;
}

#[tokio::test]
async fn through_llama_server() {
    check(Kind::LlamaServer, Api::Chat).await;
}

#[tokio::test]
async fn through_plain_completions() {
    check(Kind::OpenAi, Api::Chat).await;
}

#[tokio::test]
async fn as_responses() {
    check(Kind::Vllm, Api::Responses).await;
}

#[tokio::test]
async fn as_messages() {
    check(Kind::Vllm, Api::Messages).await;
}
