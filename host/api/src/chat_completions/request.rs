//! The body of `POST /v1/chat/completions`.

use serde::Deserialize;
use serde_json::Value;
use toolsift_stream::{Message, Tool, ToolCall};

use crate::content::Text;
use crate::fields::{self, Common, Function, TextOrList};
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
            messages: history(body.messages)?,
            tools: tools.map(ChatTool::into_tool).collect::<Result<_, _>>()?,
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

impl ChatTool {
    fn into_tool(self) -> Result<Tool, Error> {
        if self.r#type != function() {
            let kind = self.r#type;
            let message = format!("Tools of type `{kind}` are not supported: only functions are.");
            return Err(Error::invalid("tools", message));
        }
        self.function.into_tool()
    }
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

fn history(messages: Vec<ChatMessage>) -> Result<Vec<InputMessage>, Error> {
    let mut history = Vec::with_capacity(messages.len());
    for (index, message) in messages.into_iter().enumerate() {
        let message = message
            .after(&history)
            .map_err(|cause| Error::invalid_member(format!("messages[{index}].content"), &cause))?;
        history.push(message);
    }
    Ok(history)
}

impl ChatMessage {
    fn after(self, history: &[InputMessage]) -> Result<InputMessage, String> {
        Ok(match self.role {
            Role::System | Role::Developer => {
                InputMessage::System(self.content.into_message(history)?)
            }
            Role::User => InputMessage::User(self.content.into_message(history)?),
            Role::Tool => InputMessage::Tool {
                call_id: self.tool_call_id.unwrap_or_default(),
                content: self.content.into(),
            },
            Role::Assistant => {
                let reasoning = self.reasoning_content.filter(|text| !text.is_empty());
                let calls = self.tool_calls.into_iter().flatten();
                InputMessage::Assistant(Message {
                    reasoning: reasoning.or(self.reasoning).unwrap_or_default(),
                    content: self.content.into_message(history)?,
                    tool_calls: calls.map(ToolCall::from).collect(),
                    ..Message::default()
                })
            }
        })
    }
}

impl From<ChatCall> for ToolCall {
    fn from(call: ChatCall) -> Self {
        let arguments = fields::arguments_text(call.function.arguments);
        past_call(call.id.unwrap_or_default(), call.function.name, arguments)
    }
}
