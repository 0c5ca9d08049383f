//! The one request that every API translates into.

use serde_json::{Map, Value};
use toolsift_stream::{CallStatus, Message, Tool, ToolCall};

use crate::{Error, Images};

const MAX_STOP_STRINGS: usize = 64;
const MAX_STOP_BYTES: usize = 1024;
const MAX_TOOLS: usize = 1024;
const MAX_NAME_BYTES: usize = 256;
const MAX_CHOICES: u32 = 128;
const MAX_TOP_LOGPROBS: u32 = 20;

/// A conversation, and how its next assistant turn is to be generated.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<InputMessage>,
    /// The images that the messages have placeholders for.
    pub images: Images,
    /// Whether the turn goes on with the last message, which is the assistant's.
    pub continues_final_message: bool,
    /// The model that the client named. It chooses among those that an upstream serves.
    pub model: Option<String>,
    /// How many turns to generate side by side. Defaults to 1.
    pub choices: u32,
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
            images: Images::default(),
            continues_final_message: false,
            model: None,
            choices: 1,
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

impl Request {
    /// The template variables that come from the request's own fields.
    pub const RESERVED_VARIABLES: [&str; 3] = ["messages", "tools", "add_generation_prompt"];

    /// Refuses what no model could serve.
    pub fn validate(&self) -> Result<(), Error> {
        let require = |holds: bool, param: &str, rule: &str| match holds {
            true => Ok(()),
            false => Err(Error::invalid(param, format!("`{param}` {rule}"))),
        };
        require(!self.messages.is_empty(), "messages", "must hold a message")?;
        require(
            self.max_tokens != Some(0),
            "max_tokens",
            "must be at least 1",
        )?;
        require(
            (1..=MAX_CHOICES).contains(&self.choices),
            "n",
            &format!("must be from 1 to {MAX_CHOICES}"),
        )?;
        require(
            self.sampling.logprobs <= Some(MAX_TOP_LOGPROBS),
            "top_logprobs",
            &format!("must be from 0 to {MAX_TOP_LOGPROBS}"),
        )?;
        let ends_with_text = matches!(self.messages.last(), Some(InputMessage::Assistant(reply)) if reply.tool_calls.is_empty());
        require(
            !self.continues_final_message || ends_with_text,
            "continue_final_message",
            "needs a last message that is the assistant's and has no calls",
        )?;
        let Sampling {
            temperature, top_p, ..
        } = self.sampling;
        require(
            temperature.is_none_or(|t| (0.0..=2.0).contains(&t)),
            "temperature",
            "must be from 0 to 2",
        )?;
        require(
            top_p.is_none_or(|p| (0.0..=1.0).contains(&p)),
            "top_p",
            "must be from 0 to 1",
        )?;
        require(
            self.stop.len() <= MAX_STOP_STRINGS
                && self.stop.iter().all(|stop| stop.len() <= MAX_STOP_BYTES),
            "stop",
            &format!("takes up to {MAX_STOP_STRINGS} strings of up to {MAX_STOP_BYTES} bytes"),
        )?;
        if let Some(name) = Self::RESERVED_VARIABLES
            .iter()
            .find(|name| self.template_kwargs.contains_key(**name))
        {
            require(
                false,
                "chat_template_kwargs",
                &format!("cannot set `{name}`"),
            )?;
        }

        require(
            self.tools.len() <= MAX_TOOLS,
            "tools",
            &format!("takes up to {MAX_TOOLS} tools"),
        )?;
        for (index, tool) in self.tools.iter().enumerate() {
            let param = format!("tools[{index}]");
            let fits = (1..=MAX_NAME_BYTES).contains(&tool.name.len())
                && !tool.name.contains(char::is_control);
            require(
                fits,
                &param,
                &format!("needs a name of 1 to {MAX_NAME_BYTES} bytes on one line"),
            )?;
            let is_schema = tool.parameters.starts_with('{');
            require(
                is_schema,
                &param,
                "needs a JSON Schema object as its parameters",
            )?;
        }
        match &self.tool_choice {
            ToolChoice::Auto | ToolChoice::None => Ok(()),
            ToolChoice::Required => require(
                !self.tools.is_empty(),
                "tool_choice",
                "requires a call, but there are no tools",
            ),
            ToolChoice::Named(name) => require(
                self.tools.iter().any(|tool| tool.name == *name),
                "tool_choice",
                &format!("names {name:?}, which is not among the tools"),
            ),
        }
    }

