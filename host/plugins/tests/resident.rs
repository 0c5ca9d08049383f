//! Tests that measure the process's memory, and so have a process to themselves and take turns.
#![cfg(target_os = "linux")]

mod support;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use toolsift::{Config, Error, FinishReason, Limits, Options, Parsers};

use support::{Watched, config, push, rogue};

static TURN: Mutex<()> = Mutex::new(());

fn resident_kb() -> usize {
    status_kb("VmRSS:")
}

fn status_kb(label: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(label).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn address_space_is_reserved_only_for_instances() {
    const GIB: usize = 1 << 20;
    let _turn = TURN.lock();
    let before = status_kb("VmSize:");
    let parsers = Parsers::load(config()).unwrap();
    assert!(status_kb("VmSize:") < before + 2 * GIB);
    let _stream = parsers
        .find("auto")
        .unwrap()
        .open(&Options::default())
        .unwrap();
    assert!(status_kb("VmSize:") < before + 7 * GIB);
}

#[test]
fn twelve_thousand_streams_are_small_and_one_more_is_refused() {
    const STREAMS: usize = 12_000;
    let _turn = TURN.lock();
    let limits = Limits {
        streams: STREAMS,
        ..Limits::default()
    };
    let parser = Parsers::load(Config { limits, ..config() })
        .unwrap()
        .find("auto")
        .unwrap();
    parser.parse("", &Options::default()).unwrap();

    let before = resident_kb();
    let open = |number| {
        let mut stream = parser.open(&Options::default()).unwrap();
        let message = push(
            &mut stream,
            &format!(
                r#"<think>Hm.</think><tool_call>{{"name": "f", "arguments": {{"n": "{number}"#
            ),
        );
        (stream, message)
    };
    let streams: Vec<_> = (0..STREAMS).map(open).collect();
    let each = (resident_kb() - before) / STREAMS;
    println!("{each} KB resident for each of {STREAMS} streams");
    assert!(each < 256);
    assert!(matches!(
        parser.open(&Options::default()),
        Err(Error::Busy { limit: STREAMS })
    ));

    for (number, (mut stream, mut message)) in streams.into_iter().enumerate() {
        message.extend(stream.push_text("\"}}</tool_call>").unwrap());
        message.extend(stream.finish(FinishReason::Stop).unwrap());
        assert_eq!(
            message.tool_calls[0].arguments,
            format!(r#"{{"n": "{number}"}}"#)
        );
    }
    assert!(parser.open(&Options::default()).is_ok());
}

/// Runs streams, sixteen at a time, and checks that each answers with the version it began with.
fn keep_busy(parsers: &Parsers, stop: &AtomicBool) {
    while !stop.load(Ordering::Relaxed) {
        let open = |_| {
            parsers
                .find("rogue")
                .unwrap()
                .open(&Options::default())
                .unwrap()
        };
        let mut streams: Vec<_> = (0..16).map(open).collect();
        for _ in 0..50 {
            for stream in &mut streams {
                let expected = format!("{}:hi;", stream.parser().description().version);
                assert_eq!(push(stream, "hi").content, expected);
            }
            thread::sleep(Duration::from_millis(1));
        }
        for mut stream in streams {
            assert_eq!(stream.finish(FinishReason::Stop).unwrap().len(), 0);
        }
    }
}

#[test]
fn two_hundred_replacements_under_load_fail_no_stream_and_leak_nothing() {
    let _turn = TURN.lock();
    let watched = Watched::new(&[("rogue.wasm", &rogue("rogue", "0"))], config());
    let replace_under_load = |times: usize| {
        let stop = AtomicBool::new(false);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| keep_busy(&watched.parsers, &stop));
            }
            let replacing = scope.spawn(|| {
                for version in (1..=times).map(|number| (number % 4).to_string()) {
                    watched.write("rogue.wasm", &rogue("rogue", &version));
                    watched.await_version("rogue", &version);
                }
            });
            let outcome = replacing.join();
            stop.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
        resident_kb()
    };
    // The first round compiles each version and lets the allocator reach its working size.
    let (level, after) = (replace_under_load(20), replace_under_load(200));
    println!("{level} KB resident before 200 replacements, {after} KB after");
    // Keeping each version's code would take over 50 MB.
    assert!(after < level + 10_000);
}
