//! What a template can render, found by probing it with small histories.

use serde_json::{Value, json};
use toolsift_api::{InputMessage, past_call};
use toolsift_stream::{Message, Tool, ToolCall};

/// What a template can render, and so how a history must be adapted for it to drop nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TemplateCapabilities {
    /// Content is a list of parts, not a string.
    pub content_parts: bool,
    /// Users and the assistant must take turns.
    pub alternates: bool,
    /// It fails on a history in which the user says nothing.
    pub needs_user: bool,
    /// It writes a system message that comes first.
    pub system: bool,
    /// It writes later ones too, where they stand.
    pub late_system: bool,
    /// It writes the list of tools.
    pub tools: bool,
    /// It fails on a tool that lacks parameters, or any of its descriptions.
    pub full_tools: bool,
    /// How it takes calls, if it writes them at all.
    pub calls: Option<CallCapabilities>,
    /// It writes messages of the `tool` role.
    pub results: bool,
    /// The member of an assistant message that it reads reasoning from.
    pub reasoning_field: &'static str,
    /// It fails on an assistant message without that member.
    pub always_reasoning: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallCapabilities {
    /// Arguments are JSON text, not an object.
    pub text_arguments: bool,
    /// A message without content has `null`, not an empty string.
    pub null_content: bool,
    /// It refuses any id but one of nine letters and digits.
    pub short_ids: bool,
    /// A message holds one call at most.
    pub single: bool,
    /// Content needs a message of its own, before the calls.
    pub separate_content: bool,
}

/// Renders a history as adapted to some capabilities. A template that raises gives `None`.
pub(super) type Render<'a> =
    &'a dyn Fn(&TemplateCapabilities, &[InputMessage], &[Tool]) -> Option<String>;

impl TemplateCapabilities {
    /// A template that renders any history as it is.
    pub(super) const ALL: Self = Self {
        content_parts: false,
        alternates: false,
        needs_user: false,
        system: true,
        late_system: true,
        tools: true,
        full_tools: false,
        calls: Some(CallCapabilities {
            text_arguments: false,
            null_content: false,
            short_ids: false,
            single: false,
            separate_content: false,
        }),
        results: true,
        reasoning_field: "reasoning_content",
        always_reasoning: false,
    };

    pub(super) fn probe(render: Render) -> Self {
        let mut probe = Probe {
            render,
            capabilities: Self::ALL,
        };
        let question = [user("Q1x")];
        if !probe.shows(&question, &["Q1x"]) {
            probe.capabilities.content_parts = true;
            probe.capabilities.content_parts = probe.shows(&question, &["Q1x"]);
        }
        probe.capabilities.tools = probe.shows(&question, &["tool_7"]);
        let bare_tool = Tool::new("tool_7", None);
        let schema = json!({"type": "object", "properties": {"key": {"type": "string"}}});
        let terse_tool = Tool {
            description: Some("A tool.".into()),
            ..Tool::new("tool_7", Some(schema.to_string()))
        };
        probe.capabilities.full_tools =
            render(&probe.capabilities, &question, &[bare_tool, terse_tool]).is_none();

        let answer = || assistant("A1x", &[]);
        let turns = [user("Q1x"), answer(), user("Q2x")];
        if !probe.shows(&turns, &["A1x"]) {
            probe.capabilities.always_reasoning = true;
            probe.capabilities.always_reasoning = probe.shows(&turns, &["A1x"]);
        }
        let uneven = [
            answer(),
            user("Q1x"),
            user("Q2x"),
            answer(),
            assistant("A2x", &[]),
            user("Q3x"),
        ];
        probe.capabilities.alternates =
            !probe.shows(&uneven, &["A1x", "Q1x", "Q2x", "A1x", "A2x", "Q3x"]);
        let system = |text: &str| InputMessage::System(text.into());
        probe.capabilities.system = probe.shows(&[system("S1x"), user("Q1x")], &["S1x", "Q1x"]);
        probe.capabilities.needs_user = !probe.shows(&[system("S1x"), answer()], &["A1x"]);
        let late = [
            system("S1x"),
            user("Q1x"),
            answer(),
            system("S2x"),
            user("Q2x"),
        ];
        probe.capabilities.late_system = probe.shows(&late, &["S1x", "A1x", "S2x", "Q2x"]);

        probe.probe_calls();
        probe.capabilities
    }
}

