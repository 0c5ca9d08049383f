//! Rewrites a history into what a template expects, so that it drops no message.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use toolsift_api::InputMessage;
use toolsift_stream::{Framing, Message, Tool, ToolCall};

use super::capabilities::{CallCapabilities, TemplateCapabilities};
use super::json::dumps;
use crate::guard::Guard;

/// Writes the `messages` and `tools` variables of one template.
pub(super) struct Writer<'a> {
    pub capabilities: &'a TemplateCapabilities,
    pub guard: &'a Guard,
    /// Markers that the template may look for in the assistant's content.
    pub reasoning_markers: &'a [&'a str],
    /// The form of call ids, where the model reads meaning into them.
    pub id_pattern: Option<&'a str>,
    /// How the model writes calls.
    pub framing: Option<&'a Framing>,
}

impl Writer<'_> {
    pub(super) fn tools(&self, tools: &[Tool]) -> Vec<Value> {
        let full = self.capabilities.full_tools;
        let write = |tool: &Tool| {
            let mut function =
                Map::from_iter([("name".into(), self.guard.text(&tool.name).into())]);
            if let Some(description) = tool.description.as_deref().or(full.then_some("")) {
                function.insert("description".into(), self.guard.text(description).into());
            }
            let parameters = tool.schema().map(|schema| self.guard.json(&schema));
            if let Some(mut parameters) =
                parameters.or_else(|| full.then(|| json!({"type": "object"})))
            {
                if let (true, Some(schema)) = (full, parameters.as_object_mut()) {
                    let properties = schema.entry("properties").or_insert_with(|| json!({}));
                    let properties = properties
                        .as_object_mut()
                        .into_iter()
                        .flat_map(Map::values_mut);
                    for property in properties.filter_map(Value::as_object_mut) {
                        property.entry("description").or_insert("".into());
                    }
                }
                function.insert("parameters".into(), parameters);
            }
            Value::from_iter([
                ("type", "function".into()),
                ("function", Value::Object(function)),
            ])
        };
        tools.iter().map(write).collect()
    }

    /// `note` is added to the system message.
    pub(super) fn messages(
        &self,
        messages: &[InputMessage],
        tools: &[Tool],
        note: Option<&str>,
    ) -> Vec<Value> {
        let mut history: Vec<InputMessage> = messages
            .iter()
            .map(|message| self.guarded(message))
            .collect();
        let mut notes = Vec::from_iter(note.map(|note| self.guard.text(note)));
        if !self.capabilities.tools && !tools.is_empty() {
            notes.push(tool_instructions(&self.tools(tools)));
        }
        history = self.gather_system(history, notes);
        if self.capabilities.needs_user {
            add_missing_user(&mut history);
        }
        self.fit_ids(&mut history);
        history = match self.capabilities.calls {
            Some(calls) => split_calls(history, calls),
            None => history
                .into_iter()
                .map(|message| self.calls_as_content(message))
                .collect(),
        };
        if !self.capabilities.results {
            history = history.into_iter().map(result_from_user).collect();
        }
        if self.capabilities.alternates {
            history = alternate(history);
        }
        let mut names = HashMap::new();
        history
            .into_iter()
            .map(|message| self.to_json(message, &mut names))
            .collect()
    }

    /// System messages come from the operator, and may use control tokens. Arguments are guarded
    /// once they are parsed, as an escape could hide a token until then.
    fn guarded(&self, message: &InputMessage) -> InputMessage {
        let guard = self.guard;
        match message {
            InputMessage::System(_) => message.clone(),
            InputMessage::User(text) => InputMessage::User(guard.text(text)),
            InputMessage::Tool { call_id, content } => InputMessage::Tool {
                call_id: guard.text(call_id),
                content: guard.text(content),
            },
            InputMessage::Assistant(reply) => {
                let guarded = |call: &ToolCall| ToolCall {
                    id: guard.text(&call.id),
                    name: guard.text(&call.name),
                    ..call.clone()
                };
                InputMessage::Assistant(Message {
                    reasoning: guard.text(&reply.reasoning),
                    content: guard.text_except(&reply.content, self.reasoning_markers),
                    tool_calls: reply.tool_calls.iter().map(guarded).collect(),
                    ..Message::default()
                })
            }
        }
    }

    /// Joins into one first message all system text that cannot stay where it is.
    fn gather_system(&self, history: Vec<InputMessage>, notes: Vec<String>) -> Vec<InputMessage> {
        let (mut system, mut rest) = (Vec::new(), Vec::new());
        for message in history {
            match message {
                InputMessage::System(text) if rest.is_empty() || !self.capabilities.late_system => {
                    system.push(text)
                }
                other => rest.push(other),
            }
        }
        system.extend(notes);
        if system.is_empty() {
            return rest;
        }
        let system = system.join("\n\n");
        match rest.first_mut() {
            _ if self.capabilities.system => rest.insert(0, InputMessage::System(system)),
            Some(InputMessage::User(text)) => *text = format!("{system}\n\n{text}"),
            _ => rest.insert(0, InputMessage::User(system)),
        }
        rest
    }

    /// Renumbers the calls if the model needs ids of a certain form, which clients do not keep to.
    fn fit_ids(&self, history: &mut [InputMessage]) {
        let short = self.capabilities.calls.is_some_and(|calls| calls.short_ids);
        if !short && self.id_pattern.is_none() {
            return;
        }
        let is_short =
            |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let mut renamed: HashMap<String, String> = HashMap::new();
        let mut index = 0;
        for message in history {
            match message {
                InputMessage::Assistant(reply) => {
                    for call in &mut reply.tool_calls {
                        let id = match self.id_pattern {
                            Some(pattern) => pattern
                                .replace("{index}", &index.to_string())
                                .replace("{name}", &call.name),
                            None if is_short(&call.id) => call.id.clone(),
                            None => format!("call{index:05}"),
                        };
                        renamed.insert(std::mem::replace(&mut call.id, id.clone()), id);
                        index += 1;
                    }
                }
                InputMessage::Tool { call_id, .. } => match renamed.get(call_id) {
                    Some(id) => call_id.clone_from(id),
                    None if short && !is_short(call_id) => *call_id = "unmatched".into(),
                    None => {}
                },
                InputMessage::System(_) | InputMessage::User(_) => {}
            }
        }
    }

    /// Text that is no JSON object, such as that of a cut-off call, becomes the one member of one.
    fn arguments(&self, call: &ToolCall) -> Value {
        self.guard
            .json(&match serde_json::from_str(&call.arguments) {
                Ok(Value::Object(members)) => members.into(),
                _ if call.arguments.trim().is_empty() => json!({}),
                _ => json!({"unparsed_arguments": call.arguments}),
            })
    }

    /// Moves a message's calls into its content, in the format that the prompt asks for: the model's
    /// own if the template describes the tools, and otherwise the JSON of [`tool_instructions`].
    fn calls_as_content(&self, mut message: InputMessage) -> InputMessage {
        let InputMessage::Assistant(reply) = &mut message else {
            return message;
        };
        let calls = std::mem::take(&mut reply.tool_calls);
        let arguments: Vec<Value> = calls.iter().map(|call| self.arguments(call)).collect();
        let calls = calls.iter().map(|call| call.name.as_str()).zip(&arguments);
        match self.framing.filter(|_| self.capabilities.tools) {
            Some(framing) => {
                let calls = calls.filter_map(|(name, json)| Some((name, json.as_object()?)));
                append(
                    &mut reply.content,
                    &framing.render(&calls.collect::<Vec<_>>()),
                );
            }
            None => calls.for_each(|(name, arguments)| {
                let text = dumps(&json!({"name": name, "arguments": arguments}));
                append(&mut reply.content, &text);
            }),
        }
        message
    }

    /// `names` remembers the tool of each call id, which some templates want on the result.
    fn to_json(&self, message: InputMessage, names: &mut HashMap<String, String>) -> Value {
        let with_content = |role: &str, text: String| {
            let content = match self.capabilities.content_parts {
                true => json!([{"type": "text", "text": text}]),
                false => text.into(),
            };
            Value::from_iter([("role", role.into()), ("content", content)])
        };
        match message {
            InputMessage::System(text) => with_content("system", text),
            InputMessage::User(text) => with_content("user", text),
            InputMessage::Tool { call_id, content } => {
                let mut json = with_content("tool", content);
                json["name"] = names.get(&call_id).map_or("", String::as_str).into();
                json["tool_call_id"] = call_id.into();
                json
            }
            InputMessage::Assistant(Message {
                reasoning,
                content,
                tool_calls: calls,
                ..
            }) => {
                let capabilities = self.capabilities.calls.unwrap_or_default();
                let null_content =
                    capabilities.null_content && content.is_empty() && !calls.is_empty();
                let mut json = with_content("assistant", content);
                if null_content {
                    json["content"] = Value::Null;
                }
                if !reasoning.is_empty() || self.capabilities.always_reasoning {
                    json[self.capabilities.reasoning_field] = reasoning.into();
                }
                if !calls.is_empty() {
                    names.extend(
                        calls
                            .iter()
                            .map(|call| (call.id.clone(), call.name.clone())),
                    );
                    json["tool_calls"] = calls
                        .iter()
                        .map(|call| self.call_json(call, capabilities))
                        .collect();
                }
                json
            }
        }
    }

    fn call_json(&self, call: &ToolCall, capabilities: CallCapabilities) -> Value {
        let arguments = self.arguments(call);
        let arguments = if capabilities.text_arguments {
            dumps(&arguments).into()
        } else {
            arguments
        };
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
    }
}

