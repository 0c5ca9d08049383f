//! What a model would write for a known turn, according to its chat template.

use serde_json::{Map, Value, json};
use toolsift_api::{InputMessage, past_call};
use toolsift_stream::{Message, Tool, type_of};

use crate::template::{ChatTemplate, Conversation};

const QUESTION: &str = "What is on offer?";
pub(super) const REASONING: &str = "The shelf will tell.";
pub(super) const ANSWER: &str = "Tea and scones.";
pub(super) const FIRST_TOOL: &str = "search_shelf";
/// A digit follows, which makes the nine characters that some templates insist on.
pub(super) const CALL_ID: &str = "call0000";

/// One turn of the assistant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// The prompt, from the user's last word on.
    pub prompt: String,
    /// What follows, up to the end of the turn.
    pub output: String,
    /// The whole of that prompt, where a past turn is written with less than a new one starts with.
    pub next_prompt: String,
}

/// Known turns, rendered through a template.
#[derive(Debug)]
pub struct Samples {
    pub(crate) tools: Vec<Tool>,
    /// The names and arguments of the calls in `calls`.
    pub(crate) expected: Vec<(String, Map<String, Value>)>,
    /// Reasoning, then calls. Absent if the template writes none.
    pub(crate) calls: Option<Sample>,
    /// Reasoning, then an answer.
    pub(crate) answer: Option<Sample>,
    /// A prompt with tools, if the template describes them but writes no calls. Otherwise empty.
    pub(crate) instructions: String,
}

impl Samples {
    /// Renders the known turns.
    pub fn new(template: &ChatTemplate) -> Self {
        // Padding, typing and nesting are where dialects of one family differ.
        let first = json!({"item": "tea", "note": "\n two lines \n", "code": "007", "limit": 42, "fresh": true});
        let second = json!({"item": "scones", "tags": ["warm", "plain"], "where": {"row": 3}});
        let turns = [(FIRST_TOOL, first), ("order_item", second)];
        let tools: Vec<Tool> = turns
            .iter()
            .map(|(name, arguments)| tool(name, arguments))
            .collect();
        let turns = &turns[..if template.writes_parallel_calls() {
            2
        } else {
            1
        }];
        let call = |(index, (name, arguments)): (usize, &(&str, Value))| {
            past_call(
                format!("{CALL_ID}{index}"),
                (*name).into(),
                arguments.to_string(),
            )
        };

        let reasoned = Message {
            reasoning: REASONING.into(),
            ..Message::default()
        };
        let mut answer = sample(
            template,
            &tools,
            Message {
                content: ANSWER.into(),
                ..reasoned.clone()
            },
        );
        let mut calls = sample(
            template,
            &tools,
            Message {
                tool_calls: turns.iter().enumerate().map(call).collect(),
                ..reasoned
            },
        );
        calls = calls.filter(|calls| template.writes_calls() && calls.output.contains(FIRST_TOOL));
        let end_of_turn = answer.as_mut().and_then(|answer| {
            let end = answer.output.find(ANSWER)? + ANSWER.len();
            Some(answer.output.split_off(end))
        });
        if let (Some(calls), Some(end_of_turn)) = (&mut calls, end_of_turn) {
            let length = calls.output.len() - shared_end(&calls.output, &end_of_turn).len();
            calls.output.truncate(length);
        }
        let expected = turns
            .iter()
            .filter_map(|(name, arguments)| Some(((*name).into(), arguments.as_object()?.clone())));
        let question = [InputMessage::User(QUESTION.into())];
        let instructions = (template.writes_tools() && !template.writes_calls())
            .then(|| template.render_history(&question, &tools).ok());
        Self {
            instructions: instructions.flatten().unwrap_or_default(),
            expected: expected.collect(),
            tools,
            calls,
            answer,
        }
    }

    pub(crate) fn have_reasoning(&self) -> bool {
        let mut samples = self.calls.iter().chain(&self.answer);
        samples.any(|sample| sample.output.contains(REASONING))
    }
}

fn tool(name: &str, arguments: &Value) -> Tool {
    Tool {
        description: Some("Does as its name says.".into()),
        ..Tool::new(name, Some(schema_of(arguments).to_string()))
    }
}

fn schema_of(value: &Value) -> Value {
    let mut schema = json!({"type": type_of(value), "description": "A value."});
    match value {
        Value::Array(items) => schema["items"] = schema_of(&items[0]),
        Value::Object(members) => {
            schema["properties"] = members
                .iter()
                .map(|(key, value)| (key, schema_of(value)))
                .collect();
            schema["required"] = members.keys().map(String::as_str).collect();
            // Command R's template fails on an object without it.
            schema["additionalProperties"] = false.into();
        }
        _ => {}
    }
    schema
}

fn sample(template: &ChatTemplate, tools: &[Tool], reply: Message) -> Option<Sample> {
    let messages = [
        InputMessage::User(QUESTION.into()),
        InputMessage::Assistant(reply),
    ];
    // Templates move tools and system text about as a history grows, so only what follows the
    // question can be compared.
    let render = |messages, finished| {
        let text = template
            .render(Conversation {
                messages,
                tools,
                finished,
                ..Conversation::default()
            })
            .ok()?;
        Some(text.rsplit_once(QUESTION)?.1.to_owned())
    };
    let (prompt, whole) = (render(&messages[..1], false)?, render(&messages, true)?);
    let mut start = shared_start(&prompt, &whole);
    // Command R's prompt has a turn of instructions before the assistant's tag, and its history has none.
    let last_tag = prompt.rfind(OPENING_BRACKETS).map(|tag| &prompt[tag..]);
    if let Some(tag) = last_tag.filter(|tag| start < prompt.len() - tag.len())
        && whole[start..].starts_with(tag)
    {
        start += tag.len();
    }
    Some(Sample {
        prompt: whole[..start].into(),
        output: whole[start..].into(),
        next_prompt: prompt,
    })
}

const OPENING_BRACKETS: [char; 2] = ['<', '['];
const CLOSING_BRACKETS: [char; 2] = ['>', ']'];

/// How much of `prompt` starts `whole`, stopping before any tag in which they differ.
fn shared_start(prompt: &str, whole: &str) -> usize {
    let shared = prompt
        .bytes()
        .zip(whole.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let shared = &prompt[..prompt.floor_char_boundary(shared)];
    match shared.rfind(OPENING_BRACKETS) {
        Some(tag) if shared.len() < prompt.len() && !shared[tag..].contains(CLOSING_BRACKETS) => {
            tag
        }
        _ => shared.len(),
    }
}

/// How much of `end_of_turn` ends `output`, stopping before any tag in which they differ.
fn shared_end<'a>(output: &str, end_of_turn: &'a str) -> &'a str {
    let tags = end_of_turn
        .match_indices(OPENING_BRACKETS)
        .map(|(start, _)| start);
    let mut ends = std::iter::once(0)
        .chain(tags)
        .map(|start| &end_of_turn[start..]);
    ends.find(|end| output.ends_with(end)).unwrap_or_default()
}