struct Probe<'a> {
    render: Render<'a>,
    capabilities: TemplateCapabilities,
}

impl Probe<'_> {
    fn text(&self, messages: &[InputMessage]) -> String {
        let parameters: Value = json!({
            "type": "object",
            "properties": {"key": {"type": "string", "description": "A key."}},
            "required": ["key"],
        });
        let tool = Tool {
            description: Some("A tool.".into()),
            ..Tool::new("tool_7", Some(parameters.to_string()))
        };
        (self.render)(&self.capabilities, messages, &[tool]).unwrap_or_default()
    }

    /// Whether the rendering holds `texts` in this order, none of them as part of a Python list.
    fn shows(&self, messages: &[InputMessage], texts: &[&str]) -> bool {
        let text = self.text(messages);
        let rest = texts
            .iter()
            .try_fold(text.as_str(), |rest, text| Some(rest.split_once(text)?.1));
        rest.is_some() && !text.contains("{'type': 'text'")
    }

    fn probe_calls(&mut self) {
        let one = exchange(assistant("", &["V1x"]));
        let candidates = (0..8).map(|bits| CallCapabilities {
            text_arguments: bits & 1 != 0,
            null_content: bits & 2 != 0,
            short_ids: bits & 4 != 0,
            ..CallCapabilities::default()
        });
        // Of the ways that show the call, one that neither quotes its arguments twice nor prints
        // them as a Python object is the one that the template was written for.
        let showing = candidates.filter_map(|calls| {
            self.capabilities.calls = Some(calls);
            let text = self.text(&one);
            let flaws = (
                text.contains("\\\"key\\\""),
                text.contains("{'key': 'V1x'}"),
            );
            text.contains("V1x").then_some((calls, flaws))
        });
        let found = showing
            .min_by_key(|&(_, flaws)| flaws)
            .map(|(calls, _)| calls);
        self.capabilities.calls = found;
        self.capabilities.results = self.shows(&one, &["R1x"]);
        let Some(mut calls) = found else { return };

        let mut with_reasoning = reply("", &["V1x"]);
        with_reasoning.reasoning = "T1x".into();
        let history = exchange(InputMessage::Assistant(with_reasoning.clone()));
        let fields = [
            "reasoning_content",
            "reasoning",
            "thinking",
            "thought",
            "tool_plan",
        ];
        let field = fields.into_iter().find(|field| {
            self.capabilities.reasoning_field = field;
            self.shows(&history, &["T1x"])
        });
        self.capabilities.reasoning_field = field.unwrap_or(fields[0]);

        let two = exchange(assistant("", &["V1x", "V2x"]));
        calls.single = !self.shows(&two, &["V1x", "V2x"]);
        with_reasoning.content = "A1x".into();
        let with_content = self.text(&exchange(InputMessage::Assistant(with_reasoning)));
        calls.separate_content = !(with_content.contains("A1x") && with_content.contains("V1x"));
        self.capabilities.calls = Some(calls);
    }
}

fn user(text: &str) -> InputMessage {
    InputMessage::User(text.into())
}

fn assistant(content: &str, values: &[&str]) -> InputMessage {
    InputMessage::Assistant(reply(content, values))
}

fn reply(content: &str, values: &[&str]) -> Message {
    let calls = values.iter().enumerate().map(|(index, value)| {
        past_call(
            format!("call_with_a_long_id_{index}"),
            "tool_7".into(),
            format!(r#"{{"key": "{value}"}}"#),
        )
    });
    Message {
        content: content.into(),
        tool_calls: calls.collect(),
        ..Message::default()
    }
}

/// A question, `answer`, and a result for each of its calls.
fn exchange(answer: InputMessage) -> Vec<InputMessage> {
    let mut messages = vec![user("Q1x"), answer.clone()];
    if let InputMessage::Assistant(reply) = answer {
        let result = |call: ToolCall| InputMessage::Tool {
            call_id: call.id,
            content: "R1x".into(),
        };
        messages.extend(reply.tool_calls.into_iter().map(result));
    }
    messages
}
