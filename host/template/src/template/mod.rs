//! A model's chat template.

mod capabilities;
mod effort;
mod history;
mod jinja;
mod json;
mod python;
mod remote;
mod source;

use minijinja::value::Serde;
use serde_json::{Map, Value, json};
use toolsift_api::{Error, InputMessage, Request};
use toolsift_stream::{Framing, Tool};

use self::capabilities::TemplateCapabilities;
use self::effort::RefusedEfforts;
use self::history::Writer;
use self::jinja::Jinja;
pub use self::json::dumps;
pub(crate) use self::remote::RemoteTemplate;
pub use self::remote::Renderer;
use crate::files::{ModelFiles, read_json};
use crate::guard::{GUARD, Guard};

const NO_TEMPLATE: &str = if cfg!(target_family = "wasm") {
    "the model has no Jinja chat template, in chat_template.jinja or in tokenizer_config.json; \
     choose an instruction-tuned model"
} else {
    "the model has no Jinja chat template, in chat_template.jinja or in tokenizer_config.json; \
     give one with --chat-template"
};

/// A model's chat template, with its capabilities as found by probing it.
pub struct ChatTemplate {
    default: Variant,
    /// Some models keep a second template for requests with tools.
    tool_use: Option<Variant>,
    special_tokens: Map<String, Value>,
    response_template: Option<Value>,
}

/// What turns variables into a prompt.
enum Source {
    Jinja { text: String, compiled: Box<Jinja> },
    Remote(RemoteTemplate),
}

struct Variant {
    source: Source,
    capabilities: TemplateCapabilities,
    refused_efforts: RefusedEfforts,
    /// It predates `tools` and `strftime_now`, and wants both as text in `functions` and `datetime`.
    reads_functions: bool,
}

/// What to render, and how.
#[derive(Clone, Copy, Default)]
pub struct Conversation<'a> {
    /// The history.
    pub messages: &'a [InputMessage],
    /// The tools on offer.
    pub tools: &'a [Tool],
    /// Instructions to add to the system message.
    pub note: Option<&'a str>,
    /// Extra variables for the template.
    pub variables: Option<&'a Map<String, Value>>,
    /// Leaves out the generation prompt.
    pub finished: bool,
    /// Escapes control tokens in the messages.
    pub guard: Option<&'a Guard>,
    /// Markers that stay unescaped in the assistant's content, since templates look for them.
    pub reasoning_markers: &'a [&'a str],
    /// The form of call ids, if the model reads meaning into them.
    pub id_pattern: Option<&'a str>,
    /// How the model writes calls, for a template that does not write those of earlier turns.
    pub framing: Option<&'a Framing>,
    /// The local time, in seconds since 1970.
    pub local_seconds: i64,
}

impl ChatTemplate {
    /// The files that [`ChatTemplate::from_files`] reads, where a model has them.
    pub const FILES: [&str; 5] = [
        "tokenizer_config.json",
        "special_tokens_map.json",
        "chat_template.jinja",
        "chat_template.json",
        "additional_chat_templates/tool_use.jinja",
    ];

    /// Compiles a template from its source and the text of the start and end tokens.
    pub fn new(source: &str, bos_token: &str, eos_token: &str) -> Result<Self, Error> {
        let tokens = [
            ("bos_token".into(), bos_token.into()),
            ("eos_token".into(), eos_token.into()),
        ];
        let special_tokens = Map::from_iter(tokens);
        let default = Variant::new(source, &special_tokens)?;
        Ok(Self {
            default,
            tool_use: None,
            special_tokens,
            response_template: None,
        })
    }

    /// Finds the template among a checkpoint's files. Template files come before settings.
    pub fn from_files(files: &ModelFiles) -> Result<Self, Error> {
        Self::from_files_or(files, None)
    }

    /// The same, with `remote` for a model that has no template.
    pub(crate) fn from_files_or(
        files: &ModelFiles,
        remote: Option<RemoteTemplate>,
    ) -> Result<Self, Error> {
        let [config, token_map, file, json_file, tool_use_file] = Self::FILES;
        let (config, token_map) = (read_json(files, config)?, read_json(files, token_map)?);
        let json_file = read_json(files, json_file)?;

        let mut special_tokens = Map::new();
        for (name, token) in [&token_map, &config]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
        {
            let text = token.get("content").unwrap_or(token);
            if name.ends_with("_token") && text.is_string() {
                special_tokens.insert(name.clone(), text.clone());
            }
        }

        let setting = json_file
            .get("chat_template")
            .unwrap_or(&config["chat_template"]);
        let named = |name: &str| {
            let entry = setting
                .as_array()?
                .iter()
                .find(|entry| entry["name"] == name)?;
            entry["template"].as_str()
        };
        let (default, tool_use) = match files.get(file) {
            Some(source) => (
                Some(source.as_str()),
                files.get(tool_use_file).map(String::as_str),
            ),
            None => (setting.as_str().or(named("default")), named("tool_use")),
        };
        let default = match (default.or(tool_use), remote) {
            (Some(source), _) => Variant::new(source, &special_tokens)?,
            (None, Some(remote)) => Variant::remote(remote)?,
            (None, None) => return Err(Error::Model(NO_TEMPLATE.into())),
        };
        Ok(Self {
            default,
            tool_use: tool_use
                .map(|source| Variant::new(source, &special_tokens))
                .transpose()?,
            response_template: config
                .get("response_template")
                .filter(|value| !value.is_null())
                .cloned(),
            special_tokens,
        })
    }

