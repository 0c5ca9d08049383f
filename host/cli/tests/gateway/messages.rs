//! `/v1/messages`.

use serde_json::{Value, json};

use crate::support::client::Api::{Chat, Messages};
use crate::support::process;
use crate::support::replay::{CACHED_TOKENS, Ending, Kind, PROMPT_TOKENS};
use crate::{HALF_CALL, full_turn, the_call, tools, with};

#[tokio::test]
async fn events_come_in_the_order_of_the_sdk() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let request = Messages.request(replay.add_text(&full_turn(), Ending::Stop), &tools(), true);
    let answer = gateway.ask(Messages, &request).await;
    let block = "content_block_start content_block_delta content_block_stop ".repeat(3);
    assert_eq!(
        answer.event_types.join(" "),
        format!("message_start {block}message_delta message_stop")
    );
    assert_eq!(
        (answer.reply.done_calls(), &*answer.finish),
        (the_call(), "tool_use")
    );
    assert_eq!(answer.usage["input_tokens"], PROMPT_TOKENS - CACHED_TOKENS);
    assert_eq!(answer.usage["cache_read_input_tokens"], CACHED_TOKENS);
}

#[tokio::test]
async fn a_history_gives_the_prompt_that_chat_completions_does_and_is_counted() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(&full_turn(), Ending::Stop);
    let request = Messages.request(seed, &tools(), false);
    let content = gateway.ask(Messages, &request).await.last["content"].take();
    let (question, id) = (&request["messages"][0], &content[2]["id"]);

    let function = json!({"name": "get_weather", "arguments": content[2]["input"]});
    let as_chat = json!({"messages": [
        {"role": "system", "content": "Be brief."},
        question,
        {"role": "assistant", "reasoning": "Look it up.", "content": "One moment.",
         "tool_calls": [{"id": id, "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": "Sunny"},
        {"role": "user", "content": "So?"},
    ]});
    gateway
        .ask(Chat, &with(Chat.request(seed, &tools(), false), as_chat))
        .await;
    let expected = replay.last_body()["prompt"].take();

    let text = |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": [text("Sunny")]});
    let history = json!({"system": [text("Be brief.")], "messages": [
        question,
        {"role": "assistant", "content": content},
        {"role": "user", "content": [result, text("So?")]},
    ]});
    let request = with(request, history);
    assert_eq!(gateway.ask(Messages, &request).await.status, 200);
    assert_eq!(replay.last_body()["prompt"], expected);
    let count = gateway
        .post("/v1/messages/count_tokens")
        .json(&request)
        .send()
        .await
        .unwrap();
    let count: Value = count.json().await.unwrap();
    assert_eq!(
        count,
        json!({"input_tokens": expected.as_array().unwrap().len()})
    );
}

#[tokio::test]
async fn stop_reasons_are_anthropics() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let ask = async |ending, more| {
        let request = Messages.request(replay.add_text("One two three", ending), &[], false);
        gateway.ask(Messages, &with(request, more)).await
    };
    assert_eq!(ask(Ending::Stop, json!({})).await.finish, "end_turn");
    assert_eq!(ask(Ending::Length, json!({})).await.finish, "max_tokens");
    let stopped = ask(Ending::Stop, json!({"stop_sequences": [" two"]})).await;
    assert_eq!(
        (&*stopped.finish, &stopped.last["stop_sequence"]),
        ("stop_sequence", &json!(" two"))
    );
}

#[tokio::test]
async fn a_cut_off_call_is_never_done() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(HALF_CALL, Ending::Length);
    let streamed = gateway
        .ask(Messages, &Messages.request(seed, &tools(), true))
        .await;
    assert_eq!(
        streamed.event_types[2..],
        ["content_block_delta", "message_delta", "error"]
    );
    let whole = gateway
        .ask(Messages, &Messages.request(seed, &tools(), false))
        .await;
    assert_eq!(whole.last["content"], json!([]));
    assert_eq!([streamed.finish, whole.finish], ["max_tokens"; 2]);
}

#[tokio::test]
async fn refusals_have_anthropics_shape_and_name_the_cause() {
    let (_replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let user = |content| json!({"messages": [{"role": "user", "content": content}]});
    let prefilled =
        json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}]);
    for (more, named) in [
        (json!({"mcp_servers": [{"type": "url"}]}), "`mcp_servers`"),
        (json!({"messages": prefilled}), "Prefilling"),
        (user(json!([{"type": "image", "source": {}}])), "`image`"),
        (user(json!("word ".repeat(70_000))), "prompt is too long"),
    ] {
        let answer = gateway
            .ask(Messages, &with(Messages.request(0, &[], true), more))
            .await;
        assert_eq!(
            (answer.status, &answer.last["type"]),
            (400, &json!("error"))
        );
        assert_eq!(answer.error["type"], "invalid_request_error");
        assert!(answer.message().contains(named), "{answer:?}");
    }
}
