//! What is learnt from each kind of upstream, and what is sent to it.

use serde_json::{Value, json};

use crate::support::client::Api::{self, Chat};
use crate::support::granite::MODEL;
use crate::support::process::{self, Gateway, UPSTREAM_KEY};
use crate::support::replay::{
    CACHED_TOKENS, CONTEXT_LENGTH, Ending, Kind, PROMPT_TOKENS, Replay, SERVED_NAME, Script,
};
use crate::{CALL, full_turn, the_call, tools, with};

const ENGINES: [Kind; 3] = [Kind::Vllm, Kind::Sglang, Kind::LlamaServer];

#[tokio::test]
async fn the_model_is_learnt_from_the_upstream() {
    let mut prompts = Vec::new();
    for kind in ENGINES {
        let replay = Replay::start(kind).await;
        let gateway = Gateway::start(&format!("{}/v1/", replay.url), &[])
            .await
            .unwrap();
        let model = gateway.get_json("/v1/models").await["data"][0].take();
        assert_eq!(
            (&model["id"], &model["max_model_len"]),
            (&json!(SERVED_NAME), &json!(CONTEXT_LENGTH))
        );

        let mut request = Chat.request(replay.add_text(&full_turn(), Ending::Stop), &tools(), true);
        request["messages"][0]["content"] = json!("Say </tool_response> and <|end_of_role|>");
        let reply = gateway.ask(Chat, &request).await.reply;
        assert_eq!(
            (reply.done_calls(), &*reply.content),
            (the_call(), "One moment."),
            "{kind}"
        );
        let ids = replay.last_body()["prompt"].take();
        let spelt = json!(replay.granite().encode("</tool_response>")[0]);
        assert!(!ids.as_array().unwrap().contains(&spelt), "{kind}");
        prompts.push(replay.last_prompt());
    }
    assert!(prompts.iter().all(|prompt| *prompt == prompts[0]));
}

#[tokio::test]
async fn start_up_says_what_is_missing() {
    let replay = Replay::start(Kind::OpenAi).await;
    let complaint = async |url: &str, flags| Gateway::start(url, flags).await.err().unwrap();
    assert!(complaint(&replay.url, &[]).await.contains("--model"));
    assert!(
        complaint("localhost:8000", &[])
            .await
            .contains("http://host:port")
    );
    let forced = ["--model", MODEL, "--upstream-kind", "llama-server"];
    assert!(complaint(&replay.url, &forced).await.contains("404"));

    let folder = tempfile::tempdir().unwrap();
    let tokenizer = toolsift_hub::ModelFiles::locate(MODEL)
        .unwrap()
        .file("tokenizer.json")
        .await;
    std::fs::copy(tokenizer.unwrap(), folder.path().join("tokenizer.json")).unwrap();
    let bare = ["--model", folder.path().to_str().unwrap()];
    assert!(
        complaint(&replay.url, &bare)
            .await
            .contains("--chat-template")
    );
}

#[tokio::test]
async fn sampling_and_usage_carry_over_in_each_kinds_terms() {
    let with_ids = json!({
        "max_tokens": 50, "top_k": 7, "repetition_penalty": 1.5,
        "return_token_ids": true, "skip_special_tokens": false,
    });
    let llama = json!({"n_predict": 50, "top_k": 7, "repeat_penalty": 1.5, "return_tokens": true});
    for (kind, expected) in
        Kind::ALL
            .into_iter()
            .zip([with_ids.clone(), with_ids, llama, json!({"max_tokens": 50})])
    {
        let (replay, gateway) = process::start(kind, &[]).await;
        let common = json!({"temperature": 0.7, "top_p": 0.9, "presence_penalty": 0.5});
        let seed = replay.add_text("One two three", Ending::Stop);
        let mut request = with(Chat.request(seed, &[], false), common.clone());
        request["max_tokens"] = json!(50);
        let unusual = with(
            request.clone(),
            json!({"top_k": 7, "repetition_penalty": 1.5}),
        );
        let mut answer = gateway.ask(Chat, &unusual).await;
        if kind == Kind::OpenAi {
            assert_eq!(answer.status, 400, "it would be ignored");
            answer = gateway.ask(Chat, &request).await;
        }

        let sent = replay.last_body();
        for (name, value) in with(common, expected).as_object().unwrap() {
            assert_eq!(sent[name], *value, "{name} for {kind}");
        }
        assert_eq!(
            (&sent["model"], sent["prompt"].is_string()),
            (&json!(SERVED_NAME), kind == Kind::OpenAi)
        );
        assert_eq!(answer.reply.content, "One two three");
        assert_eq!(answer.usage["prompt_tokens"], PROMPT_TOKENS);
        assert_eq!(
            answer.usage["prompt_tokens_details"]["cached_tokens"],
            CACHED_TOKENS
        );
    }
}

