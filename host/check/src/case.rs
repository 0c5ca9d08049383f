//! Case files: inputs with the messages that they must give.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolsift_stream::{
    CallStatus, FinishReason, Message, Options, Parser, Tool, ToolCall, UnknownTools,
};

use crate::Sample;
use crate::finding::Violation;
use crate::invariants::show;

/// One line of a case file.
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) id: String,
    parser: Option<String>,
    pub(crate) sample: Sample,
    pub(crate) expected: Expected,
}

/// A line that is no case.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct CaseError {
    line: usize,
    problem: String,
}

#[derive(Deserialize)]
struct Line {
    id: Option<Value>,
    parser: Option<String>,
    text: Option<String>,
    chunks: Option<Vec<String>>,
    token_ids: Option<Box<RawValue>>,
    tools: Option<Arc<[Tool]>>,
    unknown_tools: Option<UnknownTools>,
    #[serde(default)]
    reasoning_open: bool,
    reasoning_parser: Option<String>,
    options: Option<Box<RawValue>>,
    #[serde(default)]
    finish: FinishReason,
    expect: Expected,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expected {
    pub reasoning: String,
    pub content: String,
    pub tool_calls: Vec<ExpectedCall>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ExpectedCall {
    pub name: String,
    #[serde(default)]
    pub arguments: serde_json::Map<String, Value>,
    #[serde(default)]
    pub incomplete: bool,
}

/// Reads JSON Lines. Cases that give token ids are left out, as they need their own tokenizer.
pub fn read_cases(lines: &str) -> Result<Vec<Case>, CaseError> {
    let filled = (1..)
        .zip(lines.lines())
        .filter(|(_, text)| !text.trim().is_empty());
    let cases = filled
        .map(|(line, text)| read_case(line, text).map_err(|problem| CaseError { line, problem }));
    cases.filter_map(Result::transpose).collect()
}

fn read_case(number: usize, text: &str) -> Result<Option<Case>, String> {
    let line: Line = serde_json::from_str(text)
        .map_err(|error| error.to_string().replace("at line 1 column", "at column"))?;
    let chunks = match (line.text, line.chunks, line.token_ids) {
        (Some(text), None, None) => vec![text],
        (None, Some(chunks), None) => chunks,
        (_, _, Some(_)) => return Ok(None),
        _ => return Err("a case needs either `text` or `chunks`".into()),
    };
    let options = Options {
        tools: line.tools,
        unknown_tools: line.unknown_tools,
        reasoning_open: line.reasoning_open,
        reasoning_style: line.reasoning_parser,
        dialect_options: line.options.map(|options| options.get().to_owned()),
        ..Options::default()
    };
    Ok(Some(Case {
        id: line
            .id
            .map_or_else(|| format!("on line {number}"), |id| id.to_string()),
        parser: line.parser,
        sample: Sample {
            chunks,
            options,
            finish: line.finish,
        },
        expected: line.expect,
    }))
}

impl Case {
    /// Whether it names this parser, or names none.
    pub fn is_for(&self, parser: &Parser) -> bool {
        let has_name = |name: &String| {
            parser
                .dialect()
                .names()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        self.parser.as_ref().is_none_or(has_name)
    }
}

impl Expected {
    pub fn check(&self, message: &Message) -> Result<(), Violation> {
        // Around a call, the whitespace between two runs of text is not pinned down.
        let same_text = |wanted: &str, text: &str| match self.tool_calls.is_empty() {
            true => wanted.trim() == text.trim(),
            false => wanted.split_whitespace().eq(text.split_whitespace()),
        };
        let same_calls = self.tool_calls.len() == message.tool_calls.len()
            && self
                .tool_calls
                .iter()
                .zip(&message.tool_calls)
                .all(|(wanted, call)| wanted.is(call));
        if same_calls
            && same_text(&self.reasoning, &message.reasoning)
            && same_text(&self.content, &message.content)
        {
            return Ok(());
        }
        Err(self.violation("the message is not the expected one", message))
    }

    pub fn violation(&self, problem: &'static str, message: &Message) -> Violation {
        let call = |call: &ExpectedCall| ToolCall {
            id: String::new(),
            name: call.name.clone(),
            arguments: if call.incomplete {
                "…".into()
            } else {
                Value::from(call.arguments.clone()).to_string()
            },
            complete: !call.incomplete,
            status: if call.incomplete {
                CallStatus::CutOff
            } else {
                CallStatus::Complete
            },
        };
        let expected = Message {
            reasoning: self.reasoning.clone(),
            content: self.content.clone(),
            tool_calls: self.tool_calls.iter().map(call).collect(),
            diagnostics: Vec::new(),
        };
        Violation::new(
            problem,
            format!("expected: {}\ngot: {}", show(&expected), show(message)),
        )
    }
}

impl ExpectedCall {
    pub fn is(&self, call: &ToolCall) -> bool {
        let has_arguments = || {
            serde_json::from_str(&call.arguments)
                .is_ok_and(|given| same_value(&self.arguments.clone().into(), &given))
        };
        self.name == call.name
            && self.incomplete != call.complete
            && (self.incomplete || has_arguments())
    }
}

/// Equality, except that `1.0` is `1`.
fn same_value(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| same_value(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            let is_matched = |(key, left)| {
                right
                    .get::<String>(key)
                    .is_some_and(|right| same_value(left, right))
            };
            left.len() == right.len() && left.iter().all(is_matched)
        }
        _ if left.is_f64() || right.is_f64() => left.as_f64() == right.as_f64(),
        _ => left == right,
    }
}
