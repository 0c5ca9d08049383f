//! What the case files leave open: spelling, earliness, diagnostics, ids and marker tokens.

use std::sync::Arc;

use toolsift::{DiagnosticKind, FinishReason, Message, Options, Token, Vocabulary, read_tools};

use crate::BUILTIN;
use crate::support::push;

const TOOLS: &str = r#"[{"type": "function", "function": {"name": "find", "parameters": {"type": "object",
    "properties": {"q": {"type": "string"}, "z": {"type": "number"}, "a": {"type": "integer"}}}}}]"#;

fn options() -> Options {
    Options {
        tools: read_tools(TOOLS).unwrap(),
        ..Options::default()
    }
}

fn parse(parser: &str, text: &str) -> Message {
    BUILTIN
        .find(parser)
        .unwrap()
        .parse(text, &options())
        .unwrap()
}

#[test]
fn keys_keep_their_order_numbers_their_digits_and_the_first_of_two_keys_wins() {
    let pair = |key, value| format!("<arg_key>{key}</arg_key><arg_value>{value}</arg_value>");
    let big = "123456789012345678901234567890";
    let pairs = [pair("z", "1.50"), pair("a", big), pair("z", "2")].concat();
    for (parser, text) in [
        (
            "hermes",
            format!(r#"<tool_call>{{"name": "find", "arguments": {{"z":1.50,"a":{big},"z":2}}}}"#),
        ),
        ("glm47", format!("<tool_call>find{pairs}</tool_call>")),
        ("pythonic", format!("[find(z=1.50, a={big}, z=2)]")),
        (
            "gemma4",
            format!("<|tool_call>call:find{{z:1.50,a:{big},z:2}}<tool_call|>"),
        ),
    ] {
        let arguments = &parse(parser, &text).tool_calls[0].arguments;
        assert_eq!(
            *arguments,
            format!(r#"{{"z": 1.50, "a": {big}}}"#),
            "{parser}"
        );
    }
}

#[test]
fn a_name_goes_out_once_the_call_is_certain_and_a_string_as_it_arrives() {
    for (parser, name, opening) in [
        (
            "hermes",
            r#"<tool_call>{"name": "find""#,
            r#", "arguments": {"q": ""#,
        ),
        ("mistral", "[TOOL_CALLS]find[ARGS]", r#"{"q": ""#),
        (
            "glm47",
            "<tool_call>find<arg_key>",
            "q</arg_key><arg_value>",
        ),
        (
            "qwen3_coder",
            "<tool_call>\n<function=find>",
            "\n<parameter=q>\n",
        ),
        ("gemma4", "<|tool_call>call:find{", "q:<|\"|>"),
        (
            "minimax_m2",
            "<minimax:tool_call><invoke name=\"find\">",
            "<parameter name=\"q\">",
        ),
        ("pythonic", "[find(q=", "\""),
    ] {
        let mut stream = BUILTIN.find(parser).unwrap().open(&options()).unwrap();
        let mut message = Message::default();
        let mut type_in = |text: &str| {
            for byte in text.bytes() {
                message.extend(stream.push_bytes(&[byte]).unwrap());
            }
            message.tool_calls.first().cloned().expect(parser)
        };
        assert_eq!(type_in(name).name, "find");
        assert_eq!(
            type_in(&format!("{opening}te")).arguments,
            r#"{"q": "te"#,
            "{parser}"
        );
    }
}

#[test]
fn text_is_held_only_while_it_may_be_a_marker() {
    let mut stream = BUILTIN.find("hermes").unwrap().open(&options()).unwrap();
    assert_eq!(push(&mut stream, "a <tool").content, "a");
    assert_eq!(push(&mut stream, "box").content, " <toolbox");
}

#[test]
fn slips_and_unknown_tools_are_reported_and_clean_calls_are_not() {
    let kinds = |body: &str| {
        let message = parse("hermes", &format!("<tool_call>{body}</tool_call>"));
        Vec::from_iter(message.diagnostics.iter().map(|diagnostic| diagnostic.kind))
    };
    assert_eq!(kinds(r#"{"name": "find", "arguments": {"a": 1}}"#), []);
    assert_eq!(
        kinds(r#"{"name": "find", "arguments": {"a": 1,}}"#),
        [DiagnosticKind::Mended]
    );
    assert_eq!(
        kinds(r#"{"name": "lose", "arguments": {}}"#),
        [DiagnosticKind::UnknownTool]
    );
    assert_eq!(
        kinds(r#"{"name": "find", "arguments": {"a" 1}}"#),
        [DiagnosticKind::Mended]
    );
    assert_eq!(
        kinds(r#"{"name": "find", "arguments": {"a": one}}"#),
        [DiagnosticKind::Unreadable]
    );
}

#[test]
fn call_ids_follow_their_dialects_rule() {
    let id = |parser, text| parse(parser, text).tool_calls.remove(0).id;
    let made = id("mistral", "[TOOL_CALLS]find[ARGS]{}");
    assert!(made.len() == 9 && made.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    assert_eq!(
        id("mistral", "[TOOL_CALLS]find[CALL_ID]k3Tz81Qab[ARGS]{}"),
        "k3Tz81Qab"
    );
    let kimi = "<|tool_call_begin|>functions.find:7<|tool_call_argument_begin|>{}<|tool_call_end|>";
    assert_eq!(id("kimi_k2", kimi), "functions.find:7");
}

/// Parses `text` with a vocabulary of single bytes and one added token, which `§` stands for.
fn parse_ids(parser: &str, added: &str, text: &str) -> Message {
    let token = |id, bytes, added| Token { id, bytes, added };
    let bytes = (0..=255).map(|byte: u8| token(byte.into(), vec![byte], false));
    let vocabulary = Vocabulary::from_tokens(bytes.chain([token(256, added.into(), true)]));
    let options = Options {
        vocabulary: Some(Arc::new(vocabulary)),
        ..options()
    };
    let mut stream = BUILTIN.find(parser).unwrap().open(&options).unwrap();
    let mut message = Message::default();
    for (index, part) in text.split('§').enumerate() {
        let ids = (index > 0).then_some(256).into_iter();
        for id in ids.chain(part.bytes().map(u32::from)) {
            message.extend(stream.push_token(id).unwrap());
        }
    }
    message.extend(stream.finish(FinishReason::Stop).unwrap());
    message
}

#[test]
fn a_marker_or_its_part_counts_only_as_its_token() {
    let json = "§\n{\"name\": \"find\", \"arguments\": {}}\n</tool_call>";
    let function = "§\n<function=find>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>";
    let dsml = "<§function_calls>\n<§invoke name=\"find\">\n</§invoke>\n</§function_calls>";
    for (parser, added, text) in [
        ("hermes", "<tool_call>", json),
        ("auto", "<tool_call>", json),
        ("auto", "<tool_call>", function),
        ("qwen3_coder", "<tool_call>", function),
        ("deepseek_v32", "｜DSML｜", dsml),
        (
            "openai",
            "<|channel|>",
            "§commentary to=functions.find json<|message|>{}",
        ),
    ] {
        let marked = parse_ids(parser, added, text);
        assert!(
            marked.tool_calls[0].complete && marked.content.is_empty(),
            "{parser}"
        );
        let spelt = parse_ids(parser, added, &text.replace('§', added));
        assert_eq!(spelt.tool_calls, [], "{parser}");
        assert!(spelt.content.contains(added), "{parser}: {spelt:?}");
    }
}
