//! A template's variables as the body of a request that the upstream renders itself.

use serde_json::{Map, Value, json};
use toolsift_api::{Images, Segment};
use toolsift_chat::MultimodalPrompt;

/// The members with which vLLM and SGLang render `variables`.
pub fn members(variables: &Map<String, Value>) -> Map<String, Value> {
    let mut kwargs = variables.clone();
    kwargs.remove("add_generation_prompt");
    let mut messages = kwargs.remove("messages").unwrap_or_default();
    messages
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(to_wire);
    let mut members = Map::from_iter([("messages".into(), messages)]);
    if let Some(tools) = kwargs.remove("tools").filter(Value::is_array) {
        members.insert("tools".into(), tools);
    }
    members.insert("chat_template_kwargs".into(), kwargs.into());
    members
}

/// Templates take arguments as objects, and requests as text. Each engine has its own name for reasoning.
fn to_wire(message: &mut Value) {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    for arguments in calls
        .into_iter()
        .flatten()
        .map(|call| &mut call["function"]["arguments"])
    {
        if !arguments.is_string() {
            *arguments = toolsift_template::dumps(arguments).into();
        }
    }
    let names = ["reasoning", "reasoning_content"];
    if let Some(reasoning) = names.iter().find_map(|name| message.get(name)).cloned() {
        names
            .iter()
            .for_each(|name| message[name] = reasoning.clone());
    }
}

/// The members of a chat completion whose output is left unparsed.
pub fn with_images(prompt: &MultimodalPrompt) -> Map<String, Value> {
    let mut members = members(&prompt.variables);
    let is_started = !prompt.prefill.is_empty();
    let continues = prompt.variables.get("add_generation_prompt") == Some(&false.into());
    if let Some(Value::Array(messages)) = members.get_mut("messages") {
        for message in messages.iter_mut() {
            add_image_parts(&mut message["content"], &prompt.images);
        }
        match messages
            .last_mut()
            .filter(|_| continues)
            .map(|last| &mut last["content"])
        {
            _ if !is_started => {}
            Some(Value::String(text)) => *text += &prompt.prefill,
            _ => messages.push(json!({"role": "assistant", "content": prompt.prefill})),
        }
    }
    members.insert(
        "continue_final_message".into(),
        (is_started || continues).into(),
    );
    members.insert(
        "add_generation_prompt".into(),
        (!is_started && !continues).into(),
    );
    if members.contains_key("tools") {
        members.insert("tool_choice".into(), "none".into());
    }
    members
}

/// Turns `content`, which is a text or one text part, into parts if it has images.
fn add_image_parts(content: &mut Value, images: &Images) {
    let Some(text) = content.as_str().or(content[0]["text"].as_str()) else {
        return;
    };
    let part = |segment: Segment| match segment {
        Segment::Text(text) => json!({"type": "text", "text": text}),
        Segment::Image(image) => json!({"type": "image_url", "image_url": {"url": image.url}}),
    };
    let segments = images.split(text);
    *content = match segments[..] {
        [] | [Segment::Text(_)] => text.into(),
        _ => segments.into_iter().map(part).collect(),
    };
}
