//! Clients and plugins that stall hold up nobody else, and not for ever.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::guests::rogue;
use crate::support::client::Api::Chat;
use crate::support::process::{self, Gateway, PATIENCE};
use crate::support::replay::{Ending, Kind, Replay, Script};
use crate::{CALL, the_call, tools, with};

#[tokio::test]
async fn silent_half_sent_and_idle_connections_are_closed() {
    let (_replay, gateway) = process::start(Kind::Vllm, &["--client-timeout", "1"]).await;
    let half_body = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{";
    let exchange = async |(sent, status): (&str, &str)| {
        let mut socket = gateway.connect().await;
        socket.write_all(sent.as_bytes()).await.unwrap();
        let mut answer = String::new();
        let closed = timeout(PATIENCE, socket.read_to_string(&mut answer)).await;
        assert!(
            closed.is_ok() && answer.starts_with(status),
            "{sent:?}: {answer}"
        );
    };
    let cases = [
        ("", ""),
        ("GET /health HT", ""),
        (half_body, "HTTP/1.1 408"),
        (
            "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n",
            "HTTP/1.1 200",
        ),
    ];
    futures::future::join_all(cases.map(exchange)).await;
}

#[tokio::test]
async fn a_client_that_waits_for_a_slow_model_is_not_timed_out() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--client-timeout", "1"]).await;
    let seed = replay.add(Script {
        pace: Some(Duration::from_millis(600)),
        ..replay.script("One two")
    });
    let answer = gateway.ask(Chat, &Chat.request(seed, &[], false)).await;
    assert_eq!(answer.reply.content, "One two");
}

/// Asks for an answer without end, and reads none of it.
async fn never_read(replay: &Replay, gateway: &Gateway) -> tokio::net::TcpStream {
    let seed = replay.add_text(&" word".repeat(20_000), Ending::Stall);
    let socket = gateway
        .post_unread(Chat, &Chat.request(seed, &[], true))
        .await;
    replay.wait_for(|seen| seen.requests == 1).await;
    socket
}

#[tokio::test]
async fn a_client_that_never_reads_loses_its_slot_and_its_upstream_stream() {
    let flags = ["--client-timeout", "1", "--max-requests", "1"];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let _socket = never_read(&replay, &gateway).await;
    replay.wait_for(|seen| seen.open == 0).await;
    gateway.wait_for_readiness("ok").await;
}

#[tokio::test]
async fn a_client_that_never_reads_does_not_block_sigterm() {
    let flags = ["--client-timeout", "3600", "--max-requests", "1"];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let _socket = never_read(&replay, &gateway).await;
    gateway.wait_for_readiness("overloaded").await;
    gateway.terminate();
    let (status, log) = gateway.finish().await;
    assert!(status.success() && log.contains("stopped reading"), "{log}");
}

#[tokio::test]
async fn a_plugin_that_loops_holds_up_no_other_request() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["in_push", "in_open"] {
        fs::write(folder.path().join(format!("{name}.wasm")), rogue(name, "1")).unwrap();
    }
    let mut flags = vec!["--plugins", folder.path().to_str().unwrap()];
    flags.extend(["--limit-call-ms", "3600000", "--limit-stream-ms", "3600000"]);
    let (replay, gateway) = process::start(Kind::OpenAi, &flags).await;

    // More of each than the server has threads for sockets.
    let count = thread::available_parallelism().unwrap().get() + 1;
    let seed = replay.add(Script {
        pause_at: Some(0),
        ..replay.script("∞")
    });
    let looping_tool = json!({"type": "function", "function": {"name": "∞"}});
    let mut sockets = Vec::new();
    for (parser, tools) in [("in_push", vec![]), ("in_open", vec![looping_tool])] {
        let request = with(Chat.request(seed, &tools, true), json!({"parser": parser}));
        for _ in 0..count {
            sockets.push(gateway.post_unread(Chat, &request).await);
        }
        replay.wait_for(|seen| seen.requests == count).await;
    }
    replay.resume();
    replay.wait_for(|seen| seen.open == 0).await;

    let request = Chat.request(replay.add_text(CALL, Ending::Stop), &tools(), true);
    let others = async {
        for _ in 0..3 {
            assert_eq!(
                gateway.ask(Chat, &request).await.reply.done_calls(),
                the_call()
            );
            assert_eq!(gateway.get_json("/health").await["status"], "ok");
        }
    };
    timeout(PATIENCE, others).await.unwrap();
    let in_flight = gateway.metric("toolsift_requests_in_flight").await;
    assert_eq!(
        in_flight,
        2.0 * count as f64,
        "the plugins are still looping"
    );
}
