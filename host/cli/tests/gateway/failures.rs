//! Upstreams that fail, and clients that leave or lag.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::support::client::{Answer, Api, Api::Chat};
use crate::support::process::{self, Gateway};
use crate::support::replay::{CONTEXT_LENGTH, Ending, Kind, Replay, Script};
use crate::{HALF_CALL, full_turn, the_call, tools, with};

#[tokio::test]
async fn a_stream_that_breaks_ends_with_an_error_and_completes_no_call() {
    // A model that ended its turn here would have completed this call.
    let whole_value = "<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n";
    let endings = [
        (Ending::Cut, "upstream_cut"),
        (Ending::Reset, "upstream_cut"),
        (Ending::Abort, "upstream_aborted"),
        (Ending::Error, "upstream_error"),
        (Ending::BadJson, "upstream_unreadable"),
    ];
    for kind in Kind::ALL {
        let (replay, gateway) = process::start(kind, &["--tool-call-parser", "auto"]).await;
        for (ending, code) in &endings {
            for text in [HALF_CALL, whole_value] {
                let seed = replay.add_text(text, ending.clone());
                for api in Api::ALL {
                    let answer = gateway.ask(api, &api.request(seed, &tools(), true)).await;
                    assert_eq!(answer.error["code"], *code, "{kind} {ending:?}: {answer:?}");
                    assert!(
                        matches!(&answer.reply.calls[..], [call] if !call.done),
                        "{answer:?}"
                    );
                    let whole = gateway.ask(api, &api.request(seed, &tools(), false)).await;
                    assert_eq!((whole.status, &whole.error["code"]), (502, &json!(code)));
                }
            }
        }
    }
}

#[tokio::test]
async fn a_stall_is_a_timeout() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--upstream-timeout", "4"]).await;
    let ask = async |ending| {
        gateway
            .ask(
                Chat,
                &Chat.request(replay.add_text(HALF_CALL, ending), &tools(), true),
            )
            .await
    };
    let (stalled, silent) = tokio::join!(ask(Ending::Stall), ask(Ending::Silence));
    assert_eq!(
        (stalled.status, &stalled.error["code"]),
        (200, &json!("upstream_timeout"))
    );
    assert!(!stalled.reply.calls[0].done);
    assert_eq!(
        (silent.status, &silent.error["code"]),
        (504, &json!("upstream_timeout"))
    );
    replay.wait_for(|seen| seen.open == 0).await;
}

#[tokio::test]
async fn refusals_get_a_fitting_status() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let nested = |message| json!({"error": {"message": message}});
    let overflow = "context_length_exceeded";
    let sglang = "The input (9 tokens) is longer than the model's context length (8 tokens).";
    let llama = json!({"type": "exceed_context_size_error", "n_prompt_tokens": 9, "n_ctx": 8});
    for (theirs, body, ours, code, words) in [
        (400, nested("bad seed"), 400, "upstream_refused", "bad seed"),
        (
            401,
            nested("who?"),
            502,
            "upstream_unauthorized",
            "TOOLSIFT_UPSTREAM_API_KEY",
        ),
        (
            429,
            nested("slow down"),
            429,
            "rate_limit_exceeded",
            "slow down",
        ),
        (500, json!("<html>"), 502, "upstream_error", "<html>"),
        (
            503,
            nested("Loading model"),
            503,
            "upstream_unavailable",
            "Loading model",
        ),
        (
            400,
            nested("This model's maximum context length is 8 tokens."),
            400,
            overflow,
            "8",
        ),
        (
            400,
            json!({"object": "error", "message": sglang}),
            400,
            overflow,
            "9 tokens",
        ),
        (
            400,
            json!({"error": llama}),
            400,
            overflow,
            "resulted in 9 tokens",
        ),
    ] {
        let seed = replay.add_text("", Ending::Refusal(theirs, body.to_string()));
        let answer = gateway.ask(Chat, &Chat.request(seed, &[], true)).await;
        assert_eq!(
            (answer.status, &answer.error["code"]),
            (ours, &json!(code)),
            "{body}"
        );
        assert!(answer.message().contains(words), "{answer:?}");
    }

    let long = json!({"messages": [{"role": "user", "content": "word ".repeat(70_000)}]});
    let answer = gateway
        .ask(Chat, &with(Chat.request(0, &[], true), long))
        .await;
    assert_eq!(
        (answer.status, &answer.error["code"]),
        (400, &json!(overflow))
    );
    assert!(
        answer.message().contains(&CONTEXT_LENGTH.to_string())
            && answer.message().contains("in 700")
    );
}

