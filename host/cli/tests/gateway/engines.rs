//! What users of vLLM, SGLang and llama-server rely on, and still have behind the gateway.

use serde_json::{Value, json};

use crate::stub::{self, Stub, completion, events, granite_with, ok, refusal};
use crate::support::client::Api::{self, Chat};
use crate::support::granite::{Granite, MODEL};
use crate::support::process::{self, Gateway};
use crate::support::replay::{Ending, Kind, PROMPT_TOKENS};
use crate::{CALL, the_call, tools, with};

const COMPLETIONS: &str = "/v1/completions";

fn question(more: Value) -> Value {
    with(Chat.request(0, &[], false), more)
}

async fn chunks(gateway: &Gateway, body: Value) -> Vec<Value> {
    let request = gateway
        .post(Chat.path())
        .json(&with(body, json!({"stream": true})));
    let text = request.send().await.unwrap().text().await.unwrap();
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter_map(|data| data.parse().ok()).collect()
}

#[tokio::test]
async fn an_engines_own_parameters_pass_through_and_anothers_are_refused() {
    let vllm = json!({"cache_salt": "a", "priority": 3, "stop_token_ids": [9], "bad_words": ["no"], "thinking_token_budget": 3});
    let sglang = json!({"cache_salt": "a", "priority": 3, "regex": "a+", "min_p": 0});
    let llama = json!({"mirostat": 2, "top_n_sigma": 1.5, "cache_prompt": false});
    for (kind, own, foreign) in [
        (Kind::Vllm, vllm, "regex"),
        (Kind::Sglang, sglang, "grammar"),
        (Kind::LlamaServer, llama, "cache_salt"),
        (Kind::OpenAi, json!({"logit_bias": {"5": 1}}), "cache_salt"),
    ] {
        let (replay, gateway) = process::start(kind, &[]).await;
        replay.add_text("Yes.", Ending::Stop);
        let request = with(
            question(own.clone()),
            json!({"prompt": "another", "user": "u"}),
        );
        assert_eq!(gateway.ask(Chat, &request).await.reply.content, "Yes.");
        let sent = replay.last_body();
        assert_eq!(with(sent.clone(), own), sent, "{kind}");
        assert!(replay.last_prompt().contains("weather") && sent.get("user").is_none());
        let refused = gateway.ask(Chat, &question(json!({foreign: "a"}))).await;
        assert_eq!(
            (refused.status, &refused.error["param"]),
            (400, &json!(foreign))
        );
    }
}

#[tokio::test]
async fn each_of_several_choices_is_parsed_on_its_own() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let texts = ["One two three", CALL, "Four"];
    let seeds = texts.map(|text| replay.add_text(text, Ending::Stop));
    let request = with(Chat.request(seeds[0], &tools(), false), json!({"n": 3}));
    let whole = gateway.ask(Chat, &request).await.last;
    let choices = whole["choices"].as_array().unwrap();
    assert_eq!(choices[0]["message"]["content"], texts[0]);
    assert_eq!(choices[1]["finish_reason"], "tool_calls");
    assert_eq!(
        (&choices[2]["index"], &choices[2]["message"]["content"]),
        (&json!(2), &json!("Four"))
    );
    let tokens: usize = texts
        .iter()
        .map(|text| replay.granite().encode(text).len() + 1)
        .sum();
    assert_eq!(whole["usage"]["completion_tokens"], tokens);
    assert_eq!(whole["usage"]["prompt_tokens"], PROMPT_TOKENS);

    let chunks = chunks(&gateway, request).await;
    for (index, choice) in choices.iter().enumerate() {
        let own: Vec<_> = chunks
            .iter()
            .map(|chunk| &chunk["choices"][0])
            .filter(|own| own["index"] == index)
            .collect();
        let content: String = own
            .iter()
            .filter_map(|own| own["delta"]["content"].as_str())
            .collect();
        assert_eq!(own[0]["delta"]["role"], "assistant");
        assert_eq!(
            content,
            choice["message"]["content"].as_str().unwrap_or_default()
        );
        assert_eq!(
            own.last().unwrap()["finish_reason"],
            choice["finish_reason"]
        );
    }
}

