//! Histories as clients send them, through templates with the quirks of real ones.

use serde_json::{Value, json};
use toolsift_template::ChatTemplate;

use crate::support::*;

fn render(source: &str, body: Value) -> String {
    let request = request(body);
    ChatTemplate::new(source, "", "")
        .unwrap()
        .render_history(&request.messages, &request.tools)
        .unwrap()
}

fn said(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

fn calling(content: Option<&str>, calls: &[(&str, &str)]) -> Value {
    let calls = calls.iter().map(
        |(id, arguments)| json!({"id": id, "function": {"name": "f", "arguments": arguments}}),
    );
    json!({"role": "assistant", "content": content, "tool_calls": calls.collect::<Value>()})
}

fn result(id: &str, content: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content})
}

#[test]
fn granite_keeps_developer_messages_and_cut_off_calls() {
    let messages = json!([
        said("developer", "m1"),
        said("system", "m2"),
        said("user", "m3"),
        calling(None, &[("a", r#"{"q": "m4"#), ("b", "")]),
        result("a", "m5"),
        said("system", "m6"),
        said("user", "m7"),
    ]);
    let played = Stage::silent(&GRANITE, TEXT).play(request(json!({"messages": messages})));
    let text = played.prompt_text();
    assert!(
        (1..=7).all(|number| text.contains(&format!("m{number}"))),
        "{text}"
    );
    assert!(text.contains(r#"{"name": "f", "arguments": {}}"#), "{text}");
}

#[test]
fn a_template_without_system_or_tools_gets_them_as_text_in_turns() {
    let source = "{% for m in messages %}\
        {% if m.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('Take turns.') }}{% endif %}\
        [{{ m.content }}]{% endfor %}";
    let messages = json!([
        said("system", "S"),
        said("user", "U"),
        calling(None, &[("a", "{}")]),
        result("a", "R"),
        said("user", "V")
    ]);
    let text = render(
        source,
        json!({"messages": messages, "tools": [tool("f", json!({}), false)]}),
    );
    assert!(
        text.starts_with("[S\n\nYou can call these tools:\n{\"name\": \"f\""),
        "{text}"
    );
    assert!(
        text.ends_with("\n\nU][{\"name\": \"f\", \"arguments\": {}}][Tool result:\nR\n\nV]"),
        "{text}"
    );
}

#[test]
fn late_system_messages_move_up_only_if_they_must() {
    let messages =
        json!({"messages": [said("system", "A"), said("user", "U"), said("system", "B")]});
    assert_eq!(
        render(
            "{% for m in messages %}[{{ m.content }}]{% endfor %}",
            messages.clone()
        ),
        "[A][U][B]"
    );
    let only_first = "{% for m in messages %}{% if loop.first or m.role != 'system' %}[{{ m.content }}]{% endif %}{% endfor %}";
    assert_eq!(render(only_first, messages), "[A\n\nB][U]");
}

#[test]
fn calls_take_the_form_that_the_template_reads() {
    let source = "{% for m in messages %}{% if m.content is none %}\
        {% set call = m.tool_calls[0] %}{% if call.id | length != 9 %}{{ raise_exception('Nine.') }}{% endif %}\
        ({{ m.thinking }}|{{ call.id + call.function.arguments }})\
        {% else %}[{{ m.tool_call_id }}{{ m.content }}]{% endif %}{% endfor %}";
    let mut turn = calling(
        Some("C"),
        &[("call_long_one", r#"{"a":1}"#), ("abcDEF123", r#"{"b":2}"#)],
    );
    turn["reasoning"] = "T".into();
    let messages = json!([
        said("user", "U"),
        turn,
        result("abcDEF123", "2"),
        result("call_long_one", "1")
    ]);
    assert_eq!(
        render(source, json!({"messages": messages})),
        r#"[U][C](T|call00000{"a": 1})[call000001](|abcDEF123{"b": 2})[abcDEF1232]"#
    );
}

#[test]
fn content_comes_in_parts_for_a_template_that_reads_only_those() {
    let source =
        "{% for m in messages %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endfor %}";
    assert_eq!(
        render(source, json!({"messages": [said("user", "U")]})),
        "U"
    );
}

#[test]
fn a_template_that_needs_a_user_gets_an_empty_one() {
    let source = "{% if not messages | selectattr('role', 'eq', 'user') | list %}{{ raise_exception('No query.') }}{% endif %}\
        {% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}";
    let messages = json!([
        said("system", "S"),
        said("assistant", "A"),
        result("a", "R")
    ]);
    assert_eq!(
        render(source, json!({"messages": messages})),
        "[system:S][user:][assistant:A][tool:R]"
    );
}