#[tokio::test]
async fn an_upstream_that_has_gone_is_a_bad_gateway() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    drop(replay);
    // Longer than the gateway keeps the connection of its start-up.
    sleep(Duration::from_secs(5)).await;
    let answer = gateway.ask(Chat, &Chat.request(0, &[], true)).await;
    assert_eq!(
        (answer.status, &answer.error["code"]),
        (502, &json!("upstream_unreachable"))
    );
}

#[tokio::test]
async fn events_may_be_split_anywhere() {
    for kind in Kind::ALL {
        let (replay, gateway) = process::start(kind, &[]).await;
        let seed = replay.add(Script {
            bytewise: true,
            ..replay.script(&full_turn())
        });
        let answer = gateway.ask(Chat, &Chat.request(seed, &tools(), true)).await;
        assert_eq!(answer.reply.done_calls(), the_call(), "{kind}");
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_upstream_request() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let paused = replay.add(Script {
        pause_at: Some(2),
        ..replay.script("One two three")
    });
    let silent = replay.add_text("", Ending::Silence);
    for (seed, stream) in [(paused, true), (paused, false), (silent, true)] {
        let request = Chat.request(seed, &[], stream);
        tokio::select! {
            answer = gateway.ask(Chat, &request) => panic!("{answer:?}"),
            () = replay.wait_for(|seen| seen.open == 1) => {}
        }
        replay.wait_for(|seen| seen.open == 0).await;
    }
}

#[tokio::test]
async fn a_slow_client_holds_the_upstream_back_and_loses_nothing() {
    let (replay, gateway) = process::start(Kind::OpenAi, &[]).await;
    // Far more than the buffers of the two connections hold.
    let (token, count) = (replay.granite().encode(&"-".repeat(64)), 150_000);
    let seed = replay.add(Script {
        tokens: token.repeat(count),
        ..Script::default()
    });
    let request = gateway
        .post(Chat.path())
        .json(&Chat.request(seed, &[], true));
    let response = request.send().await.unwrap();
    sleep(Duration::from_secs(3)).await;
    assert_eq!(replay.seen().open, 1);
    assert_eq!(
        Answer::read(Chat, response).await.reply.content.len(),
        64 * count
    );
}

#[tokio::test]
async fn a_silent_stream_is_kept_alive_even_before_it_has_started() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let wait_for_keep_alive = async |ending| {
        let request = Chat.request(replay.add_text("One", ending), &[], true);
        let mut response = gateway
            .post(Chat.path())
            .json(&request)
            .send()
            .await
            .unwrap();
        while !response
            .chunk()
            .await
            .unwrap()
            .unwrap()
            .ends_with(b": keep-alive\n\n")
        {}
    };
    let both = async {
        tokio::join!(
            wait_for_keep_alive(Ending::Stall),
            wait_for_keep_alive(Ending::Silence)
        )
    };
    assert!(
        tokio::time::timeout(Duration::from_secs(60), both)
            .await
            .is_ok()
    );
}

/// Passes a connection on to `upstream`, but closes it at a completion request while `drops` is set.
async fn relay(mut client: TcpStream, upstream: String, drops: Arc<AtomicBool>) {
    let mut server = TcpStream::connect(upstream).await.unwrap();
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    let forward = async {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = requests.read(&mut buffer).await {
            let is_completion = buffer[..length].starts_with(b"POST /v1/completions");
            if is_completion && drops.swap(false, Ordering::Relaxed) {
                return;
            }
            to_server.write_all(&buffer[..length]).await.unwrap();
        }
    };
    tokio::select! {
        () = forward => {}
        _ = tokio::io::copy(&mut answers, &mut to_client) => {}
    }
}

#[tokio::test]
async fn a_request_on_a_connection_that_is_just_closing_is_sent_again() {
    let replay = Replay::start(Kind::Vllm).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let drops = Arc::new(AtomicBool::new(false));
    let (upstream, shared) = (replay.url.replace("http://", ""), drops.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, upstream.clone(), shared.clone()));
        }
    });
    let gateway = Gateway::start(&url, &[]).await.unwrap();
    let request = Chat.request(replay.add_text("Rain", Ending::Stop), &tools(), true);
    drops.store(true, Ordering::Relaxed);
    let answer = gateway.ask(Chat, &request).await;
    assert_eq!(answer.reply.content, "Rain", "{answer:?}");
    assert!(!drops.load(Ordering::Relaxed));
}
