//! The shapes that Codex, Claude Code, OpenCode and the Agents SDK send on their defaults.

use serde_json::{Value, json};

use crate::support::client::Api::{Chat, Messages, Responses};
use crate::support::process;
use crate::support::replay::{Ending, Kind};
use crate::{tools, with};

fn call(name: &str, arguments: Value) -> String {
    format!(
        "<tool_call>\n{}\n</tool_call>",
        json!({"name": name, "arguments": arguments})
    )
}

fn shell() -> Value {
    let parameters = json!({"type": "object", "properties": {"cmd": {"type": "string"}}});
    json!({"type": "function", "name": "shell", "parameters": parameters, "defer_loading": true})
}

#[tokio::test]
async fn every_kind_of_client_tool_comes_back_in_its_own_shape_and_is_accepted_as_history() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let patch = "*** Begin Patch\n+print(\"é\")\n*** End Patch";
    let format = json!({"type": "grammar", "syntax": "lark", "definition": "start: /.+/"});
    let additional = json!([{"type": "custom", "name": "apply_patch", "format": format}]);
    let input = json!([
        {"type": "additional_tools", "role": "developer", "tools": additional},
        {"role": "user", "content": "Go."},
    ]);
    let declared = json!([
        {"type": "namespace", "name": "agents", "description": "Helpers.", "tools": [shell()]},
        {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}},
    ]);
    let calls = [
        call("agents__shell", json!({"cmd": "ls"})),
        call("apply_patch", json!({"input": patch})),
        call("tool_search", json!({"query": "mail"})),
    ];
    let seed = replay.add_text(&calls.join("\n"), Ending::Stop);
    let more = json!({"tools": declared, "input": input, "text": {"verbosity": "low"}});
    let request = |stream| with(Responses.request(seed, &[], stream), more.clone());

    let post = async |body: Value| {
        let response = gateway
            .post(Responses.path())
            .json(&body)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 200);
        response.text().await.unwrap()
    };

    let whole: Value = post(request(false)).await.parse().unwrap();
    assert_eq!(whole["tools"][0]["tools"][0]["name"], "shell");
    assert!(replay.last_prompt().contains("start: /.+/"));
    let streamed = post(request(true)).await;
    let data = streamed
        .lines()
        .filter_map(|line| line.strip_prefix("data: "));
    let events: Vec<Value> = data.map(|data| data.parse().unwrap()).collect();
    let of_type = |name: &str| Vec::from_iter(events.iter().filter(|event| event["type"] == name));
    assert_eq!(
        of_type("response.custom_tool_call_input.delta")[0]["delta"],
        patch
    );
    assert_eq!(of_type("response.function_call_arguments.done").len(), 1);
    let done = of_type("response.output_item.done");
    let done: Value = done.iter().map(|event| event["item"].clone()).collect();

    let expected = [
        json!({"type": "function_call", "namespace": "agents", "name": "shell", "arguments": "{\"cmd\": \"ls\"}"}),
        json!({"type": "custom_tool_call", "name": "apply_patch", "input": patch}),
        json!({"type": "tool_search_call", "execution": "client", "arguments": {"query": "mail"}}),
    ];
    for output in [&whole["output"], &done] {
        for (index, members) in expected.iter().enumerate() {
            assert_eq!(with(output[index].clone(), members.clone()), output[index]);
        }
    }

    let id = |index: usize| &done[index]["call_id"];
    let found = json!([{"type": "namespace", "name": "mcp__mail__", "tools": [shell()]}]);
    let history = json!({"input": [
        input[0], input[1], done[0], done[1], done[2],
        {"type": "function_call_output", "call_id": id(0), "output": "alpha"},
        {"type": "custom_tool_call_output", "call_id": id(1), "output": "bravo"},
        {"type": "tool_search_output", "call_id": id(2), "execution": "client", "tools": found},
    ]});
    post(with(request(false), history)).await;
    let prompt = replay.last_prompt();
    for text in [
        r#"{"name": "agents__shell", "arguments": {"cmd": "ls"}}"#,
        r#"{"name": "apply_patch", "arguments": {"input": "*** Begin Patch\n"#,
        r#"{"name": "mcp__mail__shell", "parameters""#,
        "alpha",
        "bravo",
    ] {
        assert!(prompt.contains(text), "{text} is not in {prompt}");
    }
}