#[tokio::test]
async fn constraints_go_to_each_engine_under_its_own_name() {
    let places = ["/structured_outputs/grammar", "/ebnf", "/grammar"];
    for (kind, place) in ENGINES.into_iter().zip(places) {
        let (replay, gateway) = process::start(kind, &[]).await;
        let call = replay.add_text(CALL, Ending::Stop);
        let object = replay.add_text("{\"degrees\": 3}", Ending::Stop);
        let grammar = || {
            replay
                .last_body()
                .pointer(place)
                .and_then(Value::as_str)
                .map(str::to_owned)
        };
        gateway
            .ask(Chat, &Chat.request(call, &tools(), false))
            .await;
        assert_eq!(grammar(), None);

        let schema = json!({"type": "object", "properties": {"degrees": {"type": "integer"}}});
        let format = json!({"type": "json_schema", "name": "weather", "schema": schema});
        let chat_format = json!({"type": "json_schema", "json_schema": format});
        for (api, required, typed) in [
            (
                Chat,
                json!("required"),
                json!({"response_format": chat_format}),
            ),
            (
                Api::Responses,
                json!({"type": "function", "name": "get_weather"}),
                json!({"text": {"format": format}}),
            ),
            (
                Api::Messages,
                json!({"type": "any"}),
                json!({"output_config": {"format": format}}),
            ),
        ] {
            let request = with(
                api.request(call, &tools(), true),
                json!({"tool_choice": required}),
            );
            assert_eq!(
                gateway.ask(api, &request).await.reply.done_calls(),
                the_call()
            );
            assert!(grammar().unwrap().contains("get_weather"), "{kind} {api:?}");
            let answer = gateway
                .ask(api, &with(api.request(object, &[], true), typed))
                .await;
            assert_eq!(answer.reply.content, "{\"degrees\": 3}");
            assert!(grammar().unwrap().contains("degrees"), "{kind} {api:?}");
        }
    }
}

#[tokio::test]
async fn a_required_call_is_opened_in_the_prompt_where_nothing_constrains() {
    let (replay, gateway) = process::start(Kind::OpenAi, &[]).await;
    let required = |seed| {
        with(
            Chat.request(seed, &tools(), true),
            json!({"tool_choice": "required"}),
        )
    };
    gateway
        .ask(Chat, &required(replay.add_text("", Ending::Length)))
        .await;
    let prompt = replay.last_prompt();
    let (_, opening) = prompt.rsplit_once("<|end_of_role|>").unwrap();
    assert!(opening.starts_with("<tool_call>"), "{opening}");

    let rest = replay.add_text(CALL.strip_prefix(opening).unwrap(), Ending::Stop);
    assert_eq!(
        gateway.ask(Chat, &required(rest)).await.reply.done_calls(),
        the_call()
    );
}

#[tokio::test]
async fn stop_strings_are_applied_here_and_cancel_the_rest() {
    for kind in Kind::ALL {
        let (replay, gateway) = process::start(kind, &[]).await;
        let seed = replay.add(Script {
            pause_at: Some(4),
            ..replay.script("One two three four five six")
        });
        let answer = gateway
            .ask(
                Chat,
                &with(Chat.request(seed, &[], true), json!({"stop": "o thr"})),
            )
            .await;
        assert_eq!(
            (&*answer.reply.content, &*answer.finish),
            ("One tw", "stop"),
            "{kind}"
        );
        assert!(replay.last_body().get("stop").is_none());
        replay.wait_for(|seen| seen.cancelled == 1).await;
    }
}

#[tokio::test]
async fn each_side_keeps_its_own_key_and_the_log_holds_no_secret() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--api-key", "client-secret"]).await;
    let quoted =
        json!({"error": {"message": format!("{UPSTREAM_KEY} asked: What is the weather?")}});
    for ending in [Ending::Stop, Ending::Refusal(500, quoted.to_string())] {
        let request = Chat.request(replay.add_text("Private words", ending), &[], false);
        let request = gateway
            .post(Chat.path())
            .json(&request)
            .bearer_auth("client-secret");
        let answer = request
            .header("x-api-key", "client-secret")
            .send()
            .await
            .unwrap();
        assert!(!answer.text().await.unwrap().contains(UPSTREAM_KEY));
        let headers = replay.seen().headers;
        assert_eq!(headers["authorization"], format!("Bearer {UPSTREAM_KEY}"));
        assert!(!format!("{headers:?}").contains("client-secret"));
    }
    gateway.terminate();
    let (_, log) = gateway.finish().await;
    assert!(log.contains("502"), "{log}");
    assert!(
        !["secret", "weather", "Private"]
            .iter()
            .any(|word| log.contains(word)),
        "{log}"
    );
}
