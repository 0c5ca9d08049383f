//! What a diagnostic says, and where it points.

use toolsift::DiagnosticKind::{Mended, Other, Unreadable};
use toolsift::{DiagnosticKind, FinishReason, Options, read_tools};

use crate::BUILTIN;

const TOOLS: &str = r#"[{"type": "function", "function": {"name": "find", "parameters": {"type": "object",
    "properties": {"q": {"type": "string"}, "n": {"type": "integer"}}}}}]"#;

/// Parses `marked`, in which `^` stands before the byte that its one diagnostic must point at.
#[track_caller]
fn assert_reports(
    parser: &str,
    marked: &str,
    end: FinishReason,
    kind: DiagnosticKind,
    message: &str,
) {
    let options = Options {
        tools: read_tools(TOOLS).unwrap(),
        ..Options::default()
    };
    let stream = BUILTIN.find(parser).unwrap().open(&options).unwrap();
    let parsed = stream.parse(&marked.replace('^', ""), end).unwrap();
    let reports = parsed.diagnostics.iter();
    let reports: Vec<_> = reports
        .map(|report| (report.kind, report.offset, &*report.message))
        .collect();
    assert_eq!(reports, [(kind, marked.find('^').unwrap() as u64, message)]);
}

#[test]
fn a_mend_says_what_it_changed() {
    for (parser, text, message) in [
        (
            "hermes",
            r#"<tool_call>{"name": "find", "arguments": {"q": "tea"^ "n": 2}}</tool_call>"#,
            "added the missing `,`",
        ),
        (
            "glm47",
            "<tool_call>find<arg_key>q</arg_key>^tea</arg_value></tool_call>",
            "added the missing `<arg_value>`",
        ),
        (
            "mistral",
            r#"[TOOL_CALLS]find[ARGS]^[ARGS]{"q": "tea"}"#,
            "dropped a stray `[ARGS]`",
        ),
        (
            "lfm2",
            "<|tool_call_start|>[find(q^: 'tea')]<|tool_call_end|>",
            "read `:` as `=`",
        ),
    ] {
        assert_reports(parser, text, FinishReason::Stop, Mended, message);
    }
}

#[test]
fn an_unreadable_call_says_what_was_expected_and_found() {
    assert_reports(
        "hermes",
        r#"<tool_call>{"name": "find", "arguments": {"q": "a "^b" c"}}"#,
        FinishReason::Stop,
        Unreadable,
        r#"the call cannot be read: expected `,` or `}`, found `b" c"}}`"#,
    );
}

#[test]
fn a_marker_that_leads_to_no_call_is_reported() {
    assert_reports(
        "hermes",
        r#"<tool_call>{"name" ^"f"}</tool_call>"#,
        FinishReason::Stop,
        Unreadable,
        r#"`<tool_call>` leads to no call: expected `:`, found `"f"}</tool_call>`"#,
    );
    assert_reports(
        "gemma4",
        "Calls start with <|tool_call> ^and a name.",
        FinishReason::Stop,
        Other,
        "`<|tool_call>` leads to no call: expected `call:{name}`, found `and a name.`",
    );
    assert_reports(
        "glm47",
        "find<arg_key>q</arg_key><arg_value>tea^</arg_value></tool_call>",
        FinishReason::Stop,
        Other,
        "expected the start of a call before `</arg_value>`, found none",
    );
}

#[test]
fn a_cut_off_call_names_what_cut_it() {
    for (end, cause) in [
        (FinishReason::Length, "the token limit cut the call off"),
        (FinishReason::StopString, "a stop string cut the call off"),
        (FinishReason::Stop, "the turn ended inside the call"),
    ] {
        let text = r#"<tool_call>{"name": "find", "arguments": {"q": "te^"#;
        let message = format!(r#"{cause}: expected `"`, found the end of the output"#);
        assert_reports("hermes", text, end, Other, &message);
    }
}