#[tokio::test]
async fn hosted_tools_are_left_out_and_logged_once() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text("Yes.", Ending::Stop);
    let question = json!({"role": "user", "content": "Go."});
    let responses = json!({
        "tools": [{"type": "web_search"}, shell()],
        "input": [{"type": "web_search_call", "id": "ws_1"}, question],
    });
    let used = json!([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
                      {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}]);
    let messages = json!({
        "tools": [{"type": "web_search_20250305", "name": "web_search"}, {"name": "shell", "input_schema": {}}],
        "messages": [question, {"role": "assistant", "content": used}, question],
    });
    let chat = json!({"web_search_options": {}, "tools": [{"function": {"name": "shell"}}]});
    for (api, more) in [
        (Responses, &responses),
        (Responses, &responses),
        (Messages, &messages),
        (Chat, &chat),
    ] {
        let answer = gateway
            .ask(api, &with(api.request(seed, &[], false), more.clone()))
            .await;
        assert_eq!(answer.reply.content, "Yes.");
        let prompt = replay.last_prompt();
        assert!(
            prompt.contains("shell") && !prompt.contains("web_search"),
            "{prompt}"
        );
    }
    gateway.terminate();
    let (_, log) = gateway.finish().await;
    assert_eq!(
        log.matches("\"web_search\" are left out").count(),
        1,
        "{log}"
    );
    assert!(
        log.contains("\"web_search_20250305\" are left out"),
        "{log}"
    );
}

#[tokio::test]
async fn the_model_is_told_of_what_a_tool_returned_and_it_cannot_see() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text("Yes.", Ending::Stop);
    let question = json!({"role": "user", "content": "Go."});
    let image = |kind: &str| json!({"type": kind, "image_url": "data:image/png;base64,", "source": {"type": "base64"}});
    let chat = json!({"messages": [
        question,
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "get_weather"}}]},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "file", "file": {}}]},
        {"role": "user", "content": [image("image_url")]},
    ]});
    let responses = json!({"input": [
        question,
        {"type": "function_call", "call_id": "a", "name": "get_weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": [image("input_image"), {"type": "input_file"}]},
    ]});
    let result = json!([
        image("image"),
        {"type": "tool_reference", "tool_name": "get_weather"},
        {"type": "document", "source": {"type": "text", "data": "alpha"}},
    ]);
    let messages = json!({"messages": [
        question,
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "get_weather", "input": {}}]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": result},
            {"type": "document", "source": {"type": "base64", "data": ""}},
        ]},
    ]});
    for (api, more) in [(Chat, chat), (Responses, responses), (Messages, messages)] {
        let answer = gateway
            .ask(api, &with(api.request(seed, &tools(), false), more))
            .await;
        assert_eq!(answer.reply.content, "Yes.", "{answer:?}");
        let prompt = replay.last_prompt();
        assert!(
            prompt.contains("[An image was left out") && prompt.contains("[A file was left out"),
            "{prompt}"
        );
    }
    assert!(
        replay
            .last_prompt()
            .contains("The tool get_weather is available.\nalpha")
    );
}

#[tokio::test]
async fn claude_codes_billing_line_does_not_change_the_prompt() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let request = Messages.request(replay.add_text("Yes.", Ending::Stop), &[], false);
    let text = |text| json!({"type": "text", "text": text});
    let mut prompts = Vec::new();
    for system in [
        json!([
            text("x-anthropic-billing-header: cc_version=2.1; cch=1f3a;"),
            text("Be brief.")
        ]),
        json!("Be brief."),
    ] {
        gateway
            .ask(Messages, &with(request.clone(), json!({"system": system})))
            .await;
        prompts.push(replay.last_prompt());
    }
    assert_eq!(prompts[0], prompts[1]);
}

#[tokio::test]
async fn a_custom_tool_works_in_chat_completions_too() {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let seed = replay.add_text(&call("run", json!({"input": "print(\"é\")"})), Ending::Stop);
    let format =
        json!({"type": "grammar", "grammar": {"syntax": "regex", "definition": "print.+"}});
    let tools = [json!({"type": "custom", "custom": {"name": "run", "format": format}})];
    let mut request = Chat.request(seed, &tools, false);
    let post = async |body: &Value| {
        gateway
            .post(Chat.path())
            .json(body)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let custom = json!({"name": "run", "input": "print(\"é\")"});

    let message = post(&request).await.parse::<Value>().unwrap()["choices"][0]["message"].take();
    let made = &message["tool_calls"][0];
    assert_eq!(
        *made,
        json!({"id": made["id"], "type": "custom", "custom": custom})
    );

    let result = json!({"role": "tool", "tool_call_id": made["id"], "content": "é"});
    request["messages"]
        .as_array_mut()
        .unwrap()
        .extend([message, result]);
    request["stream"] = true.into();
    let streamed = post(&request).await;
    assert!(
        streamed.contains(&format!("\"custom\":{custom}")) && !streamed.contains("\"function\""),
        "{streamed}"
    );
    let prompt = replay.last_prompt();
    assert!(
        prompt.contains("print.+") && prompt.contains(r#""arguments": {"input": "print(\"é\")"}"#),
        "{prompt}"
    );
}
