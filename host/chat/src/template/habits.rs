//! What a template expects of a history, learnt by rendering small ones.

use serde_json::{Value, json};

use crate::{Call, Message, Reply, Tool};

/// How a history must be written for none of it to vanish in a template.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Habits {
    /// Content is a list of parts, not a string.
    pub content_parts: bool,
    /// Users and the assistant must take turns.
    pub alternates: bool,
    /// It writes a system message that comes first.
    pub system: bool,
    /// It writes later ones too, where they stand.
    pub late_system: bool,
    /// It writes the list of tools.
    pub tools: bool,
    /// It fails on a tool that lacks parameters, or any of its descriptions.
    pub full_tools: bool,
    /// How it takes calls, if it writes them at all.
    pub calls: Option<CallHabits>,
    /// It writes messages of the `tool` role.
    pub results: bool,
    /// The member of an assistant message that it reads reasoning from.
    pub reasoning_field: &'static str,
    /// It fails on an assistant message without that member.
    pub always_reasoning: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallHabits {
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

/// Renders a history the way some habits say. A refusal gives no text.
pub(super) type Render<'a> = &'a dyn Fn(&Habits, &[Message], &[Tool]) -> Option<String>;

impl Habits {
    /// Habits that leave a history as it is.
    pub(super) const LENIENT: Self = Self {
        content_parts: false,
        alternates: false,
        system: true,
        late_system: true,
        tools: true,
        full_tools: false,
        calls: Some(CallHabits {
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

    pub(super) fn learn(render: Render) -> Self {
        let mut probe = Probe {
            render,
            habits: Self::LENIENT,
        };
        let question = [user("Q1x")];
        if !probe.shows(&question, &["Q1x"]) {
            probe.habits.content_parts = true;
            probe.habits.content_parts = probe.shows(&question, &["Q1x"]);
        }
        probe.habits.tools = probe.shows(&question, &["tool_7"]);
        let bare_tool = Tool {
            name: "tool_7".into(),
            ..Tool::default()
        };
        let terse_tool = Tool {
            description: Some("A tool.".into()),
            parameters: Some(json!({"type": "object", "properties": {"key": {"type": "string"}}})),
            ..bare_tool.clone()
        };
        probe.habits.full_tools =
            render(&probe.habits, &question, &[bare_tool, terse_tool]).is_none();

        let answer = || assistant("A1x", &[]);
        let turns = [user("Q1x"), answer(), user("Q2x")];
        if !probe.shows(&turns, &["A1x"]) {
            probe.habits.always_reasoning = true;
            probe.habits.always_reasoning = probe.shows(&turns, &["A1x"]);
        }
        let uneven = [
            answer(),
            user("Q1x"),
            user("Q2x"),
            answer(),
            assistant("A2x", &[]),
            user("Q3x"),
        ];
        probe.habits.alternates =
            !probe.shows(&uneven, &["A1x", "Q1x", "Q2x", "A1x", "A2x", "Q3x"]);
        let system = |text: &str| Message::System(text.into());
        probe.habits.system = probe.shows(&[system("S1x"), user("Q1x")], &["S1x", "Q1x"]);
        let late = [
            system("S1x"),
            user("Q1x"),
            answer(),
            system("S2x"),
            user("Q2x"),
        ];
        probe.habits.late_system = probe.shows(&late, &["S1x", "A1x", "S2x", "Q2x"]);

        probe.learn_calls();
        probe.habits
    }
}

struct Probe<'a> {
    render: Render<'a>,
    habits: Habits,
}

impl Probe<'_> {
    fn text(&self, messages: &[Message]) -> String {
        let parameters: Value = json!({
            "type": "object",
            "properties": {"key": {"type": "string", "description": "A key."}},
            "required": ["key"],
        });
        let tool = Tool {
            name: "tool_7".into(),
            description: Some("A tool.".into()),
            parameters: Some(parameters),
            strict: false,
        };
        (self.render)(&self.habits, messages, &[tool]).unwrap_or_default()
    }

    /// Whether the rendering holds `texts` in this order, none of them as part of a Python list.
    fn shows(&self, messages: &[Message], texts: &[&str]) -> bool {
        let text = self.text(messages);
        let rest = texts
            .iter()
            .try_fold(text.as_str(), |rest, text| Some(rest.split_once(text)?.1));
        rest.is_some() && !text.contains("{'type': 'text'")
    }

    fn learn_calls(&mut self) {
        let one = exchange(assistant("", &["V1x"]));
        let candidates = (0..8).map(|bits| CallHabits {
            text_arguments: bits & 1 != 0,
            null_content: bits & 2 != 0,
            short_ids: bits & 4 != 0,
            ..CallHabits::default()
        });
        // Of the ways that show the call, one that neither quotes its arguments twice nor prints
        // them as a Python object is the one that the template was written for.
        let showing = candidates.filter_map(|calls| {
            self.habits.calls = Some(calls);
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
        self.habits.calls = found;
        self.habits.results = self.shows(&one, &["R1x"]);
        let Some(mut calls) = found else { return };

        let mut thoughtful = reply("", &["V1x"]);
        thoughtful.reasoning = "T1x".into();
        let history = exchange(Message::Assistant(thoughtful.clone()));
        let fields = [
            "reasoning_content",
            "reasoning",
            "thinking",
            "thought",
            "tool_plan",
        ];
        let field = fields.into_iter().find(|field| {
            self.habits.reasoning_field = field;
            self.shows(&history, &["T1x"])
        });
        self.habits.reasoning_field = field.unwrap_or(fields[0]);

        let two = exchange(assistant("", &["V1x", "V2x"]));
        calls.single = !self.shows(&two, &["V1x", "V2x"]);
        thoughtful.content = "A1x".into();
        let wordy = self.text(&exchange(Message::Assistant(thoughtful)));
        calls.separate_content = !(wordy.contains("A1x") && wordy.contains("V1x"));
        self.habits.calls = Some(calls);
    }
}

fn user(text: &str) -> Message {
    Message::User(text.into())
}

fn assistant(content: &str, values: &[&str]) -> Message {
    Message::Assistant(reply(content, values))
}

fn reply(content: &str, values: &[&str]) -> Reply {
    let calls = values.iter().enumerate().map(|(index, value)| Call {
        id: format!("call_with_a_long_id_{index}"),
        name: "tool_7".into(),
        arguments: format!(r#"{{"key": "{value}"}}"#),
        incomplete: false,
    });
    Reply {
        reasoning: String::new(),
        content: content.into(),
        calls: calls.collect(),
    }
}

/// A question, `answer`, and a result for each of its calls.
fn exchange(answer: Message) -> Vec<Message> {
    let mut messages = vec![user("Q1x"), answer.clone()];
    if let Message::Assistant(reply) = answer {
        let result = |call: Call| Message::Tool {
            call_id: call.id,
            content: "R1x".into(),
        };
        messages.extend(reply.calls.into_iter().map(result));
    }
    messages
}
