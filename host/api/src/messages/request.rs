//! The body of `POST /v1/messages`.

use serde::Deserialize;
use serde_json::Value;
use toolsift_stream::Message;

use crate::blocks::Block;
use crate::content::{Part, Text};
use crate::fields::{self, Common, Function, TextOrList};
use crate::{Error, Images, InputMessage, Request, ToolChoice, past_call};

/// Claude Code starts its system prompt with this line. It differs for each conversation, so it would
/// keep any two from sharing a cached prefix.
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

pub struct MessagesRequest {
    pub request: Request,
    pub stream: bool,
    pub left_out_tools: Vec<String>,
}

pub fn read(body: &[u8]) -> Result<MessagesRequest, Error> {
    let body: Body = fields::read_json(body)?;
    body.common.refuse_any(&["container", "mcp_servers"])?;
    let output = body.output_config.unwrap_or_default();
    let format = output.format.as_ref().or(body.common.get("output_format"));
    let (tools, hosted): (Vec<_>, _) = body
        .tools
        .into_iter()
        .flatten()
        .partition(ToolParam::is_function);
    let mut images = Images::default();
    let mut request = Request {
        messages: history(body.system, body.messages, &mut images)?,
        images,
        tools: tools
            .into_iter()
            .map(|tool| tool.function.into_tool())
            .collect::<Result<_, _>>()?,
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
    Ok(MessagesRequest {
        request,
        stream: body.common.stream()?,
        left_out_tools: hosted.into_iter().filter_map(|tool| tool.r#type).collect(),
    })
}

fn history(
    system: Text,
    turns: Vec<Turn>,
    images: &mut Images,
) -> Result<Vec<InputMessage>, Error> {
    let mut history = Vec::new();
    let invalid_system = |cause: String| Error::invalid_member("system".into(), &cause);
    let mut system = system.into_message(&[]).map_err(invalid_system)?;
    if system.starts_with(BILLING_HEADER) {
        system.drain(..system.find('\n').map_or(system.len(), |end| end + 1));
    }
    if !system.is_empty() {
        history.push(InputMessage::System(system));
    }
    for (index, turn) in turns.into_iter().enumerate() {
        let added = match turn.role {
            Role::Assistant => add_reply(&mut history, turn.content.0),
            role => add_input(&mut history, images, turn.content.0, role),
        };
        added
            .map_err(|cause| Error::invalid_member(format!("messages[{index}].content"), &cause))?;
    }
    Ok(history)
}

fn add_reply(history: &mut Vec<InputMessage>, blocks: Vec<ContentBlock>) -> Result<(), String> {
    let mut reply = Message::default();
    for block in blocks {
        let block = match block.r#type.as_str() {
            "text" => Block::Text(block.text.unwrap_or_default()),
            "thinking" => Block::Reasoning(block.thinking),
            "tool_use" => Block::Call(past_call(
                block.id,
                block.name,
                fields::arguments_text(block.input),
            )),
            // Only Anthropic's own servers can read it.
            "redacted_thinking" => continue,
            // What is left of hosted tools, which the model is not offered.
            kind if kind == "server_tool_use" || kind.ends_with("_tool_result") => continue,
            kind => return Err(format!("a block of type `{kind}` is not supported here")),
        };
        block.append_to(&mut reply);
    }
    history.push(InputMessage::Assistant(reply));
    Ok(())
}

/// Adds a turn's tool results, and then its text, since templates want results next to the calls.
fn add_input(
    history: &mut Vec<InputMessage>,
    images: &mut Images,
    blocks: Vec<ContentBlock>,
    role: Role,
) -> Result<(), String> {
    let mut parts = Text::default();
    for block in blocks {
        if block.r#type != "tool_result" {
            let part = Part {
                r#type: block.r#type,
                text: block.text,
                source: block.source,
                content: block.content,
                ..Part::default()
            };
            parts.0.push(part.try_into()?);
            continue;
        }
        let content = Text::deserialize(block.content).map_err(|error| error.to_string())?;
        let mut content = content.into_result(images);
        // No template has a place for the flag, and the model needs to know.
        if block.is_error == Some(true) {
            content.insert_str(0, "Error: ");
        }
        let call_id = block.tool_use_id;
        history.push(InputMessage::Tool { call_id, content });
    }
    if !parts.0.is_empty() {
        history.push(match role {
            Role::System => InputMessage::System(parts.into_message(history)?),
            _ => InputMessage::User(parts.into_user_message(history, images)?),
        });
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
    text: Option<String>,
    source: Value,
    thinking: String,
    id: String,
    name: String,
    input: Value,
    tool_use_id: String,
    content: Value,
    is_error: Option<bool>,
}

impl From<String> for ContentBlock {
    fn from(text: String) -> Self {
        Self {
            r#type: "text".into(),
            text: Some(text),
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
    /// Every other type is one that Anthropic hosts, or whose schema only its models know.
    fn is_function(&self) -> bool {
        matches!(self.r#type.as_deref(), None | Some("custom" | "function"))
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
