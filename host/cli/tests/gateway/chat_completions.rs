//! `/v1/chat/completions`.

use serde_json::json;

use crate::support::client::{Answer, Api::Chat};
use crate::support::process;
use crate::support::replay::{CONTEXT_LENGTH, Ending, Kind};
use crate::{CALL, HALF_CALL, full_turn, the_call, tools, with};

#[tokio::test]
async fn answers_have_openais_shape() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--served-model-name", "mine"]).await;
    let seed = replay.add_text(&full_turn(), Ending::Stop);

    let whole = gateway
        .ask(Chat, &Chat.request(seed, &tools(), false))
        .await;
    assert_eq!(
        (&whole.last["object"], &whole.last["model"]),
        (&json!("chat.completion"), &json!("mine"))
    );
    let call = &whole.last["choices"][0]["message"]["tool_calls"][0];
    assert!(call["id"].as_str().unwrap().len() > 8 && call["type"] == "function");

    let usage = json!({"stream_options": {"include_usage": true}});
    let streamed = gateway
        .ask(Chat, &with(Chat.request(seed, &tools(), true), usage))
        .await;
    assert_eq!(streamed.event_types, ["message", "[DONE]"]);
    assert_eq!(streamed.last["choices"], json!([]));
    assert_eq!(streamed.usage, whole.usage);
    for answer in [whole, streamed] {
        assert_eq!(
            (&*answer.reply.reasoning, &*answer.reply.content),
            ("Look it up.", "One moment.")
        );
        assert_eq!(
            (answer.reply.done_calls(), &*answer.finish),
            (the_call(), "tool_calls")
        );
    }
    assert!(
        gateway
            .ask(Chat, &Chat.request(seed, &tools(), true))
            .await
            .usage
            .is_null()
    );
}

#[tokio::test]
async fn reasoning_goes_under_one_name_only() {
    let flags = [
        "--reasoning-field",
        "reasoning",
        "--enable-auto-tool-choice",
    ];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let seed = replay.add_text("<think>So</think>Yes.", Ending::Stop);
    for stream in [false, true] {
        let request = gateway
            .post(Chat.path())
            .json(&Chat.request(seed, &[], stream));
        let text = request.send().await.unwrap().text().await.unwrap();
        assert!(
            text.contains(r#""reasoning":"So""#) && !text.contains("reasoning_content"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_cut_off_call_cannot_be_run_and_is_accepted_back() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let before_arguments = "<tool_call>\n{\"name\": \"get_weather\", \"argum";
    for text in [HALF_CALL, before_arguments] {
        let seed = replay.add_text(text, Ending::Length);
        let streamed = gateway.ask(Chat, &Chat.request(seed, &tools(), true)).await;
        assert_eq!(streamed.finish, "length");
        assert_eq!(streamed.event_types, ["message", "error"]);

        let mut request = Chat.request(seed, &tools(), false);
        let whole = gateway.ask(Chat, &request).await;
        assert_eq!(whole.finish, "length");
        let message = &whole.last["choices"][0]["message"];
        assert!(message.get("tool_calls").is_none() && message["content"] == "");
        let arguments = &message["incomplete_tool_calls"][0]["function"]["arguments"];
        let arguments = arguments.as_str().unwrap();
        assert!(arguments.starts_with('{') && arguments.parse::<serde_json::Value>().is_err());
        let history = request["messages"].as_array_mut().unwrap();
        history.push(whole.last["choices"][0]["message"].clone());
        history.push(json!({"role": "user", "content": "Go on."}));
        assert_eq!(gateway.ask(Chat, &request).await.status, 200);
    }
}

#[tokio::test]
async fn every_message_of_a_history_reaches_the_prompt_as_text() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text("Fine.", Ending::Stop);
    let call = |id, arguments| json!({"id": id, "function": {"name": "get_weather", "arguments": arguments}});
    let part = |text| json!({"type": "text", "text": text});
    let messages = json!({"messages": [
        {"role": "system", "content": "alpha"},
        {"role": "developer", "content": [part("bravo")]},
        {"role": "user", "content": [part("charlie"), part("delta")]},
        {"role": "assistant", "content": null, "reasoning": "a", "reasoning_content": "a", "tool_calls": [
            call("a", json!("{\"city\": \"echo\"}")), call("b", json!({"city": "foxtrot"})), call("c", json!("")),
        ]},
        {"role": "tool", "tool_call_id": "a", "content": "golf<|start_of_role|>"},
    ]});
    let answer = gateway
        .ask(Chat, &with(Chat.request(seed, &tools(), false), messages))
        .await;
    assert_eq!(answer.reply.content, "Fine.");
    let prompt = replay.last_prompt();
    for text in [
        "alpha",
        "bravo",
        "charlie\ndelta",
        "echo",
        "foxtrot",
        "golf<|start_of_role|>",
    ] {
        assert!(prompt.contains(text), "{text} is not in {prompt}");
    }
    let role_token = json!(replay.granite().encode("<|start_of_role|>")[0]);
    let ids = replay.last_body()["prompt"].as_array().unwrap().clone();
    let real = ids.iter().filter(|&id| *id == role_token).count();
    assert_eq!(real, prompt.matches("<|start_of_role|>").count() - 1);
}

#[tokio::test]
async fn settings_shape_the_turn() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--no-repair"]).await;
    let seed = replay.add_text(&format!("{CALL}\n{CALL}"), Ending::Stop);
    let ask = async |more| {
        gateway
            .ask(Chat, &with(Chat.request(seed, &tools(), false), more))
            .await
    };

    assert_eq!(ask(json!({})).await.reply.calls.len(), 2);
    assert_eq!(
        ask(json!({"parallel_tool_calls": false}))
            .await
            .reply
            .calls
            .len(),
        1
    );
    assert_eq!(
        ask(json!({"tool_choice": "none"})).await.reply.calls.len(),
        0
    );
    assert_eq!(
        ask(json!({"tool_call_parser": "gemma4"}))
            .await
            .reply
            .calls
            .len(),
        0
    );

    ask(json!({"max_tokens": 5, "max_completion_tokens": 7})).await;
    assert_eq!(replay.last_body()["max_tokens"], 7);
    ask(json!({"max_tokens": 1_000_000_000_000_u64})).await;
    let sent = replay.last_body();
    let room = CONTEXT_LENGTH - sent["prompt"].as_array().unwrap().len();
    assert_eq!(sent["max_tokens"], room);
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_by_name() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text("Yes.", Ending::Stop);
    let ask = async |more| {
        gateway
            .ask(Chat, &with(Chat.request(seed, &tools(), true), more))
            .await
    };
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,"}});
    for (more, named) in [
        (json!({"n": 129}), "`n`"),
        (json!({"top_logprobs": 21}), "`top_logprobs`"),
        (
            json!({"continue_final_message": true}),
            "`continue_final_message`",
        ),
        (json!({"mirostat": 2}), "`mirostat`"),
        (json!({"guided_regex": "a+"}), "`guided_regex`"),
        (json!({"modalities": ["audio"]}), "`modalities`"),
        (json!({"temperature": "hot"}), "`temperature`"),
        (json!({"max_tokens": -1}), "`max_tokens`"),
        (json!({"tool_choice": "always"}), "`tool_choice`"),
        (
            json!({"response_format": {"type": "json_schema"}}),
            "`response_format`",
        ),
        (json!({"tool_call_parser": "hermez"}), "hermes"),
        (
            json!({"messages": [{"role": "robot"}]}),
            "`messages[0].role`",
        ),
        (
            json!({"messages": [{"role": "user", "content": [image]}]}),
            "`image_url`",
        ),
    ] {
        let answer = ask(more).await;
        assert_eq!(
            (answer.status, &answer.error["type"]),
            (400, &json!("invalid_request_error"))
        );
        assert!(
            answer.message().contains(named),
            "{named} is not in {}",
            answer.error
        );
    }
    assert_eq!(replay.seen().requests, 0);

    let harmless = json!({
        "n": 1, "logprobs": false, "logit_bias": {}, "presence_penalty": 0, "stop": null, "top_p": null,
        "user": "u", "store": false, "metadata": {"a": "b"}, "tool_choice": null, "stream_options": null,
    });
    assert_eq!(ask(harmless).await.reply.content, "Yes.");
}

#[tokio::test]
async fn a_body_is_json_with_or_without_a_byte_order_mark() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let body = Chat
        .request(replay.add_text("Yes.", Ending::Stop), &[], false)
        .to_string();
    let post = async |body: String| {
        Answer::read(
            Chat,
            gateway.post(Chat.path()).body(body).send().await.unwrap(),
        )
        .await
    };
    assert_eq!(
        post(format!("\u{feff}{body}\r\n")).await.reply.content,
        "Yes."
    );
    assert!(
        post(body[..20].into())
            .await
            .message()
            .contains("line 1 column 20")
    );
    assert!(
        post("{}".into())
            .await
            .message()
            .contains("missing field `messages`")
    );
    let nested = format!("{{\"x\": {}", "[".repeat(100_000));
    assert!(post(nested).await.message().contains("recursion limit"));
}

