//! What the host makes of a guest's events.

use serde_json::{Map, Value};
use toolsift_stream::guest::{ByteSet, Event, EventKind, Output, Promise, Target};
use toolsift_stream::{CallIdRule, CallStatus, DiagnosticKind, Error, Message, Options, Span};

use crate::scripted::{Scripted, answer, arguments, push_all, start};

const COMPLETE: EventKind = EventKind::CallEnd { complete: true };

fn parse(events: impl IntoIterator<Item = EventKind>) -> Result<Message, Error> {
    Scripted::new([answer(events, None)])
        .catalog()
        .find("scripted")?
        .parse("", &Options::default())
}

#[test]
fn arguments_are_accepted_exactly_when_serde_json_reads_an_object() {
    let sample = r#" {"a": [1, -0.5e+3, 20E1, true, false, null, {}, []], "b\"\u00e9": {"c": "long plain text\n"}} "#;
    let alphabet = br#"{}[]",:\ 019.-+eEutn"#;
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut bytes = sample.as_bytes().to_vec();
        let at = random.usize(..bytes.len());
        let replacement = (0..random.usize(..3)).map(|_| alphabet[random.usize(..alphabet.len())]);
        let replacement: Vec<u8> = replacement.collect();
        bytes.splice(at..(at + random.usize(..3)).min(bytes.len()), replacement);
        let text = String::from_utf8(bytes).unwrap();
        let (first, second) = text.split_at(random.usize(..text.len()));

        let ours = parse([start(None), arguments(first), arguments(second), COMPLETE]);
        // Raw values, because a number beyond a float's range is still JSON.
        let theirs = serde_json::from_str::<&serde_json::value::RawValue>(&text)
            .is_ok_and(|raw| raw.get().starts_with('{'));
        assert_eq!(ours.is_ok(), theirs, "{text}");
        if let Ok(message) = ours {
            assert_eq!(message.tool_calls[0].arguments, text.trim_end());
            accepted += 1;
        }
    }
    assert!(accepted > 2000);
}

#[test]
fn the_final_brace_waits_for_a_complete_end() {
    let guest = Scripted::new([answer([start(None), arguments("{\"a\": {}} ")], None)]);
    let message = push_all(&mut guest.open(&Options::default()), &["^"]);
    assert_eq!(message.tool_calls[0].arguments, "{\"a\": {}");

    let message = parse([
        start(None),
        arguments("{}"),
        EventKind::CallEnd { complete: false },
    ])
    .unwrap();
    assert!(serde_json::from_str::<Map<String, Value>>(&message.tool_calls[0].arguments).is_err());
}