/// Offers tools to a model whose template would leave them out.
fn tool_instructions(tools: &[Value]) -> String {
    let list: Vec<String> = tools.iter().map(|tool| dumps(&tool["function"])).collect();
    format!(
        "You can call these tools:\n{}\nTo call one, answer with nothing but a JSON object that \
         holds its \"name\" and then its \"arguments\".",
        list.join("\n")
    )
}

/// Gives a history without a user message an empty one, after the system message.
fn add_missing_user(history: &mut Vec<InputMessage>) {
    if !history
        .iter()
        .any(|message| matches!(message, InputMessage::User(_)))
    {
        let has_system = matches!(history.first(), Some(InputMessage::System(_)));
        history.insert(has_system.into(), InputMessage::User(String::new()));
    }
}

fn result_from_user(message: InputMessage) -> InputMessage {
    match message {
        InputMessage::Tool { content, .. } => {
            InputMessage::User(format!("Tool result:\n{content}"))
        }
        other => other,
    }
}

/// Gives content, and each call with its result, a message of its own where that is needed.
fn split_calls(history: Vec<InputMessage>, capabilities: CallCapabilities) -> Vec<InputMessage> {
    let mut split = Vec::with_capacity(history.len());
    let mut history = history.into_iter().peekable();
    while let Some(message) = history.next() {
        let mut reply = match message {
            InputMessage::Assistant(reply) if !reply.tool_calls.is_empty() => reply,
            other => {
                split.push(other);
                continue;
            }
        };
        if capabilities.separate_content && !reply.content.is_empty() {
            let content = std::mem::take(&mut reply.content);
            split.push(InputMessage::Assistant(Message {
                content,
                ..Message::default()
            }));
        }
        if !capabilities.single {
            split.push(InputMessage::Assistant(reply));
            continue;
        }
        let is_result = |message: &InputMessage| matches!(message, InputMessage::Tool { .. });
        let mut results: Vec<InputMessage> =
            std::iter::from_fn(|| history.next_if(is_result)).collect();
        for call in std::mem::take(&mut reply.tool_calls) {
            let answers = |result: &InputMessage| matches!(result, InputMessage::Tool { call_id, .. } if *call_id == call.id);
            let result = results
                .iter()
                .position(answers)
                .map(|index| results.remove(index));
            split.push(InputMessage::Assistant(Message {
                tool_calls: vec![call],
                ..std::mem::take(&mut reply)
            }));
            split.extend(result);
        }
        split.extend(results);
    }
    split
}