#[tokio::test]
async fn log_probabilities_and_ids_come_back_in_the_form_of_chat_completions() {
    let granite = Granite::get().await;
    let [yes, no] = ["Yes", "No"].map(|text| granite.encode(text)[0]);
    let plain = |yes_name: String, no_name: String| {
        let top = json!([{no_name: -2.0, &yes_name: -0.5}]);
        let logprobs = json!({"tokens": [yes_name], "token_logprobs": [-0.5], "top_logprobs": top});
        json!({"choices": [{"text": "Yes", "token_ids": [yes], "logprobs": logprobs, "finish_reason": "stop"}]})
    };
    let top = json!([{"token": "Yes", "logprob": -0.5, "bytes": b"Yes"}, {"token": "No", "logprob": -2.0, "bytes": b"No"}]);
    let expected = json!({"content": [with(top[0].clone(), json!({"top_logprobs": top}))]});
    let llama = json!({
        "content": "Yes", "tokens": [yes], "completion_probabilities": expected["content"], "stop": true, "stop_type": "eos",
    });
    for (owner, event) in [
        (
            "vllm-frontend-rs",
            plain(format!("token_id:{yes}"), format!("token_id:{no}")),
        ),
        ("sglang", plain("Yes".into(), "No".into())),
        ("llamacpp", llama),
    ] {
        let stub = Stub::start(owner, move |path, body| match path {
            "/props" => Some(ok(json!({}))),
            _ if body["logprobs"] == 2 || body["n_probs"] == 2 => {
                Some(events(std::slice::from_ref(&event)))
            }
            _ => None,
        });
        let stub = stub.await;
        let gateway = Gateway::start(&stub.url, &["--model", MODEL])
            .await
            .unwrap();
        let gives_ids = owner != "llamacpp";
        let request =
            question(json!({"logprobs": true, "top_logprobs": 2, "return_token_ids": gives_ids}));
        let whole = gateway.ask(Chat, &request).await.last;
        assert_eq!(whole["choices"][0]["logprobs"], expected, "{owner}");
        let chunks = chunks(&gateway, request).await;
        assert!(
            chunks
                .iter()
                .any(|chunk| chunk["choices"][0]["logprobs"] == expected)
        );
        if gives_ids {
            assert_eq!(whole["choices"][0]["token_ids"], json!([yes]));
            assert_eq!(whole["prompt_token_ids"], stub.last(COMPLETIONS)["prompt"]);
            assert!(
                chunks
                    .iter()
                    .any(|chunk| chunk["choices"][0]["token_ids"] == json!([yes]))
            );
        }
    }
}

#[tokio::test]
async fn the_last_message_can_be_continued_and_documents_reach_the_template() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    replay.add_text(" three.", Ending::Stop);
    let request = question(json!({
        "messages": [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One, two,"}],
        "continue_final_message": true, "add_generation_prompt": false,
        "documents": [{"title": "Counting", "text": "Three follows two."}],
    }));
    assert_eq!(gateway.ask(Chat, &request).await.reply.content, " three.");
    let prompt = replay.last_prompt();
    assert!(
        prompt.ends_with("<|end_of_role|>One, two,") && prompt.contains("Three follows two."),
        "{prompt}"
    );
}

#[tokio::test]
async fn a_name_that_the_upstream_serves_is_used_and_an_unknown_one_is_refused() {
    for (owner, member) in [("vllm", "model"), ("sglang", "lora_path")] {
        let stub = Stub::start(owner, move |path, _| match path {
            "/v1/models" => Some(ok(json!({"data": [
                {"id": "base", "owned_by": owner, "root": MODEL},
                {"id": "my-lora", "owned_by": owner, "root": "/adapters/mine", "parent": "base"},
            ]}))),
            COMPLETIONS => Some(completion(&[])),
            _ => None,
        });
        let stub = stub.await;
        let gateway = Gateway::start(&stub.url, &["--model", MODEL])
            .await
            .unwrap();
        let listed = gateway.get_json("/v1/models").await;
        assert_eq!(
            [&listed["data"][0]["id"], &listed["data"][1]["id"]],
            [MODEL, "my-lora"]
        );
        for api in Api::ALL {
            let ask = async |name: &str| {
                gateway
                    .ask(
                        api,
                        &with(api.request(0, &[], false), json!({"model": name})),
                    )
                    .await
            };
            assert_eq!(ask("my-lora").await.last["model"], "my-lora");
            assert_eq!(stub.last(COMPLETIONS)[member], "my-lora");
            assert_eq!(ask(MODEL).await.last["model"], MODEL);
            assert_eq!(stub.last(COMPLETIONS)["model"], "base");
            assert_eq!(ask("my-lorra").await.status, 404);
        }
    }
}