#[test]
fn broken_rules_are_named() {
    let named = |name: String| EventKind::CallStart { name, id: None };
    for (events, cause) in [
        (vec![COMPLETE], "no call is open"),
        (vec![start(None), start(None)], "has not ended"),
        (
            vec![start(None), EventKind::Content("a".into())],
            "has not ended",
        ),
        (vec![start(None), COMPLETE], "not a whole JSON object"),
        (vec![start(None), arguments("[]")], "unexpected \"[]\""),
        (
            vec![
                start(None),
                arguments("{\"a\":"),
                arguments(&"[".repeat(2000)),
            ],
            "nest deeper",
        ),
        (vec![named(String::new())], "name is not 1 to"),
        (vec![named("a".repeat(2000))], "name is not 1 to"),
        (
            vec![EventKind::Content(String::new()); 200_000],
            "output limit",
        ),
    ] {
        let error = parse(events).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_span_must_be_in_the_input() {
    let event = Event {
        kind: EventKind::Content("a".into()),
        span: Some(Span { start: 0, end: 2 }),
    };
    let guest = Scripted::new([Output {
        events: vec![event],
        promise: None,
    }]);
    let mut stream = guest.open(&Options {
        spans: true,
        ..Options::default()
    });
    assert!(
        stream
            .push_text("a")
            .unwrap_err()
            .to_string()
            .contains("span 0..2")
    );
}

fn ids(rule: CallIdRule, written: &[Option<&str>]) -> Vec<String> {
    let events = written
        .iter()
        .flat_map(|&id| [start(id), arguments("{}"), COMPLETE]);
    let guest = Scripted::new([answer(events, None)]).with_ids(rule);
    let message = push_all(
        &mut guest.open(&Options {
            earlier_calls: 4,
            ..Options::default()
        }),
        &["^"],
    );
    message.tool_calls.into_iter().map(|call| call.id).collect()
}

#[test]
fn a_missing_unfit_or_repeated_id_is_replaced() {
    let any = ids(CallIdRule::Any, &[Some("x"), Some("x"), Some("a\nb"), None]);
    assert!(
        any[0] == "x" && any[1..].iter().all(|id| id.starts_with("call_")),
        "{any:?}"
    );

    let nine = ids(
        CallIdRule::Alphanumeric(9),
        &[Some("k3Tz81Qab"), Some("short"), Some("k3Tz81Qa-")],
    );
    assert_eq!(nine[0], "k3Tz81Qab");
    assert!(
        nine.iter()
            .all(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric)),
        "{nine:?}"
    );

    let counted = ids(
        CallIdRule::Pattern("fn.{name}:{index}".into()),
        &[Some("fn.f:5"), None, Some("7")],
    );
    assert_eq!(counted, ["fn.f:5", "fn.f:6", "7"]);
}

#[test]
fn a_failure_hands_back_what_no_delta_accounted_for() {
    let guest = Scripted::new([
        answer([EventKind::Content("Hello".into())], None),
        answer([], None),
        answer([COMPLETE], None),
    ]);
    let mut stream = guest.open(&Options::default());
    push_all(&mut stream, &["<a>Hello <to", "ol"]);
    let Err(Error::Failed(failure)) = stream.push_text("_call>") else {
        panic!("it did not fail")
    };
    assert_eq!(failure.undelivered, " <tool_call>");
}

fn remark(kind: DiagnosticKind) -> EventKind {
    let message = "why".into();
    EventKind::Diagnostic { kind, message }
}

#[test]
fn a_calls_status_follows_from_its_end_and_its_own_diagnostics() {
    use CallStatus::*;
    let event = |letter| match letter {
        '(' => vec![start(None), arguments("{}")],
        ')' => vec![COMPLETE],
        '!' => vec![EventKind::CallEnd { complete: false }],
        'm' => vec![remark(DiagnosticKind::Mended)],
        'u' => vec![remark(DiagnosticKind::Unreadable)],
        't' => vec![remark(DiagnosticKind::UnknownTool)],
        _ => vec![EventKind::Content("text".into())],
    };
    for (script, statuses) in [
        ("(m)()", &[Mended, Complete][..]),
        ("mt()", &[Mended]),
        ("m.()m", &[Complete]),
        ("(mu!(!", &[Unreadable, CutOff]),
        ("u(m!(t)", &[CutOff, Complete]),
    ] {
        let calls = parse(script.chars().flat_map(event)).unwrap().tool_calls;
        let found: Vec<_> = calls.iter().map(|call| call.status).collect();
        assert_eq!(found, statuses, "{script}");
        assert!(
            calls
                .iter()
                .all(|call| call.complete == call.status.is_complete())
        );
    }
}

#[test]
fn a_diagnostic_is_placed_at_its_span_or_else_where_the_input_has_got_to() {
    let promise = Promise::Pass {
        target: Target::Content,
        stop_bytes: ByteSet::of(b"<"),
        withheld_bytes: ByteSet::default(),
        second_bytes: ByteSet::default(),
    };
    let events = [Some(3), None, Some(99)].map(|start| Event {
        kind: remark(DiagnosticKind::Other),
        span: start.map(|start| Span { start, end: start }),
    });
    let placed = Output {
        events: events.into(),
        promise: None,
    };
    let guest = Scripted::new([answer([], Some(promise)), placed]);
    let message = push_all(&mut guest.open(&Options::default()), &["^", "thé", "<a"]);
    let offsets = message.diagnostics.iter().map(|found| found.offset);
    assert_eq!(offsets.collect::<Vec<_>>(), [3, 7, 7]);
}

#[test]
fn a_call_that_a_stop_string_cut_off_is_not_blamed_on_the_token_limit() {
    use toolsift_stream::FinishReason::{Length, StopString};
    let message = parse([start(None), EventKind::CallEnd { complete: false }]).unwrap();
    assert_eq!(message.finish_reason(StopString), "stop");
    assert_eq!(message.finish_reason(Length), "length");
}
