//! Finding out what happened to a request: its id, the log, the record and `render`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::support::client::{Api, Api::Chat};
use crate::support::granite::MODEL;
use crate::support::process::{self, Gateway, TOOLSIFT};
use crate::support::replay::{Ending, Kind, Script};
use crate::{CALL, HALF_CALL, full_turn, tools, with};

async fn ask_as(gateway: &Gateway, id: &str, api: Api, body: &Value) {
    let request = gateway.post(api.path()).header("x-request-id", id);
    let response = request.json(body).send().await.unwrap();
    assert_eq!(response.headers()["x-request-id"], id);
    response.bytes().await.unwrap();
}

/// Stops the gateway, and gives its log.
async fn stop(gateway: Gateway) -> String {
    gateway.terminate();
    gateway.finish().await.1
}

fn json_lines(text: &str) -> Vec<Value> {
    let read = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(read).collect()
}

fn run(args: &[&str], input: &str) -> Output {
    let mut command = Command::new(TOOLSIFT);
    command.args(args).stdin(Stdio::piped());
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap()
}

fn printed(args: &[&str], input: &str) -> String {
    let output = run(args, input);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test]
async fn every_route_returns_an_id() {
    let (_replay, gateway) = process::start(Kind::Vllm, &["--api-key", "secret"]).await;
    let mut made = Vec::new();
    for path in [
        "/health",
        "/ready",
        "/v1/models",
        "/v1/messages",
        "/nowhere",
    ] {
        let id_for = async |given: &str| {
            let request = gateway.get(path).header("x-request-id", given);
            request.send().await.unwrap().headers()["x-request-id"].clone()
        };
        assert_eq!(id_for("mine-1").await, "mine-1");
        made.extend([id_for("two words").await, id_for(&"a".repeat(201)).await]);
    }
    assert!(made.iter().all(|id| id.as_bytes().starts_with(b"req_")));
    made.sort();
    made.dedup();
    assert_eq!(made.len(), 10);
}

#[tokio::test]
async fn a_request_leaves_one_line_without_content() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--log-format", "json"]).await;
    let mended = replay.add_text(&full_turn().replace("}}", ",}}"), Ending::Stop);
    for (api, stream) in Api::ALL.into_iter().zip([true, false, true]) {
        ask_as(
            &gateway,
            api.path(),
            api,
            &api.request(mended, &tools(), stream),
        )
        .await;
    }
    let cut = replay.add_text("One", Ending::Cut);
    ask_as(&gateway, "cut", Chat, &Chat.request(cut, &[], true)).await;
    ask_as(&gateway, "empty", Chat, &json!({})).await;

    let log = stop(gateway).await;
    assert!(
        !["eather", "rich", "moment"]
            .iter()
            .any(|word| log.contains(word)),
        "{log}"
    );
    let lines = json_lines(&log);
    let expect = |id: &str, members: Value| {
        let own: Vec<_> = lines.iter().filter(|line| line["id"] == id).collect();
        assert_eq!(own.len(), 1, "{log}");
        assert_eq!(with(own[0].clone(), members), *own[0]);
        assert!(own[0]["total_ms"].is_number());
        own[0]
    };
    for (api, name) in Api::ALL
        .into_iter()
        .zip(["chat_completions", "responses", "messages"])
    {
        let members = json!({
            "api": name, "status": 200, "parser": "hermes", "finish": "tool_calls", "calls": 1,
            "diagnostics": "mended", "prompt_tokens": 7777, "cached_tokens": 7000,
        });
        let line = expect(api.path(), members);
        assert!(line["first_token_ms"].is_number() && line["completion_tokens"].is_number());
    }
    expect(
        "cut",
        json!({"level": "WARN", "status": 502, "code": "upstream_cut"}),
    );
    expect("empty", json!({"status": 400, "code": "invalid_request"}));
}

#[tokio::test]
async fn a_log_that_nobody_reads_stalls_nothing() {
    let (_replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let paused = gateway.log.lock().await;
    for _ in 0..2000 {
        assert_eq!(gateway.get("/nowhere").send().await.unwrap().status(), 404);
    }
    drop(paused);
    assert_eq!(stop(gateway).await.matches("status=404").count(), 2000);
}

/// This is the path that docs/debugging.md describes.
#[tokio::test]
async fn the_wrong_parser_is_counted_logged_and_found() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("failures.jsonl");
    let flags = [
        "--tool-call-parser",
        "mistral",
        "--no-repair",
        "--record-failures",
        text(&file),
    ];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    for (id, output) in [
        ("prose", "It is sunny."),
        ("quoted", "Calls start with `<tool_call>`."),
        ("lost", CALL),
    ] {
        let request = Chat.request(replay.add_text(output, Ending::Stop), &tools(), true);
        ask_as(&gateway, id, Chat, &request).await;
    }
    let series = "toolsift_markers_without_call_total{parser=\"mistral\"}";
    assert_eq!(gateway.metric(series).await, 1.0);

    let log = stop(gateway).await;
    let lines: Vec<_> = log
        .lines()
        .filter(|line| line.contains("id=\"lost\""))
        .collect();
    assert!(
        lines[0].contains("WARN") && lines[0].contains("marker=\"<tool_call>\""),
        "{log}"
    );
    assert!(
        lines[1].contains("calls=0 diagnostics=\"marker_without_call\""),
        "{log}"
    );
    let records = json_lines(&fs::read_to_string(file).unwrap());
    assert_eq!((records.len(), &records[0]["id"]), (1, &json!("lost")));
    let output = records[0]["text"].as_str().unwrap();
    assert!(printed(&["detect", "--output", "-"], output).contains("hermes"));
}

