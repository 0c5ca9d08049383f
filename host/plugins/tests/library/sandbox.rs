//! Misbehaving guests. Containment is timed by the guest's running time, not by the clock.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, thread};

use toolsift::{
    Config, Error, Failure, FinishReason, Limits, Message, Options, Parsers, Stream, Token,
    Vocabulary,
};

use crate::support::{Watched, config, guests, push, rogue};

static PLUGINS: LazyLock<Parsers> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rogue.wasm"), rogue("rogue", "1")).unwrap();
    fs::write(folder.path().join("packed.wasm"), guests::packed()).unwrap();
    Parsers::load(Config {
        plugins: Some(folder.path().into()),
        ..config()
    })
    .unwrap()
});

fn open(name: &str) -> Stream {
    PLUGINS
        .find(name)
        .unwrap()
        .open(&Options::default())
        .unwrap()
}

#[track_caller]
fn failure<T>(result: Result<T, Error>) -> Failure {
    match result.map(drop) {
        Err(Error::Failed(failure)) => *failure,
        other => panic!("expected a failure, got {other:?}"),
    }
}

/// Gives the order while a built-in's stream and another of the same plugin are under way.
#[track_caller]
fn contained(order: &str) -> String {
    let (mut builtin, mut sibling, mut victim) = (open("hermes"), open("rogue"), open("rogue"));
    let mut message = push(
        &mut builtin,
        r#"<tool_call>{"name": "find", "arguments": {"q": "te"#,
    );
    assert_eq!(push(&mut victim, "?held").content, "");
    let failure = thread::scope(|scope| {
        let failing = scope.spawn(|| failure(victim.push_text(order)));
        message.extend(builtin.push_text(r#"a"}}</tool_call>"#).unwrap());
        failing.join().unwrap()
    });
    message.extend(builtin.finish(FinishReason::Stop).unwrap());
    assert_eq!(message.tool_calls[0].arguments, r#"{"q": "tea"}"#);
    assert_eq!(push(&mut sibling, "fine").content, "1:fine;");

    assert!(
        failure
            .to_string()
            .starts_with("the parser `rogue` (rogue 1, rogue.wasm) failed"),
        "{failure}"
    );
    assert_eq!(failure.undelivered, format!("?held{order}"));
    assert!(matches!(
        victim.finish(FinishReason::Stop),
        Err(Error::Finished)
    ));
    failure.cause
}

#[test]
fn each_misdeed_ends_only_its_own_stream() {
    for (order, cause) in [
        ("!loop", "time limit of a call"),
        ("!chatter", "time limit of a call"),
        ("!sleep", "parsers may not use"),
        ("!exit", "parsers may not use"),
        ("!memory", "memory limit"),
        ("!stack", "stack exhausted"),
        ("!flood", "output limit"),
        ("!error", "bad\\u{7}news"),
        ("!out-of-order", "out of order"),
        ("!invalid-json", "not a JSON object"),
    ] {
        let actual = contained(order);
        assert!(actual.contains(cause), "{order}: {actual}");
    }
}

#[test]
fn a_panics_text_is_escaped_and_capped() {
    let cause = contained("!panic");
    assert!(cause.contains("\\u{1b}[31mboom\\n!!!"), "{cause}");
    assert!(cause.len() < 1200 && !cause.contains(char::is_control));
}

#[test]
fn output_is_limited_over_the_whole_stream() {
    let mut stream = open("rogue");
    let error = (0..5)
        .find_map(|_| stream.push_text("!drip").err())
        .unwrap();
    assert!(
        error.to_string().contains("output limit of a stream"),
        "{error}"
    );
}

#[test]
fn time_is_limited_over_the_whole_stream() {
    let limits = Limits {
        stream_time: Duration::from_millis(50),
        ..Limits::default()
    };
    let watched = Watched::new(
        &[("rogue.wasm", &rogue("rogue", "1"))],
        Config { limits, ..config() },
    );
    let mut stream = watched
        .parsers
        .find("rogue")
        .unwrap()
        .open(&Options::default())
        .unwrap();
    let error = (0..10_000)
        .find_map(|_| stream.push_text("!dawdle").err())
        .unwrap();
    assert!(
        error.to_string().contains("time limit of a stream"),
        "{error}"
    );
}

#[test]
fn a_false_promise_is_not_honoured() {
    let mut stream = open("rogue");
    assert_eq!(
        push(&mut stream, "!false-promise").tool_calls[0].arguments,
        "{\"a\": "
    );
    // Had the host passed this itself, it would have gone into the arguments outside any string.
    assert!(
        failure(stream.push_text("text"))
            .cause
            .contains("out of order")
    );
}

#[test]
fn no_call_is_completed_by_a_push_that_fails() {
    let mut stream = open("rogue");
    let message = push(&mut stream, "!unended-call");
    assert!(
        failure(stream.push_text("!end-call"))
            .cause
            .contains("out of order")
    );
    assert!(stream.finish(FinishReason::Stop).is_err());
    assert!(!message.tool_calls[0].complete);
}

#[test]
fn a_call_must_be_ended_and_allowed() {
    let rogue = PLUGINS.find("rogue").unwrap();
    assert!(
        failure(rogue.parse("!unended-call", &Options::default()))
            .cause
            .contains("without ending")
    );
    let no_tools = Options {
        tools: Some(Arc::new([])),
        ..Options::default()
    };
    assert!(
        failure(rogue.parse("!whole-call", &no_tools))
            .cause
            .contains("list of tools is empty")
    );
}

#[test]
fn a_marker_index_must_be_in_range() {
    let vocabulary = Vocabulary::from_tokens([Token {
        id: 0,
        bytes: "<a>",
        added: true,
    }]);
    let options = Options {
        vocabulary: Some(Arc::new(vocabulary)),
        ..Options::default()
    };
    assert!(
        failure(PLUGINS.find("rogue").unwrap().open(&options))
            .cause
            .contains("added token 1 of 1")
    );
}

fn ask(order: &str) -> Result<Message, Error> {
    PLUGINS.find("rogue")?.parse(order, &Options::default())
}

#[test]
fn a_guest_has_no_files_environment_or_stdin() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "secret").unwrap();
    assert_eq!(
        ask(&format!("!file {}", file.path().display()))
            .unwrap()
            .content,
        "None"
    );
    assert_eq!(ask("!environment").unwrap().content, "(0, 0)");
    assert_eq!(ask("!stdin").unwrap().content, "Some(0)");
}

#[test]
fn a_guest_has_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let cause = contained(&format!("!socket {}", listener.local_addr().unwrap()));
    assert!(cause.contains("wasi:sockets/"), "{cause}");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_plugin_never_sees_a_second_stream() {
    for _ in 0..3 {
        assert_eq!(ask("!streams-opened").unwrap().content, "1");
    }
}

#[test]
fn a_plugin_may_answer_in_packed_form_and_is_held_to_the_same_limits() {
    let ask = |input| PLUGINS.find("packed")?.parse(input, &Options::default());
    assert_eq!(ask("1 2 0 0 0 104 105").unwrap().content, "hi");
    for _ in 0..3 {
        assert_eq!(ask("!earlier-exchanges").unwrap().content, "0");
    }
    for (input, cause) in [
        ("!loop", "time limit of a call"),
        ("!flood", "output limit of a call"),
        ("1 255 255 255 255", "cut short"),
        ("no number", "panicked"),
    ] {
        let failure = failure(ask(input));
        assert!(failure.cause.contains(cause), "{failure}");
        assert_eq!(failure.undelivered, input);
    }
}

/// Adds a core module to a component, to be instantiated at start-up.
fn with_module(mut component: Vec<u8>, module: &str) -> Vec<u8> {
    const NESTED_COMPONENT: u8 = 4;
    let inner = format!("(component (core module $m {module}) (core instance (instantiate $m)))");
    let outer = wat::parse_str(format!(
        "(component (component) {inner} (instance (instantiate 1)))"
    ))
    .unwrap();
    // wit-component has already defined component 0, so only the sections after ours are added.
    let empty = [NESTED_COMPONENT, 8, 0, b'a', b's', b'm', 0x0d, 0, 1, 0];
    component.extend(outer[8..].strip_prefix(&empty).unwrap());
    component
}

#[test]
fn limits_hold_while_a_plugin_loads() {
    let at_start = |body: &str| {
        with_module(
            rogue("rogue", "1"),
            &format!(
                "(table 1 funcref) (func $start (loop $again {body} br $again)) (start $start)"
            ),
        )
    };
    let plugins = [
        (
            "a.wasm",
            at_start(""),
            "at start-up: it exceeded the time limit",
        ),
        (
            "b.wasm",
            at_start("(drop (table.grow (ref.null func) (i32.const 1000)))"),
            "table limit",
        ),
        (
            "c.wasm",
            with_module(rogue("rogue", "1"), "(memory 60000)"),
            "memory limit",
        ),
        (
            "d.wasm",
            rogue("rogue", "loops-in-describe"),
            "in its description: it exceeded the time limit",
        ),
        (
            "e.wasm",
            rogue("\u{1b}[2J", "1"),
            "its description is invalid",
        ),
    ];
    let files: Vec<_> = plugins
        .iter()
        .map(|(file, wasm, _)| (*file, &wasm[..]))
        .collect();
    let errors = Watched::new(&files, config()).parsers.listing().errors;
    assert_eq!(errors.len(), plugins.len());
    for (error, (_, _, cause)) in errors.iter().zip(plugins) {
        assert!(error.error.contains(cause), "{error}");
    }
}

#[test]
fn a_loop_in_open_is_ended() {
    let watched = Watched::new(
        &[("rogue.wasm", &rogue("rogue", "loops-in-open"))],
        config(),
    );
    assert!(
        failure(
            watched
                .parsers
                .find("rogue")
                .unwrap()
                .open(&Options::default())
        )
        .cause
        .contains("time limit")
    );
}

#[test]
fn a_plugins_streams_share_a_memory_budget() {
    let files = ["greedy", "modest"].map(|name| (format!("{name}.wasm"), rogue(name, "1")));
    let files = files.each_ref().map(|(file, wasm)| (&**file, &**wasm));
    let parsers = Watched::new(&files, config()).parsers;
    let hoard = |name| -> Result<Stream, Error> {
        let mut stream = parsers.find(name)?.open(&Options::default())?;
        stream.push_text("!hoard")?.for_each(drop);
        Ok(stream)
    };
    let mut streams: Vec<_> = (0..10).map(|_| hoard("greedy").unwrap()).collect();
    let refusal = failure(hoard("greedy")).to_string();
    assert!(refusal.contains("memory limit of a plugin"), "{refusal}");
    assert!(hoard("modest").is_ok());
    assert_eq!(push(&mut streams[0], "hi").content, "1:hi;");
    streams.pop();
    assert!(hoard("greedy").is_ok());
}
