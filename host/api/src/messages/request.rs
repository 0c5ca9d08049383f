//! The body of `POST /v1/messages`.

use serde::Deserialize;
use serde_json::Value;
use toolsift_stream::{Message, Tool};

use crate::blocks::Block;
use crate::fields::{self, Common, Function, Text, TextOrList};
use crate::{Error, InputMessage, Request, ToolChoice, past_call};

/// The request, and whether it is to be streamed.
pub fn read(body: &[u8]) -> Result<(Request, bool), Error> {
    let body: Body = fields::read_json(body)?;
    body.common.refuse_any(&["container", "mcp_servers"])?;
    let output = body.output_config.unwrap_or_default();
    let format = output.format.as_ref().or(body.common.get("output_format"));
    let tools = body.tools.into_iter().flatten();
    let mut request = Request {
        messages: history(body.system, body.messages)?,
        tools: tools.map(ToolParam::into_tool).collect::<Result<_, _>>()?,
        response_format: fields::response_format("output_config.format", format)?,
        stop: body.stop_sequences.unwrap_or_default(),
        max_tokens: fields::token_limit(body.max_tokens),
        reasoning_effort: output.effort,
        ..body.common.request()?
    };
    if let Some(choice) = body.tool_choice {
        request.parallel_tool_calls = choice.disable_parallel_tool_use != Some(true);
        request.tool_choice = match choice.mode {
            Mode::Auto => ToolChoice::Auto,
            Mode::None => ToolChoice::None,
            Mode::Any => ToolChoice::Required,
            Mode::Tool { name } => ToolChoice::Named(name),
        };
    }
    match body.thinking {
        Some(thinking) if thinking.r#type == "disabled" => {
            request.reasoning_effort = Some("none".into());
        }
        Some(_) => {
            _ = request
                .reasoning_effort
                .get_or_insert_with(|| "medium".into())
        }
        None => {}
    }
    Ok((request, body.common.stream()?))
}

fn history(system: Text, turns: Vec<Turn>) -> Result<Vec<InputMessage>, Error> {
    let mut history = Vec::new();
    if !system.0.is_empty() {
        history.push(InputMessage::System(system.into()));
    }
    for (index, turn) in turns.into_iter().enumerate() {
        let added = match turn.role {
            Role::Assistant => add_reply(&mut history, turn.content.0),
            Role::User => add_input(&mut history, turn.content.0, InputMessage::User),
            Role::System => add_input(&mut history, turn.content.0, InputMessage::System),
        };
        added.map_err(|kind| {
            let param = format!("messages[{index}].content");
            let message = format!(
                "Invalid `{param}`: a block of type `{kind}` is not supported here: \
                 the model is given text, thinking, tool calls and their results only"
            );
            Error::invalid(param, message)
        })?;
    }
    Ok(history)
}

/// The error is the type of a block that a reply cannot hold.
fn add_reply(history: &mut Vec<InputMessage>, blocks: Vec<ContentBlock>) -> Result<(), String> {
    let mut reply = Message::default();
    for block in blocks {
        let block = match block.r#type.as_str() {
            "text" => Block::Text(block.text),
            "thinking" => Block::Reasoning(block.thinking),
            "tool_use" => Block::Call(past_call(
                block.id,
                block.name,
                fields::arguments_text(block.input),
            )),
            // Only Anthropic's own servers can read it.
            "redacted_thinking" => continue,
            _ => return Err(block.r#type),
        };
        block.append_to(&mut reply);
    }
    history.push(InputMessage::Assistant(reply));
    Ok(())
}

/// Adds a turn's tool results, and then its text, since templates want results next to the calls.
fn add_input(
    history: &mut Vec<InputMessage>,
    blocks: Vec<ContentBlock>,
    message: fn(String) -> InputMessage,
) -> Result<(), String> {
    let mut texts = Vec::new();
    for block in blocks {
        match block.r#type.as_str() {
            "text" => texts.push(block.text),
            "tool_result" => {
                let mut content = String::from(block.content);
                // No template has a place for the flag, and the model needs to know.
                if block.is_error == Some(true) {
                    content.insert_str(0, "Error: ");
                }
                let call_id = block.tool_use_id;
                history.push(InputMessage::Tool { call_id, content });
            }
            _ => return Err(block.r#type),
        }
    }
    if !texts.is_empty() {
        history.push(message(texts.join("\n")));
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Body {
    messages: Vec<Turn>,
    #[serde(default)]
    system: Text,
    max_tokens: Option<u64>,
    stop_sequences: Option<Vec<String>>,
    tools: Option<Vec<ToolParam>>,
    tool_choice: Option<Choice>,
    thinking: Option<Thinking>,
    output_config: Option<OutputConfig>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize)]
#[serde(expecting = "a message")]
struct Turn {
    role: Role,
    content: TextOrList<ContentBlock>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    User,
    Assistant,
}

/// A block of any type, with the members of those that are supported.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a content block")]
struct ContentBlock {
    r#type: String,
    text: String,
    thinking: String,
    id: String,
    name: String,
    input: Value,
    tool_use_id: String,
    content: Text,
    is_error: Option<bool>,
}

impl From<String> for ContentBlock {
    fn from(text: String) -> Self {
        Self {
            r#type: "text".into(),
            text,
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
struct ToolParam {
    r#type: Option<String>,
    #[serde(flatten)]
    function: Function,
}

impl ToolParam {
    fn into_tool(self) -> Result<Tool, Error> {
        let kind = self.r#type.filter(|kind| kind != "custom");
        self.function
            .into_tool(kind.as_deref().unwrap_or("function"))
    }
}

#[derive(Deserialize)]
struct Choice {
    #[serde(flatten)]
    mode: Mode,
    disable_parallel_tool_use: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Mode {
    Auto,
    None,
    Any,
    Tool { name: String },
}

#[derive(Deserialize)]
struct Thinking {
    r#type: String,
}

#[derive(Default, Deserialize)]
struct OutputConfig {
    effort: Option<String>,
    format: Option<Value>,
}