#[tokio::test]
async fn a_recorded_turn_replays_to_its_result() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("turns.jsonl");
    fs::write(&file, "").unwrap();
    let (replay, gateway) = process::start(Kind::Vllm, &["--record", text(&file)]).await;
    let mut turns = Vec::new();
    for (output, ending) in [
        (full_turn(), Ending::Stop),
        (CALL.replace("}}", ",}}"), Ending::Stop),
        (HALF_CALL.into(), Ending::Length),
        ("One".into(), Ending::Cut),
    ] {
        for api in Api::ALL {
            let request = api.request(replay.add_text(&output, ending.clone()), &tools(), true);
            // A schema keeps the client's line breaks, and a record must stay on one line.
            let response = gateway
                .post(api.path())
                .body(format!("{request:#}"))
                .send()
                .await
                .unwrap();
            let id = response.headers()["x-request-id"]
                .to_str()
                .unwrap()
                .to_owned();
            response.bytes().await.unwrap();
            turns.push(
                json!({"record": 1, "id": id, "prompt": replay.last_prompt(), "text": output}),
            );
        }
    }
    stop(gateway).await;
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777,
        0o600
    );

    let records = json_lines(&fs::read_to_string(&file).unwrap());
    let replays = json_lines(&printed(&["parse", "--jsonl", text(&file)], ""));
    assert_eq!((records.len(), replays.len()), (turns.len(), turns.len()));
    let without_ids = |message: &Value| {
        let mut message = message.clone();
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        calls
            .into_iter()
            .flatten()
            .for_each(|call| call["id"] = Value::Null);
        message
    };
    for turn in turns {
        let index = records
            .iter()
            .position(|record| record["id"] == turn["id"])
            .unwrap();
        let (record, replayed) = (&records[index], &replays[index]);
        assert_eq!(with(record.clone(), turn), *record);
        let schema = |tool: &Value| tool["function"]["parameters"].clone();
        assert_eq!(schema(&record["tools"][0]), schema(&tools()[0]));
        let result = &record["result"];
        assert_eq!(
            without_ids(&result["message"]),
            without_ids(&replayed["message"])
        );
        assert_eq!(result["diagnostics"], replayed["diagnostics"]);
        assert_eq!(
            result["error"]["code"] == "upstream_cut",
            record["text"] == "One"
        );
    }

    let newer = with(records[0].clone(), json!({"record": 2})).to_string();
    assert!(printed(&["parse", "--jsonl"], &newer).contains("needs a newer toolsift"));
}

#[tokio::test]
async fn a_repaired_turn_is_recorded_with_what_the_model_first_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("turns.jsonl");
    let flags = ["--record", text(&file), "--record-failures"];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let rest = "rich\"}}\n</tool_call>";
    let broken = replay.add(Script {
        continuation: Some(replay.add_text(rest, Ending::Stop)),
        ..replay.script(HALF_CALL)
    });
    for seed in [replay.add_text(CALL, Ending::Stop), broken] {
        let answer = gateway
            .ask(Chat, &Chat.request(seed, &tools(), false))
            .await;
        assert_eq!(answer.finish, "tool_calls");
    }
    stop(gateway).await;
    let records = json_lines(&fs::read_to_string(file).unwrap());
    assert_eq!(records.len(), 1);
    assert_eq!(records[0]["text"], HALF_CALL);
    assert_eq!(records[0]["retries"], json!([rest]));
    assert_eq!(records[0]["result"]["troubles"], json!(["repaired"]));
}

#[tokio::test]
async fn render_prints_the_prompt_that_the_upstream_gets() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(CALL, Ending::Stop);
    for api in Api::ALL {
        let request = api.request(seed, &tools(), false);
        gateway.ask(api, &request).await;
        let prompt = printed(&["render", "--model", MODEL], &request.to_string());
        assert_eq!(prompt, replay.last_prompt());
    }
    let refusal = run(&["render"], r#"{"messages": 5}"#);
    assert!(
        String::from_utf8_lossy(&refusal.stderr).contains("`messages`"),
        "{refusal:?}"
    );
}

#[cfg(feature = "engine")]
#[test]
fn chat_explains_itself_and_tells_the_model_nothing_of_that() {
    let output = run(
        &["chat", "--device", "cpu"],
        "/help\n/clear\n/quit\nHello\n",
    );
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("/clear  Start"),
        "{output:?}"
    );
    assert!(
        !String::from_utf8_lossy(&output.stdout).contains("assistant"),
        "{output:?}"
    );
}
