//! `/v1/responses`.

use serde_json::{Value, json};

use crate::support::client::Api::{Chat, Responses};
use crate::support::process;
use crate::support::replay::{CACHED_TOKENS, Ending, Kind, PROMPT_TOKENS};
use crate::{HALF_CALL, full_turn, the_call, tools, with};

#[tokio::test]
async fn events_come_in_the_order_of_the_sdk() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let request = Responses.request(replay.add_text(&full_turn(), Ending::Stop), &tools(), true);
    let answer = gateway.ask(Responses, &request).await;
    let expected = "created in_progress \
        output_item.added content_part.added reasoning_text.delta reasoning_text.done \
        content_part.done output_item.done \
        output_item.added content_part.added output_text.delta output_text.done \
        content_part.done output_item.done \
        output_item.added function_call_arguments.delta function_call_arguments.done \
        output_item.done completed";
    assert_eq!(
        answer.event_types.join(" ").replace("response.", ""),
        expected
    );
    assert_eq!(answer.reply.done_calls(), the_call());
    assert_eq!(answer.usage["input_tokens"], PROMPT_TOKENS);
    assert_eq!(
        answer.usage["input_tokens_details"]["cached_tokens"],
        CACHED_TOKENS
    );

    let summary = json!({"reasoning": {"summary": "auto"}});
    let answer = gateway.ask(Responses, &with(request, summary)).await;
    assert_eq!(
        answer.event_types[4],
        "response.reasoning_summary_text.delta"
    );
    assert_eq!(
        answer.last["response"]["output"][0]["summary"][0]["text"],
        "Look it up."
    );
}

#[tokio::test]
async fn output_items_are_accepted_back_whole_or_by_reference() {
    let template = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&template, "{{ tools | tojson }}{{ messages | tojson }}").unwrap();
    let flags = [
        "--chat-template",
        template.path().to_str().unwrap(),
        "--tool-call-parser",
        "hermes",
    ];
    let (replay, gateway) = process::start(Kind::Vllm, &flags).await;
    let seed = replay.add_text(&full_turn(), Ending::Stop);
    let request = with(
        Responses.request(seed, &tools(), false),
        json!({"instructions": "Be brief."}),
    );
    let output = gateway.ask(Responses, &request).await.last["output"].take();
    let (question, call) = (&request["input"][0], &output[2]);

    let function = json!({"name": call["name"], "arguments": call["arguments"]});
    let as_chat = json!({"messages": [
        {"role": "system", "content": "Be brief."},
        question,
        {"role": "assistant", "reasoning": "Look it up.", "content": "One moment.",
         "tool_calls": [{"id": call["call_id"], "function": function}]},
        {"role": "tool", "tool_call_id": call["call_id"], "content": "Sunny"},
    ]});
    gateway
        .ask(Chat, &with(Chat.request(seed, &tools(), false), as_chat))
        .await;
    let expected = replay.last_prompt();

    let result =
        json!({"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny"});
    let refer = |item: &Value| json!({"type": "item_reference", "id": item["id"]});
    for input in [
        json!([question, output[0], output[1], call, result]),
        json!([question, refer(&output[0]), refer(&output[1]), call, result]),
    ] {
        let answer = gateway
            .ask(Responses, &with(request.clone(), json!({"input": input})))
            .await;
        assert_eq!(
            (answer.status, replay.last_prompt()),
            (200, expected.clone())
        );
    }

    let unkept = gateway
        .ask(Responses, &with(request.clone(), json!({"store": false})))
        .await;
    let input = json!({"input": [question, refer(&unkept.last["output"][1])]});
    let answer = gateway.ask(Responses, &with(request, input)).await;
    assert!(answer.status == 400 && answer.message().contains("`item_reference`"));
}

#[tokio::test]
async fn a_cut_off_call_is_never_done() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(HALF_CALL, Ending::Length);
    let streamed = gateway
        .ask(Responses, &Responses.request(seed, &tools(), true))
        .await;
    let last = [
        "response.function_call_arguments.delta",
        "response.incomplete",
        "error",
    ];
    assert_eq!(streamed.event_types[3..], last);
    assert_eq!(streamed.last["code"], "incomplete_tool_call");

    let whole = gateway
        .ask(Responses, &Responses.request(seed, &tools(), false))
        .await;
    assert_eq!(
        (&*whole.finish, &whole.last["output"][0]["status"]),
        ("incomplete", &json!("incomplete"))
    );
    assert_eq!(
        whole.last["incomplete_details"]["reason"],
        "max_output_tokens"
    );
}

#[tokio::test]
async fn stored_conversations_and_images_are_refused_by_name() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let request = Responses.request(replay.add_text("Yes.", Ending::Stop), &[], false);
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,"});
    for (more, named) in [
        (
            json!({"previous_response_id": "resp_1"}),
            "`previous_response_id`",
        ),
        (json!({"conversation": {"id": "conv_1"}}), "`conversation`"),
        (json!({"background": true}), "`background`"),
        (
            json!({"input": [{"type": "compaction", "id": "cmp_1"}]}),
            "`compaction`",
        ),
        (
            json!({"input": [{"role": "user", "content": [image]}]}),
            "`input_image`",
        ),
    ] {
        let answer = gateway.ask(Responses, &with(request.clone(), more)).await;
        assert!(
            answer.status == 400 && answer.message().contains(named),
            "{answer:?}"
        );
    }
    let stored = gateway.get_json("/v1/responses/resp_1").await;
    assert_eq!(stored["error"]["code"], "not_supported");
    let plain = gateway
        .ask(Responses, &with(request, json!({"input": "Hello"})))
        .await;
    assert_eq!(plain.reply.content, "Yes.");
}
