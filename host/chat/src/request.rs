//! The one request that every API translates into.

use serde_json::{Map, Value};

/// A conversation, and how its next assistant turn is to be generated.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// Whether the model may or must call one.
    pub tool_choice: ToolChoice,
    /// False limits the turn to one call. Defaults to true.
    pub parallel_tool_calls: bool,
    /// The form of the content.
    pub response_format: ResponseFormat,
    /// How tokens are picked.
    pub sampling: Sampling,
    /// Generation ends before the first of these strings.
    pub stop: Vec<String>,
    /// The most tokens to generate. More than the context has room for is clamped.
    pub max_tokens: Option<u32>,
    /// Extra variables for the chat template, such as `enable_thinking`.
    pub template_kwargs: Map<String, Value>,
    /// `none`, `low`, `medium`, `high` or whatever else the template knows.
    pub reasoning_effort: Option<String>,
    /// A parser to use in place of the model's.
    pub parser: Option<String>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            messages: Vec::new(),
            tools: Vec::new(),
            tool_choice: ToolChoice::Auto,
            parallel_tool_calls: true,
            response_format: ResponseFormat::Text,
            sampling: Sampling::default(),
            stop: Vec::new(),
            max_tokens: None,
            template_kwargs: Map::new(),
            reasoning_effort: None,
            parser: None,
        }
    }
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// Instructions, from the `system` or the `developer` role.
    System(String),
    /// What the user wrote.
    User(String),
    /// An earlier turn of the model.
    Assistant(Reply),
    /// The result of a call.
    Tool {
        /// The id of the call that it answers.
        call_id: String,
        /// The result.
        content: String,
    },
}

/// What the model wrote in one turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// Its reasoning, or nothing.
    pub reasoning: String,
    /// Its answer, or nothing.
    pub content: String,
    /// Its calls, in order.
    pub calls: Vec<Call>,
}

/// A call to a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// What the result refers to.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object, or whatever there is of one if the call was cut off.
    pub arguments: String,
    /// True if the call was cut off and must not be run. History ignores it.
    pub incomplete: bool,
}

/// A function that the model may call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What it does, for the model to read.
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub parameters: Option<Value>,
    /// True if its calls must match that schema.
    pub strict: bool,
}

/// Whether the model may or must call a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// No call.
    None,
    /// At least one call.
    Required,
    /// One call, to the tool of this name.
    Named(String),
}

/// The form of a turn's content.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ResponseFormat {
    /// Any text.
    #[default]
    Text,
    /// A JSON object.
    JsonObject,
    /// JSON that matches this schema.
    JsonSchema(Value),
}

/// How tokens are picked. What is absent is left to the generator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sampling {
    /// Zero picks the likeliest token.
    pub temperature: Option<f32>,
    /// Keeps the likeliest tokens that together have this probability.
    pub top_p: Option<f32>,
    /// Keeps this many of the likeliest tokens. Zero keeps all.
    pub top_k: Option<u32>,
    /// Makes sampling repeatable.
    pub seed: Option<u64>,
    /// Further parameters by their OpenAI names, such as `presence_penalty`, without those that
    /// have their neutral value. A generator that cannot honour one refuses the request.
    pub extra: Map<String, Value>,
}
