//! A parser component that misbehaves on request. It uses no SDK, which would keep it honest.
//!
//! It answers each push with the content `VERSION:TEXT;`. Text that starts with `!` is instead an
//! order to misbehave, and text that starts with `?` is swallowed, as if it were being held.
//! Two orders are one character, which no tokenizer splits: `∞` loops, also as a tool's name, and `…`
//! takes 300 ms.

use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use exports::toolsift::parser::tool_parser::Guest;
use toolsift::parser::descriptions::{CallIdRule, Description, Dialect};
use toolsift::parser::promises::{Pass, Promise, Target};
use toolsift::parser::streams::{
    CallEnd, CallStart, Diagnostic, DiagnosticKind, Event, EventKind, FinishReason, Input, Output,
    Passed, Settings, Span,
};

wit_bindgen::generate!({ path: "../../../wit", world: "parser" });

/// Tests overwrite this in the file with a name and a version, to get many plugins from one build.
static IDENTITY: [u8; 48] = *b"<<name and version>>                            ";
static STREAMS_OPENED: AtomicU32 = AtomicU32::new(0);

fn identity() -> (&'static str, &'static str) {
    let text = str::from_utf8(black_box(&IDENTITY)).unwrap();
    text.trim().split_once(' ').unwrap()
}

struct Rogue;
export!(Rogue);

impl Guest for Rogue {
    fn describe() -> Description {
        let (name, version) = identity();
        if version == "loops-in-describe" {
            spin();
        }
        let dialect = Dialect {
            name: name.into(),
            aliases: Vec::new(),
            models: String::new(),
            fallback: false,
            call_id: CallIdRule::Any,
            reasoning: Vec::new(),
            framing: None,
        };
        Description {
            name: "rogue".into(),
            version: version.into(),
            dialects: vec![dialect],
            reasoning_styles: Vec::new(),
        }
    }

    fn select_markers(_: Settings, added_tokens: Vec<String>) -> Result<Vec<u32>, String> {
        if identity().1.starts_with("tame") {
            return Ok(Vec::new());
        }
        Ok(vec![added_tokens.len() as u32])
    }

    fn open(settings: Settings) -> Result<(), String> {
        let mut tools = settings.tools.iter().flatten();
        if identity().1 == "loops-in-open" || tools.any(|tool| tool.name == "∞") {
            spin();
        }
        STREAMS_OPENED.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn push(_: Option<Passed>, input: Input) -> Result<Output, String> {
        let Input::Text(text) = input else {
            return Err("no marker was selected".into());
        };
        if text == "∞" {
            spin();
        }
        if text == "…" {
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(300) {}
        }
        let kinds = match text.strip_prefix('!') {
            Some(order) => misbehave(order)?,
            None if text.starts_with('?') => Vec::new(),
            None => content(format!("{}:{text};", identity().1)),
        };
        let promise = (text == "!false-promise").then_some(Promise::Pass(Pass {
            target: Target::RawArgument,
            stop_bytes: (0, 0, 0, 0),
            withheld_bytes: (0, 0, 0, 0),
            second_bytes: (0, 0, 0, 0),
        }));
        let span = (text.strip_prefix("!remark "))
            .and_then(|rest| rest.lines().next()?.parse().ok())
            .map(|start| Span { start, end: start });
        let events = kinds.into_iter().map(|kind| Event { kind, span }).collect();
        Ok(Output { events, promise })
    }

    fn finish(passed: Option<Passed>, input: Input, _: FinishReason) -> Result<Vec<Event>, String> {
        match &input {
            Input::Text(text) if text.is_empty() => Ok(Vec::new()),
            _ => Ok(Self::push(passed, input)?.events),
        }
    }
}

fn misbehave(order: &str) -> Result<Vec<EventKind>, String> {
    let (order, target) = order.split_once(' ').unwrap_or((order, ""));
    let start = || {
        EventKind::CallStart(CallStart {
            name: "run".into(),
            id: None,
        })
    };
    let arguments = |text: &str| EventKind::Arguments(text.into());
    let complete = || EventKind::CallEnd(CallEnd::Complete);
    Ok(match order {
        "loop" => spin(),
        "sleep" => {
            std::thread::sleep(Duration::from_secs(3600));
            Vec::new()
        }
        "dawdle" => report((0..5_000_000_u32).map(black_box).max()),
        "memory" => loop {
            black_box(Vec::<u8>::with_capacity(16 << 20).leak());
        },
        "hoard" => report(black_box(Vec::<u8>::with_capacity(200 << 20).leak()).len()),
        "stack" => report(recurse(0)),
        "panic" => panic!("\u{1b}[31mboom\n{}", "!".repeat(100_000)),
        "exit" => std::process::exit(0),
        "error" => return Err("bad\u{7}news".into()),
        "chatter" => loop {
            eprintln!("{order:>1000}");
        },
        "flood" => content("x".repeat(32 << 20)),
        "drip" => content("x".repeat(1 << 20)),
        "remark" => vec![EventKind::Diagnostic(Diagnostic {
            kind: DiagnosticKind::Other,
            message: "look".into(),
        })],
        "out-of-order" => vec![arguments("{}")],
        "invalid-json" => vec![start(), arguments("{\"a\": }"), complete()],
        "whole-call" => vec![start(), arguments("{}"), complete()],
        "unended-call" | "false-promise" => vec![start(), arguments("{\"a\": ")],
        "end-call" => vec![arguments("1}"), complete(), arguments("")],
        "file" => report(std::fs::read_to_string(target).ok()),
        "socket" => report(
            std::net::TcpStream::connect(target.parse::<std::net::SocketAddr>().unwrap()).is_ok(),
        ),
        "environment" => report((std::env::vars().count(), std::env::args().count())),
        "stdin" => report(std::io::stdin().read(&mut [0]).ok()),
        "streams-opened" => report(STREAMS_OPENED.load(Ordering::Relaxed)),
        _ => return Err(format!("unknown order {order}")),
    })
}

fn content(text: String) -> Vec<EventKind> {
    vec![EventKind::Content(text)]
}

fn report(result: impl std::fmt::Debug) -> Vec<EventKind> {
    content(format!("{result:?}"))
}

fn spin() -> ! {
    loop {
        black_box(());
    }
}

fn recurse(depth: u32) -> u32 {
    static NEXT: fn(u32) -> u32 = recurse;
    black_box(&NEXT)(depth + 1).rotate_left(depth)
}