    /// Replaces the images that tools returned with notes that tell the model so.
    pub fn leave_out_tool_images(&mut self) {
        self.images.leave_out_those_from_tools(&mut self.messages);
    }

    /// The tools that the model is told of.
    pub fn offered_tools(&self) -> &[Tool] {
        if self.tool_choice == ToolChoice::None {
            &[]
        } else {
            &self.tools
        }
    }

    /// The tools that the model may call.
    pub fn callable_tools(&self) -> Vec<&Tool> {
        let allowed = |tool: &&Tool| !matches!(&self.tool_choice, ToolChoice::Named(name) if *name != tool.name);
        self.offered_tools().iter().filter(allowed).collect()
    }

    /// Whether `tool_choice` demands a call.
    pub fn requires_call(&self) -> bool {
        matches!(
            self.tool_choice,
            ToolChoice::Required | ToolChoice::Named(_)
        )
    }

    /// Whether the turn may hold more than one call.
    pub fn allows_many_calls(&self) -> bool {
        self.parallel_tool_calls && !matches!(self.tool_choice, ToolChoice::Named(_))
    }

    /// The number of calls in the history.
    pub fn earlier_calls(&self) -> usize {
        let calls = |message: &InputMessage| match message {
            InputMessage::Assistant(reply) => reply.tool_calls.len(),
            _ => 0,
        };
        self.messages.iter().map(calls).sum()
    }
}

/// One message of the conversation that a request brings.
#[derive(Clone, Debug, PartialEq)]
pub enum InputMessage {
    /// Instructions, from the `system` or the `developer` role.
    System(String),
    /// What the user wrote.
    User(String),
    /// An earlier turn of the model.
    Assistant(Message),
    /// The result of a call.
    Tool {
        /// The id of the call that it answers.
        call_id: String,
        /// The result.
        content: String,
    },
}

/// A call in the history. Whether it was complete makes no difference there.
pub fn past_call(id: String, name: String, arguments: String) -> ToolCall {
    ToolCall {
        id,
        name,
        arguments,
        complete: true,
        status: CallStatus::Complete,
    }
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

impl ResponseFormat {
    /// The schema that content must match, if any.
    pub fn schema(&self) -> Option<Value> {
        match self {
            Self::Text => None,
            Self::JsonObject => Some(serde_json::json!({"type": "object"})),
            Self::JsonSchema(schema) => Some(schema.clone()),
        }
    }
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
    /// The numbers among those that have their neutral value. They only override a default.
    pub neutral: Map<String, Value>,
    /// Members of the request that mean nothing here. An upstream engine gets them as they are.
    pub unknown: Map<String, Value>,
    /// Tokens that end the turn, besides the model's own.
    pub stop_token_ids: Vec<u32>,
    /// Asks for each token's log probability, and for this many of the likeliest tokens at its place.
    pub logprobs: Option<u32>,
    /// Asks for the ids of the prompt and of the output.
    pub return_token_ids: bool,
}

impl Sampling {
    /// The engine's parameter with which the client has brought a grammar of its own, if it has.
    pub fn client_grammar(&self) -> Option<&'static str> {
        let names = [
            "ebnf",
            "grammar",
            "json_schema",
            "regex",
            "structured_outputs",
        ];
        names
            .into_iter()
            .find(|name| self.extra.contains_key(*name))
    }
}