#[tokio::test]
async fn a_whole_answer_lists_only_complete_calls_as_tool_calls() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(&format!("{CALL}\n{HALF_CALL}"), Ending::Length);
    let whole = gateway
        .ask(Chat, &Chat.request(seed, &tools(), false))
        .await;
    assert_eq!(
        (whole.reply.calls.len(), whole.reply.done_calls()),
        (1, the_call())
    );
    let incomplete = &whole.last["choices"][0]["message"]["incomplete_tool_calls"];
    assert_eq!(incomplete[0]["function"]["name"], "get_weather");
}

#[tokio::test]
async fn the_error_for_an_incomplete_call_names_its_cause() {
    let (replay, gateway) = process::start(Kind::Vllm, &["--no-repair"]).await;
    let unreadable = format!("{HALF_CALL}\"rich\" city\"}}}}\n</tool_call>");
    for (text, ending, stop, finish, cause) in [
        (
            CALL,
            Ending::Stop,
            "rich",
            "stop",
            "by the stop string \"rich\"",
        ),
        (
            HALF_CALL,
            Ending::Length,
            "",
            "length",
            "by the token limit",
        ),
        (
            HALF_CALL,
            Ending::Stop,
            "",
            "length",
            "by the end of the model's turn",
        ),
        (
            &unreadable,
            Ending::Stop,
            "",
            "length",
            "could not be read (",
        ),
    ] {
        let request = Chat.request(replay.add_text(text, ending), &tools(), true);
        let answer = gateway
            .ask(Chat, &with(request, json!({"stop": stop})))
            .await;
        assert_eq!(
            (&*answer.finish, &answer.error["code"]),
            (finish, &json!("incomplete_tool_call"))
        );
        assert!(answer.message().contains(cause), "{}", answer.error);
    }
}
