//! What an operator relies on: access, limits, metrics, plugins and shutdown.

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::support::client::{Answer, Api, Api::Chat};
use crate::support::process;
use crate::support::replay::{Ending, Kind, Script};
use crate::{CALL, HALF_CALL, tools};

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_key_guards_all_but_health() {
    let (_replay, gateway) = process::start(Kind::Vllm, &["--api-key", "secret"]).await;
    assert_eq!(status(gateway.get("/health")).await, 200);
    for path in ["/v1/models", "/v1/parsers", "/metrics"] {
        assert_eq!(status(gateway.get(path)).await, 401);
        assert_eq!(status(gateway.get(path).bearer_auth("secre")).await, 401);
        assert_eq!(status(gateway.get(path).bearer_auth("secret")).await, 200);
        assert_eq!(
            status(gateway.get(path).header("x-api-key", "secret")).await,
            200
        );
    }
    for api in Api::ALL {
        let answer = gateway.ask(api, &api.request(0, &[], true)).await;
        assert_eq!(
            (answer.status, &answer.error["type"]),
            (401, &json!("authentication_error"))
        );
        assert_eq!(answer.last["type"] == "error", api == Api::Messages);
    }
}

#[tokio::test]
async fn only_listed_origins_and_local_names_are_served() {
    let allowed = "https://app.example";
    let (_replay, gateway) = process::start(Kind::Vllm, &["--allow-origin", allowed]).await;
    assert!(gateway.url.starts_with("http://127.0.0.1:"));
    let models = |header: &str, value: &str| gateway.get("/v1/models").header(header, value);
    assert_eq!(status(models("origin", "https://other.example")).await, 403);
    assert_eq!(status(models("origin", "null")).await, 403);
    assert_eq!(status(models("origin", &gateway.url)).await, 200);
    assert_eq!(status(models("host", "other.example:8000")).await, 403);
    for host in ["localhost:8000", "[::1]:8000", "app.example"] {
        assert_eq!(status(models("host", host)).await, 200, "{host}");
    }

    for (origin, granted) in [(allowed, true), ("https://other.example", false)] {
        let preflight = gateway
            .http
            .request(Method::OPTIONS, gateway.url.clone() + Chat.path());
        let preflight = preflight
            .header("origin", origin)
            .header("access-control-request-method", "POST");
        for request in [preflight, models("origin", origin)] {
            let response = request.send().await.unwrap();
            assert_eq!(
                response
                    .headers()
                    .contains_key("access-control-allow-origin"),
                granted
            );
        }
    }
}

#[tokio::test]
async fn the_body_and_the_queue_are_limited() {
    let (replay, gateway) =
        process::start(Kind::Vllm, &["--max-body-mib", "1", "--max-requests", "1"]).await;
    let large = json!({"messages": [{"role": "user", "content": "a".repeat(8 << 20)}]});
    let answer = gateway.ask(Chat, &large).await;
    assert_eq!(
        (answer.status, &answer.error["code"]),
        (413, &json!("request_too_large"))
    );

    let paused = replay.add(Script {
        pause_at: Some(1),
        ..replay.script("One two")
    });
    let first = gateway
        .post(Chat.path())
        .json(&Chat.request(paused, &[], true))
        .send()
        .await
        .unwrap();
    let request = Chat.request(replay.add_text("Yes.", Ending::Stop), &[], false);
    let refused = gateway.ask(Chat, &request).await;
    assert_eq!(
        (refused.status, &refused.error["type"]),
        (429, &json!("rate_limit_error"))
    );
    replay.resume();
    assert_eq!(Answer::read(Chat, first).await.reply.content, "One two");
    assert_eq!(gateway.ask(Chat, &request).await.status, 200);
}

#[tokio::test]
async fn metrics_count_by_parser() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    for (text, ending) in [
        (CALL.to_owned(), Ending::Stop),
        (CALL.replace("get_weather", "get_time"), Ending::Stop),
        (CALL.replace("}}", ",}}"), Ending::Stop),
        (HALF_CALL.to_owned(), Ending::Length),
        (String::new(), Ending::Cut),
    ] {
        gateway
            .ask(
                Chat,
                &Chat.request(replay.add_text(&text, ending), &tools(), true),
            )
            .await;
    }
    for (series, count) in [
        ("tool_calls_total{parser=\"hermes\"}", 4.0),
        ("incomplete_calls_total{parser=\"hermes\"}", 1.0),
        ("mended_slips_total{parser=\"hermes\"}", 1.0),
        ("unknown_tools_total{parser=\"hermes\"}", 1.0),
        ("guest_failures_total{parser=\"hermes\"}", 0.0),
        (
            "requests_total{api=\"chat_completions\",status=\"200\"}",
            4.0,
        ),
        (
            "requests_total{api=\"chat_completions\",status=\"502\"}",
            1.0,
        ),
        ("requests_in_flight", 0.0),
    ] {
        assert_eq!(
            gateway.metric(&format!("toolsift_{series}")).await,
            count,
            "{series}"
        );
    }
}

#[tokio::test]
async fn sigterm_lets_open_streams_finish() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let paused = replay.add(Script {
        pause_at: Some(1),
        ..replay.script("One two")
    });
    let open = gateway
        .post(Chat.path())
        .json(&Chat.request(paused, &[], true))
        .send()
        .await
        .unwrap();
    gateway.terminate();
    while gateway.get("/health").send().await.is_ok() {}
    replay.resume();
    let answer = Answer::read(Chat, open).await;
    assert_eq!(
        (&*answer.reply.content, &*answer.finish),
        ("One two", "stop")
    );
    assert!(gateway.finish().await.0.success());
}
