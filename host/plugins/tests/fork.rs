//! The library in a child of `fork`, while the parent's other threads are using it.
#![cfg(unix)]

mod support;

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use toolsift::{FinishReason, Options, Parsers};

use support::{Watched, config, push, rogue};

const CALL: &str = r#"<tool_call>{"name": "find", "arguments": {}}</tool_call>"#;
/// A child that takes this long hangs. It says nothing about speed.
const PATIENCE_SECONDS: u32 = 300;

/// What `work` returns in a child process, or `None` if that panics or hangs.
fn in_child(work: impl FnOnce() -> String) -> Option<String> {
    let (mut reader, mut writer) = io::pipe().unwrap();
    // SAFETY: the child uses only the library under test, which claims to allow that, and exits
    // without returning to the test harness.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE_SECONDS);
            let outcome = catch_unwind(AssertUnwindSafe(|| writer.write_all(work().as_bytes())));
            libc::_exit(outcome.is_err().into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    drop(writer);
    let mut answer = String::new();
    reader.read_to_string(&mut answer).unwrap();
    (status == 0).then_some(answer)
}

fn ask(parsers: &Parsers, name: &str, text: &str) -> String {
    let parser = parsers.find(name).unwrap();
    match parser.parse(text, &Options::default()) {
        Ok(message) => match message.tool_calls.first() {
            Some(call) => call.id.clone(),
            None => message.content,
        },
        Err(error) => error.to_string(),
    }
}

/// One test, since a child would inherit the pipes and the locks of another.
#[test]
fn a_child_parses_compiles_counts_time_and_follows_the_folder() {
    // The second version is new to the cache, so that the child has to compile it.
    let second = format!("2.{}", fastrand::u32(..));
    let versions = ["1", &second].map(|version| rogue("rogue", version));
    let watched = Watched::new(&[("rogue.wasm", &versions[0])], config());
    let parsers = &watched.parsers;

    let stop = AtomicBool::new(false);
    let mut ids = thread::scope(|scope| {
        for name in ["hermes", "rogue", "rogue"] {
            let stop = &stop;
            scope.spawn(move || {
                while !stop.load(Ordering::Relaxed) {
                    assert!(!ask(parsers, name, CALL).contains("failed"));
                }
            });
        }
        let use_both = || {
            assert_eq!(ask(parsers, "rogue", "hi"), "1:hi;");
            ask(parsers, "hermes", CALL)
        };
        let ids: Option<Vec<_>> = (0..50).map(|_| in_child(use_both)).collect();
        stop.store(true, Ordering::Relaxed);
        ids.expect("every child finishes")
    });
    ids.sort();
    ids.dedup();
    assert!(ids.len() == 50 && ids[0].starts_with("call_"), "{ids:?}");

    let open = |name| {
        parsers
            .find(name)
            .unwrap()
            .open(&Options::default())
            .unwrap()
    };
    let (mut looping, mut begun) = (open("rogue"), open("hermes"));
    let cause = in_child(|| looping.push_text("!loop").unwrap_err().to_string());
    assert!(cause.unwrap().contains("time limit of a call"));

    let mut message = push(&mut begun, &CALL[..30]);
    let name = in_child(|| {
        message.extend(begun.push_text(&CALL[30..]).unwrap());
        message.extend(begun.finish(FinishReason::Stop).unwrap());
        message.tool_calls[0].name.clone()
    });
    assert_eq!(name.unwrap(), "find");

    let reloaded = in_child(|| {
        watched.await_version("rogue", "1");
        watched.write("rogue.wasm", &versions[1]);
        watched.await_version("rogue", &second);
        ask(parsers, "rogue", "hi")
    });
    assert_eq!(reloaded.unwrap(), format!("{second}:hi;"));
    watched.await_version("rogue", &second);
}
