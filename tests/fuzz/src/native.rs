//! A component made with the SDK, called directly so that its coverage is seen.

use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::{Value, json};
use toolsift_sdk::bindings::exports::toolsift::parser::tool_parser::Guest;
use toolsift_sdk::{Exports, wit};
use toolsift_stream::guest::{
    ByteSet, Component, Event, EventKind, Fault, Input, Instance, Output, Passed, Piece, Promise,
    Settings, Target, TypedAdapter, TypedInstance,
};
use toolsift_stream::{Description, DiagnosticKind, FinishReason, Span, UnknownTools};

pub fn component<C: toolsift_sdk::Component + 'static>() -> Arc<dyn Component> {
    let dialects: Vec<_> = Exports::<C>::describe()
        .dialects
        .into_iter()
        .map(dialect)
        .collect();
    let description =
        json!({"name": "native", "version": "0", "dialects": dialects, "reasoning_styles": []});
    Arc::new(Described(
        serde_json::from_value(description).unwrap(),
        || Box::new(TypedAdapter::new(Native::<Exports<C>>(PhantomData))),
    ))
}

/// As much of a dialect as generating its examples takes.
fn dialect(dialect: wit::Dialect) -> Value {
    let frame = |frame: wit::Frame| json!({"open": frame.open, "close": frame.close});
    let arguments = |style| match style {
        wit::ArgumentStyle::Json => json!("json"),
        wit::ArgumentStyle::Members(style) => json!({"members": {
            "value": frame(style.value), "raw_string": style.raw_string.map(frame),
            "separator": style.separator, "nested_json": style.nested_json,
        }}),
    };
    let framing = dialect.framing.map(|framing| {
        json!({
            "calls_open": framing.calls_open, "call_open": framing.call_open, "arguments": arguments(framing.arguments),
            "call_close": framing.call_close, "call_separator": framing.call_separator,
            "calls_close": framing.calls_close, "parallel": framing.parallel,
        })
    });
    let reasoning: Vec<_> = dialect
        .reasoning
        .iter()
        .map(|block| json!({"open": block.open, "close": block.close}))
        .collect();
    json!({
        "name": dialect.name, "aliases": dialect.aliases, "models": "", "fallback": false, "call_id": "any",
        "reasoning": reasoning, "framing": framing,
    })
}

struct Described(Description, fn() -> Box<dyn Instance>);

impl Component for Described {
    fn description(&self) -> &Description {
        &self.0
    }

    fn plugin_file(&self) -> Option<&str> {
        None
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        Ok(self.1())
    }
}

/// The SDK keeps the stream itself, one for each thread.
struct Native<G>(PhantomData<fn() -> G>);

impl<G: Guest> TypedInstance for Native<G> {
    fn select_markers(
        &mut self,
        given: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        G::select_markers(
            settings(given),
            added_tokens.iter().map(|&token| token.into()).collect(),
        )
        .map_err(Fault::Reported)
    }

    fn open(&mut self, given: &Settings<'_>) -> Result<(), Fault> {
        G::open(settings(given)).map_err(Fault::Reported)
    }

    fn push(&mut self, served: Option<Passed>, more: Input<'_>) -> Result<Output, Fault> {
        let output = G::push(served.map(passed), input(more)).map_err(Fault::Reported)?;
        Ok(Output {
            events: output.events.into_iter().map(event).collect(),
            promise: output.promise.map(promise),
        })
    }

    fn finish(
        &mut self,
        served: Option<Passed>,
        more: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        let reason = if reason == FinishReason::Stop {
            wit::FinishReason::Stop
        } else {
            wit::FinishReason::Length
        };
        let events = G::finish(served.map(passed), input(more), reason).map_err(Fault::Reported)?;
        Ok(events.into_iter().map(event).collect())
    }
}

fn settings(settings: &Settings<'_>) -> wit::Settings {
    let tool = |tool: &toolsift_stream::Tool| wit::Tool {
        name: tool.name.clone(),
        parameters: tool.parameters.clone(),
    };
    wit::Settings {
        dialect: settings.dialect.into(),
        tools: settings.tools.map(|tools| tools.iter().map(tool).collect()),
        unknown_tools: (settings.unknown_tools == Some(UnknownTools::Text))
            .then_some(wit::UnknownTools::Text),
        reasoning_open: settings.reasoning_open,
        reasoning_style: settings.reasoning_style.map(String::from),
        options: settings.options.into(),
        marker_tokens: settings.marker_tokens.to_vec(),
        spans: settings.spans,
    }
}

fn passed(Passed { bytes, last_byte }: Passed) -> wit::Passed {
    wit::Passed { bytes, last_byte }
}

fn input(input: Input<'_>) -> wit::Input {
    let piece = |piece| match piece {
        Piece::Text(text) => wit::Piece::Text(text.into()),
        Piece::Marker(index) => wit::Piece::Marker(index),
    };
    match input.pieces() {
        Some(pieces) => wit::Input::Pieces(pieces.map(piece).collect()),
        None => wit::Input::Text(input.text().into()),
    }
}

fn event(event: wit::Event) -> Event {
    let kind = match event.kind {
        wit::EventKind::Reasoning(text) => EventKind::Reasoning(text),
        wit::EventKind::Content(text) => EventKind::Content(text),
        wit::EventKind::CallStart(wit::CallStart { name, id }) => EventKind::CallStart { name, id },
        wit::EventKind::Arguments(text) => EventKind::Arguments(text),
        wit::EventKind::CallEnd(end) => EventKind::CallEnd {
            complete: end == wit::CallEnd::Complete,
        },
        wit::EventKind::Diagnostic(wit::Diagnostic { message, .. }) => EventKind::Diagnostic {
            kind: DiagnosticKind::Other,
            message,
        },
    };
    Event {
        kind,
        span: event
            .span
            .map(|wit::Span { start, end }| Span { start, end }),
    }
}

fn promise(promise: wit::Promise) -> Promise {
    let set = |words: wit::ByteSet| ByteSet(words.into());
    match promise {
        wit::Promise::Hold(hold) => Promise::Hold {
            expected: hold.expected,
            stop_bytes: set(hold.stop_bytes),
        },
        wit::Promise::Pass(pass) => Promise::Pass {
            target: match pass.target {
                wit::Target::Reasoning => Target::Reasoning,
                wit::Target::Content => Target::Content,
                wit::Target::RawArgument => Target::RawArgument,
                wit::Target::JsonArgument => Target::JsonArgument,
            },
            stop_bytes: set(pass.stop_bytes),
            withheld_bytes: set(pass.withheld_bytes),
            second_bytes: set(pass.second_bytes),
        },
    }
}
