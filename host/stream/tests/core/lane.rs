//! What the host does with promises.

use std::sync::Arc;

use toolsift_stream::guest::{ByteSet, Promise, Target};
use toolsift_stream::{Delta, FinishReason, Options, Token, Vocabulary};

use crate::scripted::{Scripted, answer, arguments, push_all, start};

fn pass(target: Target) -> Option<Promise> {
    Some(Promise::Pass {
        target,
        stop_bytes: ByteSet::of(b"<"),
        withheld_bytes: ByteSet::of(b" \n\xA9"),
        second_bytes: ByteSet::default(),
    })
}

fn hold(expected: &str) -> Option<Promise> {
    Some(Promise::Hold {
        expected: expected.into(),
        stop_bytes: ByteSet::of(b"!"),
    })
}

fn in_string(target: Target) -> Scripted {
    Scripted::new([answer([start(None), arguments("{\"a\": \"")], pass(target))])
}

#[test]
fn text_passes_until_a_stop_byte_and_trailing_whitespace_waits() {
    let guest = Scripted::new([answer([], pass(Target::Content))]);
    let message = push_all(
        &mut guest.open(&Options::default()),
        &["^", "é", " ", "b \n", " ", "c<"],
    );
    assert_eq!(message.content, "é b");
    assert_eq!(guest.calls(), ["^", "(4 b) \n c<"]);
}

#[test]
fn a_withheld_stop_byte_stops_only_before_a_second_byte() {
    let promise = Promise::Pass {
        target: Target::Content,
        stop_bytes: ByteSet::of(b"<"),
        withheld_bytes: ByteSet::of(b"<"),
        second_bytes: ByteSet::of(b"/"),
    };
    let guest = Scripted::new([answer([], Some(promise))]);
    let message = push_all(
        &mut guest.open(&Options::default()),
        &["^", "a<b/", "<", "<c<", "/d"],
    );
    assert_eq!(message.content, "a<b/<<c");
    assert_eq!(guest.calls(), ["^", "(7 c)</d"]);
}

#[test]
fn the_lane_can_be_turned_off() {
    let guest = Scripted::new([answer([], pass(Target::Content))]);
    push_all(
        &mut guest.open(&Options {
            no_lane: true,
            ..Options::default()
        }),
        &["^", "a"],
    );
    assert_eq!(guest.calls(), ["^", "a"]);
}

#[test]
fn raw_arguments_are_escaped_as_json_requires_and_no_further() {
    let text: String = (0..=0x7F)
        .map(char::from)
        .filter(|&character| character != '<')
        .chain(['é'])
        .collect();
    let message = push_all(
        &mut in_string(Target::RawArgument).open(&Options::default()),
        &["^", "\n", &text],
    );
    let expected = serde_json::to_string(&format!("\n{text}")).unwrap();
    assert_eq!(
        message.tool_calls[0].arguments.clone() + "\"",
        format!("{{\"a\": {expected}")
    );
}

#[test]
fn json_arguments_pass_in_whole_short_escapes() {
    for (last, sent) in [("\"", "(6 \\)\""), ("\\u", "(6 \\)\\u"), ("\t", "(6 \\)\t")] {
        let guest = in_string(Target::JsonArgument);
        let message = push_all(
            &mut guest.open(&Options::default()),
            &["^", "a\\", "\" \\", "\\", last],
        );
        assert_eq!(message.tool_calls[0].arguments, "{\"a\": \"a\\\" \\\\");
        assert_eq!(guest.calls(), ["^", sent]);
    }
}

#[test]
fn a_promise_that_would_break_the_output_is_ignored() {
    for (so_far, target) in [
        ("{\"a\": ", Target::RawArgument),
        ("{\"a\": \"\\", Target::JsonArgument),
        ("{\"a\": \"", Target::Content),
    ] {
        let guest = Scripted::new([answer([start(None), arguments(so_far)], pass(target))]);
        push_all(&mut guest.open(&Options::default()), &["^", "x"]);
        assert_eq!(guest.calls(), ["^", "x"]);
    }
}

#[test]
fn input_is_held_along_the_expected_text_and_then_until_a_stop_byte() {
    let guest = Scripted::new([
        answer([], hold("a!b")),
        answer([], hold("cd")),
        answer([], hold("")),
    ]);
    let mut stream = guest.open(&Options::default());
    push_all(
        &mut stream,
        &["^", " a", "!\nb", "more", "!", "c", "x", "rest"],
    );
    assert_eq!(stream.finish(FinishReason::Stop).unwrap().len(), 0);
    assert_eq!(guest.calls(), ["^", " a!\nbmore!", "cx", "rest"]);
}

#[test]
fn a_marker_token_ends_a_promise_unless_it_was_expected() {
    let tokens = [
        Token {
            id: 0,
            bytes: "a",
            added: false,
        },
        Token {
            id: 1,
            bytes: "<m>",
            added: true,
        },
    ];
    let options = Options {
        vocabulary: Some(Arc::new(Vocabulary::from_tokens(tokens))),
        ..Options::default()
    };
    let guest = Scripted::new([
        answer([], hold("<m>a")),
        answer([], pass(Target::Reasoning)),
    ]);
    let mut stream = guest.open(&options);
    let released = [0, 1, 0, 1, 0, 1].map(|id| stream.push_token(id).unwrap().len());
    assert_eq!(released, [0, 0, 0, 0, 1, 0]);
    assert_eq!(guest.calls(), ["a", "#0a#0", "(1 a)#0"]);
}

#[test]
fn what_the_host_keeps_is_capped() {
    for promise in [hold(""), pass(Target::Content)] {
        let guest = Scripted::new([answer([], promise)]);
        push_all(&mut guest.open(&Options::default()), &[" "; 17_000]);
        assert_eq!(guest.calls().concat().len(), 17_000);
    }
}

#[test]
fn bytes_that_pass_unchanged_are_copied_only_to_join_a_character() {
    let guest = Scripted::new([answer([], pass(Target::Content))]);
    let mut stream = guest.open(&Options::default());
    push_all(&mut stream, &["^"]);
    let text = "thé";
    let is_lent = |delta: Option<Delta<&str>>| matches!(delta, Some(Delta::Content(lent)) if std::ptr::eq(lent, text));
    assert!(is_lent(stream.push_bytes(text.as_bytes()).unwrap().next()));

    let (start, end) = text.as_bytes().split_at(3);
    let mut stream = Scripted::new([answer([], pass(Target::Content))]).open(&Options::default());
    let mut message = push_all(&mut stream, &["^"]);
    message.extend(stream.push_bytes(start).unwrap());
    message.extend(stream.push_bytes(end).unwrap());
    assert_eq!(message.content, text);
}
