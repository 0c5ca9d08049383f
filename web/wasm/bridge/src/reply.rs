//! What a component answers, from the values of jco's bindings.

use toolsift_stream::guest::{
    ByteSet, Event, EventKind, Fault, Output, Promise, Target, printable,
};
use toolsift_stream::{DiagnosticKind, Span};
use wasm_bindgen::prelude::*;

use crate::Value;

// Each member has a getter of its own, since passing its name would decode a string.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(method, getter)]
    fn tag(this: &Value) -> Case;
    #[wasm_bindgen(method, getter)]
    fn val(this: &Value) -> Value;
    #[wasm_bindgen(method, js_name = valueOf)]
    fn case(this: &Value) -> Case;

    #[wasm_bindgen(method, getter)]
    fn events(this: &Value) -> Value;
    #[wasm_bindgen(method, getter)]
    fn promise(this: &Value) -> Option<Value>;
    #[wasm_bindgen(method, getter)]
    fn kind(this: &Value) -> Value;
    #[wasm_bindgen(method, getter)]
    fn span(this: &Value) -> Option<Value>;
    #[wasm_bindgen(method, getter)]
    fn start(this: &Value) -> u64;
    #[wasm_bindgen(method, getter)]
    fn end(this: &Value) -> u64;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Value) -> String;
    #[wasm_bindgen(method, getter)]
    fn id(this: &Value) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Value) -> String;
    #[wasm_bindgen(method, getter)]
    fn target(this: &Value) -> Case;
    #[wasm_bindgen(method, getter)]
    fn expected(this: &Value) -> String;
    #[wasm_bindgen(method, getter = stopBytes)]
    fn stop_bytes(this: &Value) -> Value;
    #[wasm_bindgen(method, getter = withheldBytes)]
    fn withheld_bytes(this: &Value) -> Value;
    #[wasm_bindgen(method, getter = secondBytes)]
    fn second_bytes(this: &Value) -> Value;
}

/// The cases of the interface's variants and enums. Each type's last case is left to a `_` arm.
#[wasm_bindgen]
#[derive(PartialEq)]
enum Case {
    Returned = "returned",
    Reported = "reported",
    Pass = "pass",
    Reasoning = "reasoning",
    Content = "content",
    Arguments = "arguments",
    RawArgument = "raw-argument",
    CallStart = "call-start",
    CallEnd = "call-end",
    Complete = "complete",
    UnknownTool = "unknown-tool",
    Mended = "mended",
    Unreadable = "unreadable",
}

/// The value in a runner's reply.
pub(crate) fn returned(reply: &Value) -> Result<Value, Fault> {
    match reply.tag() {
        Case::Returned => Ok(reply.val()),
        Case::Reported => Err(Fault::Reported(reply.val().text())),
        _ => Err(Fault::Trapped(printable(&reply.val().text()))),
    }
}

pub(crate) fn output(output: &Value) -> Output {
    Output {
        events: events(&output.events()),
        promise: output.promise().as_ref().map(promise),
    }
}

pub(crate) fn events(list: &Value) -> Vec<Event> {
    let event = |event: Value| Event {
        kind: event_kind(&event.kind()),
        span: event.span().map(|span| Span {
            start: span.start(),
            end: span.end(),
        }),
    };
    list.items().map(event).collect()
}

fn event_kind(kind: &Value) -> EventKind {
    let value = kind.val();
    match kind.tag() {
        Case::Reasoning => EventKind::Reasoning(value.text()),
        Case::Content => EventKind::Content(value.text()),
        Case::CallStart => EventKind::CallStart {
            name: value.name(),
            id: value.id(),
        },
        Case::Arguments => EventKind::Arguments(value.text()),
        Case::CallEnd => EventKind::CallEnd {
            complete: value.case() == Case::Complete,
        },
        _ => EventKind::Diagnostic {
            kind: match value.kind().case() {
                Case::UnknownTool => DiagnosticKind::UnknownTool,
                Case::Mended => DiagnosticKind::Mended,
                Case::Unreadable => DiagnosticKind::Unreadable,
                _ => DiagnosticKind::Other,
            },
            message: value.message(),
        },
    }
}

fn promise(promise: &Value) -> Promise {
    let value = promise.val();
    let stop_bytes = byte_set(&value.stop_bytes());
    if promise.tag() != Case::Pass {
        return Promise::Hold {
            expected: value.expected(),
            stop_bytes,
        };
    }
    let target = match value.target() {
        Case::Reasoning => Target::Reasoning,
        Case::Content => Target::Content,
        Case::RawArgument => Target::RawArgument,
        _ => Target::JsonArgument,
    };
    Promise::Pass {
        target,
        stop_bytes,
        withheld_bytes: byte_set(&value.withheld_bytes()),
        second_bytes: byte_set(&value.second_bytes()),
    }
}

fn byte_set(words: &Value) -> ByteSet {
    ByteSet(std::array::from_fn(|index| words.word(index)))
}
