//! Large and hostile inputs through the built-in parsers.

use serde_json::{Value, json};
use toolsift::{Delta, Error, FinishReason, Message, Options, Parser, read_tools};

use crate::BUILTIN;

const MEGABYTE: usize = 1_000_000;

fn options() -> Options {
    let tools =
        json!([{"name": "write", "parameters": {"properties": {"text": {"type": "string"}}}}]);
    Options {
        tools: read_tools(&tools.to_string()).unwrap(),
        ..Options::default()
    }
}

fn call(parser: &Parser, text: &str) -> Option<String> {
    let arguments = json!({ "text": text });
    Some(
        parser
            .dialect()
            .framing
            .as_ref()?
            .render(&[("write", arguments.as_object()?)]),
    )
}

#[test]
fn a_megabyte_argument_streams_as_it_arrives_in_every_format() {
    let text = "if a < b { say(\"é\\n\"); }\n".repeat(MEGABYTE / 26) + "end";
    let catalog = BUILTIN.catalog();
    let framed = catalog
        .parsers()
        .filter_map(|parser| Some((parser.clone(), call(parser, &text)?)));
    let through_auto = ["hermes", "glm47", "qwen3_coder", "gemma4", "mistral"].map(|name| {
        (
            catalog.find("auto").unwrap(),
            call(&catalog.find(name).unwrap(), &text).unwrap(),
        )
    });
    for (parser, output) in framed.chain(through_auto) {
        let mut stream = parser.open(&options()).unwrap();
        let mut message = Message::default();
        for (index, chunk) in output.as_bytes().chunks(1000).enumerate() {
            message.extend(stream.push_bytes(chunk).unwrap());
            let released = message
                .tool_calls
                .first()
                .map_or(0, |call| call.arguments.len());
            assert!(
                released + 1000 > index * 1000,
                "{parser:?} holds the argument back"
            );
        }
        message.extend(stream.finish(FinishReason::Stop).unwrap());
        let arguments: Value = serde_json::from_str(&message.tool_calls[0].arguments).unwrap();
        assert!(arguments["text"] == text, "{parser:?} changed the argument");
    }
}

#[test]
fn runs_of_false_starts_come_out_as_content() {
    for name in [
        "auto",
        "hermes",
        "glm47",
        "qwen3_coder",
        "gemma4",
        "mistral",
        "pythonic",
        "llama3_json",
    ] {
        for unit in ["[", "<", "{", "<tool_call", "[TOOL_", "[write"] {
            let text = unit.repeat(MEGABYTE / 4 / unit.len());
            let message = BUILTIN
                .find(name)
                .unwrap()
                .parse(&text, &options())
                .unwrap();
            assert!(message.content == text, "{name} changed a run of {unit}");
        }
    }
}

#[test]
fn a_call_that_nests_too_deep_is_incomplete() {
    let text = format!(
        r#"<tool_call>{{"name": "write", "arguments": {{"text": {}"#,
        "[".repeat(MEGABYTE)
    );
    let message = BUILTIN
        .find("hermes")
        .unwrap()
        .parse(&text, &options())
        .unwrap();
    assert!(!message.tool_calls[0].complete);
}

#[test]
fn holding_too_much_fails_and_hands_all_of_it_back() {
    let mut stream = BUILTIN.find("hermes").unwrap().open(&options()).unwrap();
    let mut input = String::from(r#"<tool_call>{"arguments": {"text": ""#);
    assert_eq!(stream.push_text(&input).unwrap().len(), 0);
    let chunk = "x".repeat(MEGABYTE);
    let failure = (0..64).find_map(|_| {
        input += &chunk;
        stream.push_text(&chunk).err()
    });
    let Some(Error::Failed(failure)) = failure else {
        panic!("{failure:?}")
    };
    assert!(
        failure.cause.contains("held") || failure.cause.contains("hold"),
        "{failure}"
    );
    assert!(failure.undelivered == input);
}

#[test]
fn megabytes_that_were_held_are_released_by_one_call() {
    let text = "x".repeat(10 * MEGABYTE);
    let output =
        format!(r#"<tool_call>{{"arguments": {{"text": "{text}"}}, "name": "write"}}</tool_call>"#);
    let message = BUILTIN
        .find("hermes")
        .unwrap()
        .parse(&output, &options())
        .unwrap();
    assert!(message.tool_calls[0].complete && message.tool_calls[0].arguments.contains(&text));
}

#[test]
fn a_reused_instance_knows_nothing_of_the_last_stream() {
    let hermes = BUILTIN.find("hermes").unwrap();
    let cut_off = hermes
        .open(&options())
        .unwrap()
        .parse("<think>secret <tool_", FinishReason::Length);
    assert_eq!(cut_off.unwrap().reasoning, "secret <tool_");
    let expected = Message {
        content: "call>".into(),
        ..Message::default()
    };
    assert_eq!(hermes.parse("call>", &options()).unwrap(), expected);
}

#[test]
fn spans_point_at_the_input() {
    let text = "<think>Hm.</think>Yes.";
    let mut stream = BUILTIN
        .find("hermes")
        .unwrap()
        .open(&Options {
            spans: true,
            ..options()
        })
        .unwrap();
    let deltas = stream.push_text(text).unwrap().with_spans();
    let sources = deltas.map(|(delta, span)| {
        (
            delta,
            span.map(|span| &text[span.start as usize..span.end as usize]),
        )
    });
    let expected = [
        (Delta::Reasoning("Hm."), Some("Hm.")),
        (Delta::Content("Yes."), Some("Yes.")),
    ];
    assert_eq!(sources.collect::<Vec<_>>(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_moves_between_threads() {
    let mut stream = BUILTIN.find("hermes").unwrap().open(&options()).unwrap();
    assert_eq!(stream.push_text("<thi").unwrap().len(), 0);
    let task = tokio::spawn(async move { crate::support::push(&mut stream, "nk>Hm.") });
    assert_eq!(task.await.unwrap().reasoning, "Hm.");
}
