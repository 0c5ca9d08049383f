//! What holds for any input at all.

use serde::de::IgnoredAny;
use toolsift_stream::{Message, Options, Parser, ToolCall};

use crate::finding::Violation;
use crate::sample::{Cuts, Sample};

/// How much of a text a report shows.
const SHOWN_CHARACTERS: usize = 300;

const CHUNKING: &str = "the message depends on how the input is cut";
const LANE: &str = "a promise is false: the message differs when the host acts on its promises";

/// Reads `sample` in every way, and returns the message if all agree and it is well formed.
pub(crate) fn examine(parser: &Parser, sample: &Sample) -> Result<Message, Violation> {
    let read = |cuts, no_lane, spans| {
        let options = Options {
            no_lane,
            spans,
            ..sample.options.clone()
        };
        let message = sample.read(parser, cuts, &options);
        message.map_err(|error| Violation::new("the stream fails", error.to_string()))
    };
    let whole = read(Cuts::Nowhere, true, false)?;
    check_form(&whole, &sample.text())?;
    for (problem, way, cuts, no_lane, spans) in [
        (CHUNKING, "cut everywhere", Cuts::Everywhere, true, false),
        (CHUNKING, "as cut, with spans", Cuts::AsGiven, true, true),
        (LANE, "cut everywhere", Cuts::Everywhere, false, false),
        (LANE, "as cut", Cuts::AsGiven, false, false),
    ] {
        let other = read(cuts, no_lane, spans)?;
        if without_ids(&other) != without_ids(&whole) {
            return Err(Violation::new(
                problem,
                format!("whole: {}\n{way}: {}", show(&whole), show(&other)),
            ));
        }
    }
    Ok(whole)
}

/// A message without its call ids, which the host draws at random.
fn without_ids(message: &Message) -> impl PartialEq {
    let calls = message
        .tool_calls
        .iter()
        .map(|call| (&call.name, &call.arguments, call.status));
    (
        &message.reasoning,
        &message.content,
        calls.collect::<Vec<_>>(),
    )
}

fn check_form(message: &Message, input: &str) -> Result<(), Violation> {
    let is_object = |call: &ToolCall| {
        call.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
    };
    let problem = if message
        .tool_calls
        .iter()
        .any(|call| call.complete != is_object(call))
    {
        "arguments must be a JSON object if, and only if, their call is complete"
    } else if !(is_drawn_from(&message.content, input) && is_drawn_from(&message.reasoning, input))
    {
        "the message has text that the input lacks"
    } else {
        return Ok(());
    };
    Err(Violation::new(problem, show(message)))
}

/// Whether `input` holds the visible characters of `text` in their order.
fn is_drawn_from(text: &str, input: &str) -> bool {
    let mut source = input.chars();
    text.split_whitespace()
        .flat_map(str::chars)
        .all(|wanted| source.any(|character| character == wanted))
}

/// A message on one line that is safe to print.
pub(crate) fn show(message: &Message) -> String {
    let cap = |text: &str| {
        format!(
            "{:?}",
            text.chars().take(SHOWN_CHARACTERS).collect::<String>()
        )
    };
    let texts = [
        ("reasoning", &message.reasoning),
        ("content", &message.content),
    ];
    let texts = texts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| format!("{label} {}", cap(text)));
    let calls = message.tool_calls.iter().map(|call| {
        let (name, arguments) = (cap(&call.name), cap(&call.arguments));
        format!("{} call {name} {arguments}", call.status)
    });
    let parts: Vec<String> = texts.chain(calls).collect();
    if parts.is_empty() {
        "nothing".into()
    } else {
        parts.join(", ")
    }
}
