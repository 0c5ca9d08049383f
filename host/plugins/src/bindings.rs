//! The generated bindings of `wit/`, and their conversions to and from the portable types.

use toolsift_stream as portable;
use toolsift_stream::guest;

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "parser",
        ownership: Borrowing { duplicate_if_necessary: true },
    });
}

use generated::toolsift::parser::{descriptions, promises, streams};
pub(crate) use generated::{Parser, ParserIndices};

/// Lends the bindings' form of `settings`.
pub(crate) fn with_settings<T>(
    settings: &guest::Settings<'_>,
    call: impl FnOnce(streams::Settings<'_>) -> T,
) -> T {
    let tools: Option<Vec<_>> = settings.tools.map(|tools| {
        (tools.iter())
            .map(
                |portable::Tool {
                     name, parameters, ..
                 }| streams::Tool { name, parameters },
            )
            .collect()
    });
    let marker_tokens: Vec<&str> = settings.marker_tokens.iter().map(String::as_str).collect();
    call(streams::Settings {
        dialect: settings.dialect,
        tools: tools.as_deref(),
        unknown_tools: settings.unknown_tools.map(|rule| match rule {
            portable::UnknownTools::Forward => streams::UnknownTools::Forward,
            portable::UnknownTools::Text => streams::UnknownTools::Text,
        }),
        reasoning_open: settings.reasoning_open,
        reasoning_style: settings.reasoning_style,
        options: settings.options,
        marker_tokens: &marker_tokens,
        spans: settings.spans,
    })
}

/// Lends the bindings' form of what was passed and what is new.
pub(crate) fn with_input<T>(
    passed: Option<guest::Passed>,
    input: guest::Input<'_>,
    call: impl FnOnce(Option<streams::Passed>, streams::Input<'_>) -> T,
) -> T {
    let passed =
        passed.map(|guest::Passed { bytes, last_byte }| streams::Passed { bytes, last_byte });
    let Some(pieces) = input.pieces() else {
        return call(passed, streams::Input::Text(input.text()));
    };
    let pieces = pieces.map(|piece| match piece {
        guest::Piece::Text(text) => streams::Piece::Text(text),
        guest::Piece::Marker(marker) => streams::Piece::Marker(marker),
    });
    call(passed, streams::Input::Pieces(&pieces.collect::<Vec<_>>()))
}

pub(crate) fn finish_reason(reason: guest::FinishReason) -> streams::FinishReason {
    match reason {
        guest::FinishReason::Stop => streams::FinishReason::Stop,
        guest::FinishReason::StopString => streams::FinishReason::StopString,
        guest::FinishReason::Length => streams::FinishReason::Length,
        guest::FinishReason::Abort => streams::FinishReason::Abort,
    }
}

fn all<T: Into<U>, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().map(Into::into).collect()
}

impl From<streams::Output> for guest::Output {
    fn from(output: streams::Output) -> Self {
        Self {
            events: all(output.events),
            promise: output.promise.map(Into::into),
        }
    }
}

impl From<streams::Event> for guest::Event {
    fn from(event: streams::Event) -> Self {
        use guest::EventKind::*;
        let kind = match event.kind {
            streams::EventKind::Reasoning(text) => Reasoning(text),
            streams::EventKind::Content(text) => Content(text),
            streams::EventKind::CallStart(streams::CallStart { name, id }) => {
                CallStart { name, id }
            }
            streams::EventKind::Arguments(text) => Arguments(text),
            streams::EventKind::CallEnd(end) => CallEnd {
                complete: end == streams::CallEnd::Complete,
            },
            streams::EventKind::Diagnostic(diagnostic) => Diagnostic {
                kind: diagnostic.kind.into(),
                message: diagnostic.message,
            },
        };
        let span = event
            .span
            .map(|streams::Span { start, end }| guest::Span { start, end });
        Self { kind, span }
    }
}

impl From<streams::DiagnosticKind> for portable::DiagnosticKind {
    fn from(kind: streams::DiagnosticKind) -> Self {
        match kind {
            streams::DiagnosticKind::UnknownTool => Self::UnknownTool,
            streams::DiagnosticKind::Mended => Self::Mended,
            streams::DiagnosticKind::Unreadable => Self::Unreadable,
            streams::DiagnosticKind::Other => Self::Other,
        }
    }
}

impl From<promises::Promise> for guest::Promise {
    fn from(promise: promises::Promise) -> Self {
        let set = |words: promises::ByteSet| guest::ByteSet(words.into());
        match promise {
            promises::Promise::Pass(pass) => Self::Pass {
                target: match pass.target {
                    promises::Target::Reasoning => guest::Target::Reasoning,
                    promises::Target::Content => guest::Target::Content,
                    promises::Target::RawArgument => guest::Target::RawArgument,
                    promises::Target::JsonArgument => guest::Target::JsonArgument,
                },
                stop_bytes: set(pass.stop_bytes),
                withheld_bytes: set(pass.withheld_bytes),
                second_bytes: set(pass.second_bytes),
            },
            promises::Promise::Hold(hold) => Self::Hold {
                expected: hold.expected,
                stop_bytes: set(hold.stop_bytes),
            },
        }
    }
}

impl From<descriptions::Description> for portable::Description {
    fn from(description: descriptions::Description) -> Self {
        Self {
            name: description.name,
            version: description.version,
            dialects: all(description.dialects),
            reasoning_styles: all(description.reasoning_styles),
        }
    }
}

impl From<descriptions::Dialect> for portable::Dialect {
    fn from(dialect: descriptions::Dialect) -> Self {
        Self {
            name: dialect.name,
            aliases: dialect.aliases,
            models: dialect.models,
            fallback: dialect.fallback,
            call_id: match dialect.call_id {
                descriptions::CallIdRule::Any => portable::CallIdRule::Any,
                descriptions::CallIdRule::Alphanumeric(length) => {
                    portable::CallIdRule::Alphanumeric(length)
                }
                descriptions::CallIdRule::Pattern(pattern) => {
                    portable::CallIdRule::Pattern(pattern)
                }
            },
            reasoning: all(dialect.reasoning),
            framing: dialect.framing.map(Into::into),
        }
    }
}

impl From<descriptions::ReasoningStyle> for portable::ReasoningStyle {
    fn from(style: descriptions::ReasoningStyle) -> Self {
        Self {
            name: style.name,
            aliases: style.aliases,
            markers: all(style.markers),
        }
    }
}

impl From<descriptions::ReasoningMarkers> for portable::ReasoningMarkers {
    fn from(
        descriptions::ReasoningMarkers { open, close }: descriptions::ReasoningMarkers,
    ) -> Self {
        Self { open, close }
    }
}

impl From<descriptions::Framing> for portable::Framing {
    fn from(framing: descriptions::Framing) -> Self {
        let frame = |descriptions::Frame { open, close }| portable::Frame { open, close };
        let arguments = match framing.arguments {
            descriptions::ArgumentStyle::Json => portable::ArgumentStyle::Json,
            descriptions::ArgumentStyle::Members(style) => {
                portable::ArgumentStyle::Members(portable::MemberStyle {
                    value: frame(style.value),
                    raw_string: style.raw_string.map(frame),
                    separator: style.separator,
                    nested_json: style.nested_json,
                })
            }
        };
        Self {
            calls_open: framing.calls_open,
            call_open: framing.call_open,
            arguments,
            call_close: framing.call_close,
            call_separator: framing.call_separator,
            calls_close: framing.calls_close,
            parallel: framing.parallel,
        }
    }
}
