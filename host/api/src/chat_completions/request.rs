//! The body of `POST /v1/chat/completions`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use toolsift_stream::{Message, ToolCall};

use crate::content::Text;
use crate::custom::{custom_arguments, take_free_text};
use crate::fields::{self, Common, Function, TextOrList};
use crate::{Error, Images, InputMessage, Request, past_call};

/// A chat-completions request.
#[derive(Clone, Debug, PartialEq)]
pub struct ChatRequest {
    /// What is to be generated.
    pub request: Request,
    /// Whether the answer is to come in chunks.
    pub stream: bool,
    /// Whether a last chunk is to give the usage.
    pub include_usage: bool,
    /// The names of the tools that take free text.
    pub custom_tools: HashSet<String>,
    /// The types of the hosted tools that it asks for, and that the model is not offered.
    pub left_out_tools: Vec<String>,
}

impl ChatRequest {
    /// Reads a JSON body, and refuses what would change the answer and cannot be honoured.
    pub fn read(body: &[u8]) -> Result<Self, Error> {
        let body: Body = fields::read_json(body)?;
        let continues_final_message = body.continue_final_message.unwrap_or(false);
        refuse_unsupported(&body.common, continues_final_message)?;
        let mut images = Images::default();
        let (mut tools, mut custom_tools) = (Vec::new(), HashSet::new());
        let mut left_out_tools = Vec::from_iter(
            body.common
                .get("web_search_options")
                .map(|_| "web_search".into()),
        );
        for ChatTool {
            r#type,
            function,
            mut custom,
        } in body.tools.into_iter().flatten()
        {
            match r#type.as_deref() {
                None | Some("function") => tools.push(function.into_tool()?),
                Some("custom") => {
                    take_free_text(&mut custom.function, custom.format.as_ref());
                    custom_tools.insert(custom.function.name.clone());
                    tools.push(custom.function.into_tool()?);
                }
                Some(_) => left_out_tools.extend(r#type),
            }
        }
        let mut request = Request {
            messages: history(body.messages, &mut images)?,
            images,
            continues_final_message,
            choices: body.n.unwrap_or(1),
            tools,
            response_format: fields::response_format(
                "response_format",
                body.common.get("response_format"),
            )?,
            stop: body.stop.0,
            max_tokens: fields::token_limit(body.max_completion_tokens.or(body.max_tokens)),
            reasoning_effort: body.reasoning_effort,
            ..body.common.request()?
        };
        let top_logprobs = body.top_logprobs.unwrap_or(0);
        let sampling = &mut request.sampling;
        sampling.logprobs =
            (body.logprobs == Some(true) || top_logprobs > 0).then_some(top_logprobs);
        sampling.return_token_ids = body.return_token_ids.unwrap_or(false);
        sampling.unknown = body.common.unknown();
        fields::choose_tools(&mut request, body.common.get("tool_choice"))?;
        let include_usage = body
            .stream_options
            .and_then(|options| options.include_usage);
        Ok(Self {
            request,
            stream: body.common.stream()?,
            include_usage: include_usage.unwrap_or(false),
            custom_tools,
            left_out_tools,
        })
    }
}

/// Refuses the parameters for which being empty and changing nothing are not the same.
fn refuse_unsupported(common: &Common, continues_final_message: bool) -> Result<(), Error> {
    let only = |name: &str, harmless: &[Value]| match common.get(name) {
        Some(value) if !harmless.contains(value) => Err(Error::unsupported(name)),
        _ => Ok(()),
    };
    only(
        "add_generation_prompt",
        &[(!continues_final_message).into()],
    )?;
    only("function_call", &["auto".into(), "none".into()])?;
    only("modalities", &[["text"].into()])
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
    n: Option<u32>,
    logprobs: Option<bool>,
    top_logprobs: Option<u32>,
    return_token_ids: Option<bool>,
    continue_final_message: Option<bool>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct ChatTool {
    r#type: Option<String>,
    #[serde(default)]
    function: Function,
    #[serde(default)]
    custom: CustomTool,
}

#[derive(Default, Deserialize)]
struct CustomTool {
    #[serde(flatten)]
    function: Function,
    format: Option<Value>,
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
    #[serde(alias = "custom")]
    function: CalledFunction,
}

#[derive(Deserialize)]
struct CalledFunction {
    name: String,
    #[serde(default)]
    arguments: Value,
    /// What a custom tool has in their place.
    input: Option<String>,
}

fn history(messages: Vec<ChatMessage>, images: &mut Images) -> Result<Vec<InputMessage>, Error> {
    let mut history = Vec::with_capacity(messages.len());
    for (index, message) in messages.into_iter().enumerate() {
        let message = message
            .after(&history, images)
            .map_err(|cause| Error::invalid_member(format!("messages[{index}].content"), &cause))?;
        history.push(message);
    }
    Ok(history)
}

impl ChatMessage {
    fn after(self, history: &[InputMessage], images: &mut Images) -> Result<InputMessage, String> {
        Ok(match self.role {
            Role::System | Role::Developer => {
                InputMessage::System(self.content.into_message(history)?)
            }
            Role::User => InputMessage::User(self.content.into_user_message(history, images)?),
            Role::Tool => InputMessage::Tool {
                call_id: self.tool_call_id.unwrap_or_default(),
                content: self.content.into_result(images),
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
        let arguments = match call.function.input {
            Some(input) => custom_arguments(&input),
            None => fields::arguments_text(call.function.arguments),
        };
        past_call(call.id.unwrap_or_default(), call.function.name, arguments)
    }
}
