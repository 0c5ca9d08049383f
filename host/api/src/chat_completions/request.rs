//! The body of `POST /v1/chat/completions`.

use serde::Deserialize;
use serde_json::Value;
use toolsift_stream::{Message, ToolCall};

use crate::fields::{self, Common, Function, Text, TextOrList};
use crate::{Error, InputMessage, Request, past_call};

/// A chat-completions request.
#[derive(Clone, Debug, PartialEq)]
pub struct ChatRequest {
    /// What is to be generated.
    pub request: Request,
    /// Whether the answer is to come in chunks.
    pub stream: bool,
    /// Whether a last chunk is to give the usage.
    pub include_usage: bool,
}

impl ChatRequest {
    /// Reads a JSON body, and refuses what would change the answer and cannot be honoured.
    pub fn read(body: &[u8]) -> Result<Self, Error> {
        let body: Body = fields::read_json(body)?;
        refuse_unsupported(&body.common)?;
        let tools = body.tools.into_iter().flatten();
        let mut request = Request {
            messages: body.messages.into_iter().map(InputMessage::from).collect(),
            tools: tools
                .map(|tool| tool.function.into_tool(&tool.r#type))
                .collect::<Result<_, _>>()?,
            response_format: fields::response_format(
                "response_format",
                body.common.get("response_format"),
            )?,
            stop: body.stop.0,
            max_tokens: fields::token_limit(body.max_completion_tokens.or(body.max_tokens)),
            reasoning_effort: body.reasoning_effort,
            ..body.common.request()?
        };
        fields::choose_tools(&mut request, body.common.get("tool_choice"))?;
        let include_usage = body
            .stream_options
            .and_then(|options| options.include_usage);
        Ok(Self {
            request,
            stream: body.common.stream()?,
            include_usage: include_usage.unwrap_or(false),
        })
    }
}

/// Refuses the parameters for which being empty and changing nothing are not the same.
fn refuse_unsupported(common: &Common) -> Result<(), Error> {
    let only = |name: &str, harmless: &[Value]| match common.get(name) {
        Some(value) if !harmless.contains(value) => Err(Error::unsupported(name)),
        _ => Ok(()),
    };
    only("add_generation_prompt", &[true.into()])?;
    only("function_call", &["auto".into(), "none".into()])?;
    only("modalities", &[["text"].into()])?;
    only("verbosity", &["medium".into()])?;
    only("web_search_options", &[])
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Body {
    messages: Vec<ChatMessage>,
    tools: Option<Vec<ChatTool>>,
    #[serde(default)]
    stop: TextOrList<String>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    reasoning_effort: Option<String>,
    stream_options: Option<StreamOptions>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct ChatTool {
    #[serde(default = "function")]
    r#type: String,
    #[serde(default)]
    function: Function,
}

fn function() -> String {
    "function".into()
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize)]
#[serde(expecting = "a message")]
struct ChatMessage {
    role: Role,
    #[serde(default)]
    content: Text,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<ChatCall>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize)]
struct ChatCall {
    id: Option<String>,
    function: CalledFunction,
}

#[derive(Deserialize)]
struct CalledFunction {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl From<ChatMessage> for InputMessage {
    fn from(message: ChatMessage) -> Self {
        let content = message.content.into();
        match message.role {
            Role::System | Role::Developer => Self::System(content),
            Role::User => Self::User(content),
            Role::Tool => Self::Tool {
                call_id: message.tool_call_id.unwrap_or_default(),
                content,
            },
            Role::Assistant => {
                let reasoning = message.reasoning_content.filter(|text| !text.is_empty());
                let calls = message.tool_calls.into_iter().flatten();
                Self::Assistant(Message {
                    reasoning: reasoning.or(message.reasoning).unwrap_or_default(),
                    content,
                    tool_calls: calls.map(ToolCall::from).collect(),
                    ..Message::default()
                })
            }
        }
    }
}

impl From<ChatCall> for ToolCall {
    fn from(call: ChatCall) -> Self {
        let arguments = fields::arguments_text(call.function.arguments);
        past_call(call.id.unwrap_or_default(), call.function.name, arguments)
    }
}
