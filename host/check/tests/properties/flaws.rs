//! Parsers that call everything content, each with one flaw that a check must find and shrink.

use std::hint::black_box;
use std::sync::Arc;

use serde_json::{Value, json};
use toolsift::guest::{
    ByteSet, Component, Event, EventKind, Fault, Input, Instance, Output, Passed, Promise,
    Settings, Target, TypedAdapter, TypedInstance,
};
use toolsift::{Catalog, Description, FinishReason};
use toolsift_check::{Finding, Subject, Verdict, read_cases};

/// Makes the content of one chunk, given the text before it.
type Read = fn(&str, &str) -> Result<String, Fault>;

const VERBATIM: Read = |_, text| Ok(text.into());

#[derive(Clone)]
struct Flawed {
    description: Description,
    read: Read,
    promise: Option<Promise>,
    earlier: String,
}

impl Flawed {
    fn new(read: Read) -> Self {
        let dialect = json!({"name": "flawed", "aliases": [], "models": "", "fallback": false, "call_id": "any", "reasoning": []});
        let description = json!({"name": "flawed", "version": "1", "dialects": [dialect], "reasoning_styles": []});
        Self {
            description: serde_json::from_value(description).unwrap(),
            read,
            promise: None,
            earlier: String::new(),
        }
    }

    fn subject(self, cases: &str) -> Subject {
        let catalog = Catalog::new([Arc::new(self) as Arc<dyn Component>], || 0);
        Subject::all(
            &catalog.find("flawed").unwrap(),
            &read_cases(cases).unwrap(),
        )
        .remove(0)
    }

    fn first_failure(self, cases: &str) -> Option<Finding> {
        self.subject(cases)
            .check_rules(0, 100)
            .into_iter()
            .find(|finding| finding.verdict == Verdict::Failed)
    }
}

impl Component for Flawed {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        Some("flawed.wasm")
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        Ok(Box::new(TypedAdapter::new(self.clone())))
    }
}

impl TypedInstance for Flawed {
    fn select_markers(&mut self, _: &Settings<'_>, _: &[&str]) -> Result<Vec<u32>, Fault> {
        Ok(Vec::new())
    }

    fn open(&mut self, _: &Settings<'_>) -> Result<(), Fault> {
        Ok(())
    }

    fn push(&mut self, _: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        let kind = EventKind::Content((self.read)(&self.earlier, input.text())?);
        self.earlier.push_str(input.text());
        Ok(Output {
            events: vec![Event { kind, span: None }],
            promise: self.promise.clone(),
        })
    }

    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        _: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        Ok(self.push(passed, input)?.events)
    }
}

/// Asserts that the finding names `problem`, and returns its input.
fn input_of(finding: Option<Finding>, problem: &str) -> Value {
    let finding = finding.expect("the flaw is found");
    assert!(finding.detail.contains(problem), "{finding}");
    serde_json::from_str(&finding.input.unwrap()).unwrap()
}

#[test]
fn a_parser_without_flaws_passes() {
    assert!(
        Flawed::new(VERBATIM)
            .first_failure(r#"{"text": "hi", "expect": {"content": "hi"}}"#)
            .is_none()
    );
}

#[test]
fn a_trap_shrinks_to_the_character_that_causes_it() {
    let flawed = Flawed::new(|_, text| match text.contains('茶') {
        true => Err(Fault::Trapped("unreachable".into())),
        false => Ok(text.into()),
    });
    assert_eq!(
        input_of(flawed.first_failure(""), "unreachable"),
        json!({"parser": "flawed", "text": "茶"})
    );
}

#[test]
fn a_marker_that_is_only_seen_within_one_chunk_is_found() {
    let flawed = Flawed::new(|_, text| Ok(text.replace("<b>", "")));
    assert_eq!(
        input_of(flawed.first_failure(""), "how the input is cut")["text"],
        "<b>"
    );
}

#[test]
fn lost_text_is_found() {
    let flawed = Flawed::new(|_, text| Ok(text.replace('&', "")));
    assert_eq!(
        input_of(flawed.first_failure(""), "not the expected one")["text"],
        "&"
    );
}

#[test]
fn invented_text_is_found() {
    let flawed = Flawed::new(|_, text| Ok(text.replace('é', "e")));
    assert_eq!(
        input_of(flawed.first_failure(""), "text that the input lacks")["text"],
        "é"
    );
}

#[test]
fn a_false_promise_is_found() {
    let nothing = ByteSet::default();
    let promise = Some(Promise::Pass {
        target: Target::Reasoning,
        stop_bytes: nothing,
        withheld_bytes: nothing,
        second_bytes: nothing,
    });
    let input = input_of(
        Flawed {
            promise,
            ..Flawed::new(VERBATIM)
        }
        .first_failure(""),
        "a promise is false",
    );
    assert_eq!(input["text"].as_str().unwrap().chars().count(), 2);
}

#[test]
fn a_framing_that_the_parser_does_not_read_shrinks_to_one_bare_call() {
    let mut flawed = Flawed::new(VERBATIM);
    let framing = json!({
        "calls_open": "", "call_open": "<call>{name}", "arguments": "json", "call_close": "</call>",
        "call_separator": "", "calls_close": "", "parallel": true,
    });
    flawed.description.dialects[0].framing = serde_json::from_value(framing).unwrap();
    let input = input_of(flawed.first_failure(""), "not the expected one");
    let text = input["text"].as_str().unwrap();
    assert!(
        text.starts_with("<call>")
            && text.ends_with("{}</call>")
            && text.matches("<call>").count() == 1,
        "{text}"
    );
}

#[test]
fn of_the_failing_cases_the_shortest_is_shown() {
    let cases = r#"{"id": "long", "text": "a longer one", "expect": {}}
                   {"id": "short", "text": "hi", "expect": {"tool_calls": [{"name": "hi"}]}}
                   {"id": "other", "parser": "hermes", "text": "x", "expect": {}}"#;
    assert_eq!(
        input_of(
            Flawed::new(VERBATIM).first_failure(cases),
            r#"2 of 2 fail; in case "short""#
        )["text"],
        "hi"
    );
}

#[test]
fn reading_all_earlier_input_again_is_not_linear() {
    let flawed = Flawed::new(|earlier, text| {
        black_box(earlier.bytes().map(black_box).max());
        Ok(text.into())
    });
    let finding = flawed.subject("").check_time().remove(0);
    assert_eq!(
        (finding.check, finding.verdict),
        ("linear time", Verdict::Failed)
    );
}

#[test]
fn a_bad_case_is_refused_with_its_line() {
    let error = read_cases("\n{\"text\": \"hi\"}").unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2: missing field `expect` at column 14"
    );
}