    /// Renders exactly these variables, as transformers would. `local_seconds` is the time on the
    /// local clock, in seconds since that showed the start of 1970.
    pub fn render_variables(
        &self,
        variables: Map<String, Value>,
        local_seconds: i64,
    ) -> Result<String, Error> {
        let has_tools = variables.get("tools").is_some_and(Value::is_array);
        self.variant(has_tools)
            .render(&self.special_tokens, variables, local_seconds)
    }

    /// Renders a history after adapting it to the template, up to where the assistant begins.
    pub fn render_history(
        &self,
        messages: &[InputMessage],
        tools: &[Tool],
    ) -> Result<String, Error> {
        self.render(Conversation {
            messages,
            tools,
            ..Conversation::default()
        })
    }

    /// Renders a conversation after adapting its history to the template.
    pub fn render(&self, conversation: Conversation) -> Result<String, Error> {
        let variant = self.variant(!conversation.tools.is_empty());
        variant.render_conversation(&variant.capabilities, &self.special_tokens, conversation)
    }

    /// Fails for a template that refuses even the simplest conversations.
    pub fn check(&self) -> Result<(), Error> {
        let messages = [
            InputMessage::System("Be brief.".into()),
            InputMessage::User("Hello.".into()),
        ];
        let rendered = self.render_history(&messages, &[]);
        rendered
            .or_else(|_| self.render_history(&messages[1..], &[]))
            .map(drop)
    }

    /// Whether the template writes the list of tools into the prompt.
    pub(crate) fn writes_tools(&self) -> bool {
        self.variant(true).capabilities.tools
    }

    /// Whether the template writes the calls of earlier turns.
    pub(crate) fn writes_calls(&self) -> bool {
        self.variant(true).capabilities.calls.is_some()
    }

    /// Whether one message can hold several calls.
    pub(crate) fn writes_parallel_calls(&self) -> bool {
        self.variant(true)
            .capabilities
            .calls
            .is_some_and(|calls| !calls.single)
    }

    pub(crate) fn mentions(&self, text: &str) -> bool {
        matches!(&self.default.source, Source::Jinja { text: source, .. } if source.contains(text))
    }

    /// Whether the variable `name` can make a difference to a prompt.
    pub fn may_read(&self, name: &str) -> bool {
        [true, false]
            .into_iter()
            .any(|has_tools| self.variant(has_tools).source.may_read(name))
    }

    /// The variables with which a conversation is rendered, for an upstream that does that itself.
    pub fn variables(&self, conversation: Conversation) -> Map<String, Value> {
        let variant = self.variant(!conversation.tools.is_empty());
        variant.variables(&variant.capabilities, conversation)
    }

    /// The markup that the template writes for an image, if it writes any.
    pub fn image_markup(&self) -> Option<String> {
        let render = |content: Value| {
            let messages = json!([{"role": "user", "content": content}]);
            let variables = Map::from_iter([
                ("messages".into(), messages),
                ("add_generation_prompt".into(), true.into()),
            ]);
            self.render_variables(variables, 0).ok()
        };
        let text = json!({"type": "text", "text": "Q1x"});
        let (without, with) = (
            render(json!([text]))?,
            render(json!([text, {"type": "image"}]))?,
        );
        // Tags end and start alike, so the two are compared on either side of the text.
        let (without, with) = (without.split_once("Q1x")?, with.split_once("Q1x")?);
        let markup = match without.0 == with.0 {
            true => with.1.strip_suffix(without.1),
            false => with.0.strip_prefix(without.0),
        };
        markup
            .filter(|markup| !markup.trim().is_empty() && !markup.contains("'type'"))
            .map(String::from)
    }

    pub(crate) fn eos_token(&self) -> Option<&str> {
        self.special_tokens.get("eos_token")?.as_str()
    }

    pub(crate) fn response_template(&self) -> Option<&Value> {
        self.response_template.as_ref()
    }

    /// The options that give a parser the checkpoint's `response_template`, if it has one.
    pub fn dialect_options(&self) -> Option<String> {
        let template = self.response_template.as_ref()?;
        Some(serde_json::json!({"response_template": template}).to_string())
    }

    fn variant(&self, has_tools: bool) -> &Variant {
        self.tool_use
            .as_ref()
            .filter(|_| has_tools)
            .unwrap_or(&self.default)
    }
}

impl Source {
    fn may_read(&self, name: &str) -> bool {
        match self {
            Self::Jinja { text, .. } => text.contains(name),
            Self::Remote(_) => true,
        }
    }
}