/// Makes user and assistant messages alternate, by merging neighbours of one role and inserting
/// placeholders. Calls and their results do not count.
fn alternate(history: Vec<InputMessage>) -> Vec<InputMessage> {
    let mut turns = Vec::with_capacity(history.len());
    let mut last_turn: Option<usize> = None;
    for mut message in history {
        let is_adjacent = last_turn.is_some_and(|index| index + 1 == turns.len());
        match (last_turn.map(|index| &mut turns[index]), &mut message) {
            (Some(InputMessage::User(earlier)), InputMessage::User(text)) if is_adjacent => {
                append(earlier, text);
                continue;
            }
            (Some(InputMessage::User(_)), InputMessage::User(_)) => {
                turns.push(InputMessage::Assistant(Message {
                    content: "…".into(),
                    ..Message::default()
                }));
            }
            (Some(InputMessage::Assistant(earlier)), InputMessage::Assistant(reply))
                if reply.tool_calls.is_empty() =>
            {
                append(&mut earlier.reasoning, &reply.reasoning);
                append(&mut earlier.content, &reply.content);
                *reply = std::mem::take(earlier);
                if let Some(index) = last_turn {
                    turns.remove(index);
                }
            }
            (None, InputMessage::Assistant(_)) => {
                last_turn = Some(turns.len());
                turns.push(InputMessage::User(String::new()));
            }
            _ => {}
        }
        if matches!(&message, InputMessage::User(_))
            || matches!(&message, InputMessage::Assistant(reply) if reply.tool_calls.is_empty())
        {
            last_turn = Some(turns.len());
        }
        turns.push(message);
    }
    turns
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}