#[tokio::test]
async fn listed_routes_are_proxied_behind_our_key() {
    let stub = Stub::start("vllm", |path, body| match path {
        "/v1/embeddings" | "/sleep" => Some(ok(json!({"echo": body}))),
        _ => None,
    });
    let stub = stub.await;
    let gateway = Gateway::start(&stub.url, &["--model", MODEL, "--api-key", "key"])
        .await
        .unwrap();
    let post = async |path, key| {
        let request = gateway
            .post(path)
            .bearer_auth(key)
            .json(&json!({"model": MODEL, "input": "a"}));
        request.send().await.unwrap()
    };
    let answer: Value = post("/v1/embeddings", "key").await.json().await.unwrap();
    assert_eq!(answer["echo"], json!({"model": "base", "input": "a"}));
    assert_eq!(post("/v1/embeddings", "wrong").await.status(), 401);
    assert_eq!(post("/sleep", "key").await.status(), 404);
    assert_eq!(
        (
            stub.bodies("/v1/embeddings").len(),
            stub.bodies("/sleep").len()
        ),
        (1, 0)
    );
}

#[tokio::test]
async fn sglang_gets_a_limit_that_fits_and_the_checkpoints_sampling() {
    let stub = Stub::start("sglang", |path, body| {
        let total = body["prompt"].as_array()?.len() as u64 + body["max_tokens"].as_u64()?;
        (path == COMPLETIONS).then(|| match total {
            ..=1000 => completion(&[]),
            _ => refusal(
                "Requested token count exceeds the model's maximum context length. \
                          This model's maximum context length is 1000 tokens on this server.",
            ),
        })
    });
    let stub = stub.await;
    let listed =
        json!({"temperature": 0.6, "top_k": 20, "top_p": 0.95, "repetition_penalty": 1.05});
    let folder = granite_with(&[("generation_config.json", listed.to_string())]).await;
    let gateway = stub.gateway(&folder).await.unwrap();
    for (asked, requests) in [
        (json!({}), 2),
        (json!({"temperature": 0.0, "repetition_penalty": 1}), 3),
    ] {
        assert_eq!(
            gateway.ask(Chat, &question(asked.clone())).await.status,
            200
        );
        assert_eq!(stub.bodies(COMPLETIONS).len(), requests);
        let sent = stub.last(COMPLETIONS);
        assert_eq!(with(sent.clone(), with(listed.clone(), asked)), sent);
    }
}

#[tokio::test]
async fn vllms_grammar_suits_special_markers_and_its_reasoning_parser() {
    let granite = Granite::get().await;
    let mut tokenizer: Value = stub::granite_tokenizer().await.parse().unwrap();
    for token in tokenizer["added_tokens"].as_array_mut().unwrap() {
        token["special"] = true.into();
    }
    let template = format!(
        "{}{{% if add_generation_prompt %}}<think>{{% endif %}}",
        granite.template
    );
    let folder = granite_with(&[
        ("tokenizer.json", tokenizer.to_string()),
        ("chat_template.jinja", template),
    ])
    .await;
    for has_reasoning_parser in [false, true] {
        let stub = Stub::start("vllm", move |path, body| {
            (path == COMPLETIONS).then(|| match body["stream"] == true {
                true => completion(&granite.encode(&format!("So.</think>{CALL}"))),
                false => ok(
                    json!({"choices": [{"text": if has_reasoning_parser { "Okay" } else { "z" }}]}),
                ),
            })
        });
        let stub = stub.await;
        let gateway = stub.gateway(&folder).await.unwrap();
        let request = with(
            Chat.request(0, &tools(), true),
            json!({"tool_choice": "required"}),
        );
        let reply = gateway.ask(Chat, &request).await.reply;
        assert_eq!((&*reply.reasoning, reply.done_calls()), ("So.", the_call()));
        let tag = stub.last(COMPLETIONS)["structured_outputs"]["structural_tag"].take();
        let tag: Value = tag.as_str().unwrap().parse().unwrap();
        let grammar = tag["format"]["grammar"].as_str().unwrap();
        assert!(grammar.contains("get_weather"));
        assert_eq!(
            grammar.contains("</think>"),
            !has_reasoning_parser,
            "{grammar}"
        );
    }
}