impl Variant {
    fn new(source: &str, special_tokens: &Map<String, Value>) -> Result<Self, Error> {
        let compiled = Jinja::compile(source).map_err(|error| {
            Error::Model(format!("the chat template does not compile: {error}"))
        })?;
        let source = Source::Jinja {
            text: source.into(),
            compiled: compiled.into(),
        };
        Ok(Self::probed(source, special_tokens))
    }

    fn remote(remote: RemoteTemplate) -> Result<Self, Error> {
        let messages = json!([{"role": "user", "content": "Hello."}]);
        remote
            .render(Map::from_iter([("messages".into(), messages)]))
            .map_err(|error| {
                Error::Model(format!(
                    "{NO_TEMPLATE}. The upstream builds no prompt either: {error}"
                ))
            })?;
        Ok(Self::probed(Source::Remote(remote), &Map::new()))
    }

    fn probed(source: Source, special_tokens: &Map<String, Value>) -> Self {
        let mut variant = Self {
            reads_functions: matches!(&source, Source::Jinja { compiled, .. } if compiled.reads("functions")),
            source,
            capabilities: TemplateCapabilities::ALL,
            refused_efforts: RefusedEfforts::default(),
        };
        variant.capabilities = TemplateCapabilities::probe(&|capabilities, messages, tools| {
            let conversation = Conversation {
                messages,
                tools,
                ..Conversation::default()
            };
            variant
                .render_conversation(capabilities, special_tokens, conversation)
                .ok()
        });
        if variant.source.may_read(effort::VARIABLE) {
            variant.refused_efforts = RefusedEfforts::probe(|effort| {
                let conversation = Conversation {
                    messages: &[InputMessage::User("Hello.".into())],
                    variables: Some(&Map::from_iter([(effort::VARIABLE.into(), effort.into())])),
                    ..Conversation::default()
                };
                let capabilities = &variant.capabilities;
                variant
                    .render_conversation(capabilities, special_tokens, conversation)
                    .is_ok()
            });
        }
        variant
    }

    fn render_conversation(
        &self,
        capabilities: &TemplateCapabilities,
        special_tokens: &Map<String, Value>,
        conversation: Conversation,
    ) -> Result<String, Error> {
        let variables = self.variables(capabilities, conversation);
        self.render(special_tokens, variables, conversation.local_seconds)
    }

    fn variables(
        &self,
        capabilities: &TemplateCapabilities,
        conversation: Conversation,
    ) -> Map<String, Value> {
        let Conversation {
            messages,
            tools,
            note,
            reasoning_markers,
            id_pattern,
            ..
        } = conversation;
        let guard = conversation.guard.unwrap_or(Guard::NONE);
        let writer = Writer {
            capabilities,
            guard,
            reasoning_markers,
            id_pattern,
            framing: conversation.framing,
        };
        let own_variables = conversation.variables.into_iter().flatten();
        let mut variables: Map<_, _> = own_variables
            .map(|(name, value)| (name.clone(), guard.json(value)))
            .collect();
        if let Some(effort) = variables.get_mut(effort::VARIABLE)
            && let Some(known) = effort
                .as_str()
                .and_then(|own| self.refused_efforts.substitute(own))
        {
            *effort = known.into();
        }
        let tool_list = (capabilities.tools && !tools.is_empty()).then(|| writer.tools(tools));
        if self.reads_functions {
            let functions = tool_list
                .iter()
                .flatten()
                .map(|tool| tool["function"].clone());
            variables
                .entry("functions")
                .or_insert(dumps(&functions.collect()).into());
            let now = jiff::Timestamp::from_second(conversation.local_seconds).unwrap_or_default();
            variables
                .entry("datetime")
                .or_insert(now.strftime("%b %d %Y").to_string().into());
        }
        let values = [
            writer.messages(messages, tools, note).into(),
            tool_list.into(),
            (!conversation.finished).into(),
        ];
        variables.extend(
            Request::RESERVED_VARIABLES
                .map(String::from)
                .into_iter()
                .zip(values),
        );
        variables
    }

    fn render(
        &self,
        special_tokens: &Map<String, Value>,
        mut variables: Map<String, Value>,
        local_seconds: i64,
    ) -> Result<String, Error> {
        let jinja = match &self.source {
            Source::Jinja { compiled, .. } => compiled,
            Source::Remote(remote) => return remote.render(variables),
        };
        for (name, token) in special_tokens {
            variables.entry(name).or_insert_with(|| token.clone());
        }
        for name in ["tools", "documents"] {
            variables.entry(name).or_insert(Value::Null);
        }
        variables.insert(jinja::NOW.into(), local_seconds.into());
        jinja.render(Serde(&variables).into()).map_err(|error| {
            let cause = error.to_string().replace(GUARD, "");
            Error::invalid(
                "messages",
                format!("the model's chat template refuses this conversation: {cause}"),
            )
        })
    }
}
