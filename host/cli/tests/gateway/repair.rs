//! A broken call is repaired inside the same answer, through every upstream and API.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::client::Api::{Chat, Messages, Responses};
use crate::support::process;
use crate::support::replay::{Ending, Kind, PROMPT_TOKENS, Replay, Script};
use crate::tools;

const OPENING: &str =
    "One moment.<tool_call>\n{\"name\": \"get_weather\", \"arguments\": {\"city\": ";
const REPAIRS: &str = "toolsift_repairs_total{parser=\"hermes\"}";

/// Adds a turn with an unescaped quote, whose repair gets `continuation`.
fn add_broken(replay: &Replay, continuation: Script) -> usize {
    let continuation = Some(replay.add(continuation));
    let text = format!("{OPENING}\"the \"Big Apple\" itself\"}}}}\n</tool_call>");
    replay.add(Script {
        continuation,
        ..replay.script(&text)
    })
}

#[tokio::test]
async fn the_client_sees_one_whole_call() {
    for kind in Kind::ALL {
        let (replay, gateway) = process::start(kind, &[]).await;
        let seed = add_broken(&replay, replay.script("\\\" itself\"}}\n</tool_call>"));
        for (api, stream) in [
            (Chat, false),
            (Chat, true),
            (Responses, true),
            (Messages, true),
        ] {
            let answer = gateway.ask(api, &api.request(seed, &tools(), stream)).await;
            assert!(answer.error.is_null(), "{kind}: {answer:?}");
            assert_eq!(
                (&*answer.reply.content, answer.reply.calls.len()),
                ("One moment.", 1)
            );
            let call = ("get_weather", json!({"city": "the \"Big Apple\" itself"}));
            assert_eq!(answer.reply.done_calls(), [call], "{kind}");
            let prefill = format!("<|end_of_role|>{OPENING}\"the \\\"Big Apple");
            assert!(
                replay.last_prompt().ends_with(&prefill),
                "{}",
                replay.last_prompt()
            );
        }
        assert_eq!(gateway.metric(REPAIRS).await, 4.0);
        assert_eq!(
            gateway
                .metric("toolsift_incomplete_calls_total{parser=\"hermes\"}")
                .await,
            0.0
        );
    }
}

#[tokio::test]
async fn wrong_closers_are_written_again_under_the_upstreams_grammar() {
    let (replay, gateway) = process::start(Kind::LlamaServer, &[]).await;
    let seed = replay.add(Script {
        continuation: Some(replay.add_text("}}\n</tool_call>", Ending::Stop)),
        ..replay.script(&format!("{OPENING}\"Oslo\")]"))
    });
    let answer = gateway
        .ask(Chat, &Chat.request(seed, &tools(), false))
        .await;
    assert_eq!(
        answer.reply.done_calls(),
        [("get_weather", json!({"city": "Oslo"}))]
    );
    assert!(replay.last_prompt().ends_with("\"Oslo\""));
    assert!(replay.last_body()["grammar"].is_string());
    assert_eq!(answer.usage["prompt_tokens"], PROMPT_TOKENS);
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_repair() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let paused = Script {
        pause_at: Some(1),
        ..replay.script("\\\" itself\"}}\n</tool_call>")
    };
    let request = Chat.request(add_broken(&replay, paused), &tools(), true);
    let response = gateway.post(Chat.path()).json(&request).send().await;
    replay
        .wait_for(|seen| seen.requests == 2 && seen.open == 1)
        .await;
    drop(response);
    replay.wait_for(|seen| seen.open == 0).await;
}

#[tokio::test]
async fn without_a_repair_the_call_stays_incomplete() {
    for (flags, ending, code) in [
        (&["--no-repair"][..], Ending::Stop, "incomplete_tool_call"),
        (
            &[],
            Ending::Refusal(400, "No.".into()),
            "incomplete_tool_call",
        ),
        (
            &[],
            Ending::Refusal(503, "No.".into()),
            "upstream_unavailable",
        ),
    ] {
        let (replay, gateway) = process::start(Kind::Vllm, flags).await;
        let seed = add_broken(
            &replay,
            Script {
                ending,
                ..Script::default()
            },
        );
        let answer = gateway.ask(Chat, &Chat.request(seed, &tools(), true)).await;
        assert_eq!(answer.error["code"], code, "{answer:?}");
        assert!(!answer.reply.calls[0].done);
        assert_eq!(replay.seen().requests, 2 - flags.len());
        assert_eq!(gateway.metric(REPAIRS).await, 0.0);
    }
}

#[tokio::test]
async fn a_strict_call_whose_repairs_come_to_nothing_is_invalid_and_not_cut_off() {
    let (replay, gateway) = process::start(Kind::OpenAi, &[]).await;
    let script = Script {
        continuation: Some(replay.add_text("", Ending::Stop)),
        ..replay.script(&format!("{OPENING}5}}}}\n</tool_call>"))
    };
    // Each attempt asks with a higher seed.
    let seeds: Vec<_> = (0..64).map(|_| replay.add(script.clone())).collect();
    let seed = seeds[0];
    let mut request = Chat.request(seed, &tools(), false);
    request["tools"][0]["function"]["strict"] = json!(true);
    let answer = gateway.ask(Chat, &request).await;
    assert_eq!(answer.error["code"], "invalid_model_output", "{answer:?}");
    assert!(gateway.metric(REPAIRS).await > 0.0);
}

/// The parser `fresh`, as `toolsift plugin new` writes it, in a plugins folder of its own.
fn fresh_plugin() -> TempDir {
    let (project, plugins) = (tempdir().unwrap(), tempdir().unwrap());
    let (source, target) = (
        project.path().join("fresh"),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("fresh"),
    );
    let mut new = Command::new(env!("CARGO_BIN_EXE_toolsift"));
    assert!(
        new.args(["plugin", "new"])
            .arg(&source)
            .output()
            .unwrap()
            .status
            .success()
    );
    let built = Command::new(env!("CARGO"))
        .current_dir(source)
        .args([
            "build",
            "--quiet",
            "--release",
            "--target",
            "wasm32-wasip2",
            "--target-dir",
        ])
        .arg(&target)
        .status();
    assert!(built.unwrap().success());
    fs::copy(
        target.join("wasm32-wasip2/release/fresh.wasm"),
        plugins.path().join("fresh.wasm"),
    )
    .unwrap();
    plugins
}

#[tokio::test]
async fn a_call_in_a_plugins_format_is_repaired() {
    let plugins = fresh_plugin();
    let flags = [
        "--plugins",
        plugins.path().to_str().unwrap(),
        "--tool-call-parser",
        "fresh",
    ];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let opening = "<call>get_weather {\"city\": \"the ";
    let seed = replay.add(Script {
        continuation: Some(replay.add_text("\\\" itself\"}</call>", Ending::Stop)),
        ..replay.script(&format!("{opening}\"Big Apple\" itself\"}}</call>"))
    });
    let answer = gateway.ask(Chat, &Chat.request(seed, &tools(), true)).await;
    let call = ("get_weather", json!({"city": "the \"Big Apple\" itself"}));
    assert_eq!(answer.reply.done_calls(), [call], "{answer:?}");
    assert!(
        replay
            .last_prompt()
            .ends_with(&format!("{opening}\\\"Big Apple"))
    );
    assert_eq!(
        gateway
            .metric("toolsift_repairs_total{parser=\"fresh\"}")
            .await,
        1.0
    );
}
