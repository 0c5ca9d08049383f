//! A format of `@@call name`, `key: value` lines and `@@done`.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolsift::guest::{
    Component, Event, EventKind, Fault, Input, Instance, Output, Passed, Settings, TypedAdapter,
    TypedInstance,
};
use toolsift::{Catalog, Description, FinishReason};
use toolsift_check::{Finding, Subject, Verdict};

/// Holds all of its input, and reads it at the end.
#[derive(Clone)]
struct Lines {
    description: Description,
    /// With 2, the first value swallows the lines after it.
    most_lines: usize,
    input: String,
}

fn check(most_lines: usize) -> Vec<Finding> {
    let frame = json!({"open": "{key}: ", "close": "\n"});
    let members =
        json!({"value": frame, "raw_string": frame, "separator": "", "nested_json": true});
    let framing = json!({
        "calls_open": "", "call_open": "@@call {name}\n", "arguments": {"members": members},
        "call_close": "@@done", "call_separator": "\n", "calls_close": "", "parallel": true,
    });
    let dialect = json!({"name": "lines", "aliases": [], "models": "", "fallback": false, "call_id": "any", "reasoning": [], "framing": framing});
    let description =
        json!({"name": "lines", "version": "1", "dialects": [dialect], "reasoning_styles": []});
    let lines = Lines {
        description: serde_json::from_value(description).unwrap(),
        most_lines,
        input: String::new(),
    };
    let catalog = Catalog::new([Arc::new(lines) as Arc<dyn Component>], || 0);
    Subject::all(&catalog.find("lines").unwrap(), &[])[0].check_rules(0, 100)
}

impl Lines {
    fn read_call<'a>(&self, text: &'a str) -> Option<(&'a str, Map<String, Value>, &'a str)> {
        let (body, rest) = text.split_once("\n@@done")?;
        let mut lines = body.splitn(self.most_lines, '\n');
        let name = lines.next()?;
        let argument = |line: &str| {
            let (key, text) = line.split_once(": ")?;
            let value = match key {
                "q" | "file_path" => text.trim().into(),
                _ => serde_json::from_str(text).unwrap_or(Value::from(text)),
            };
            Some((key.to_owned(), value))
        };
        Some((name, lines.map(argument).collect::<Option<_>>()?, rest))
    }
}

impl Component for Lines {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        Some("lines.wasm")
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        Ok(Box::new(TypedAdapter::new(self.clone())))
    }
}

impl TypedInstance for Lines {
    fn select_markers(&mut self, _: &Settings<'_>, _: &[&str]) -> Result<Vec<u32>, Fault> {
        Ok(Vec::new())
    }

    fn open(&mut self, _: &Settings<'_>) -> Result<(), Fault> {
        Ok(())
    }

    fn push(&mut self, _: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        self.input.push_str(input.text());
        Ok(Output::default())
    }

    fn finish(
        &mut self,
        _: Option<Passed>,
        input: Input<'_>,
        _: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        self.input.push_str(input.text());
        let mut parts = self.input.split("@@call ");
        let mut kinds = vec![EventKind::Content(parts.next().unwrap().into())];
        for (name, arguments, rest) in parts.filter_map(|part| self.read_call(part)) {
            kinds.extend([
                EventKind::CallStart {
                    name: name.into(),
                    id: None,
                },
                EventKind::Arguments(Value::from(arguments).to_string()),
                EventKind::CallEnd { complete: true },
                EventKind::Content(rest.into()),
            ]);
        }
        Ok(kinds
            .into_iter()
            .map(|kind| Event { kind, span: None })
            .collect())
    }
}

fn verdict(findings: &[Finding], check: &str) -> Verdict {
    let finding = findings.iter().find(|finding| finding.check == check);
    finding.unwrap().verdict
}

#[test]
fn a_right_reader_of_lines_passes_and_what_does_not_apply_is_skipped() {
    let findings = check(usize::MAX);
    for (check, expected) in [
        ("round trip", Verdict::Passed),
        ("cut-off calls", Verdict::Passed),
        ("marker tokens", Verdict::Skipped),
        ("spelt markers", Verdict::Skipped),
    ] {
        assert_eq!(verdict(&findings, check), expected, "{findings:#?}");
    }
}

#[test]
fn a_value_that_swallows_the_next_lines_is_found() {
    assert_eq!(verdict(&check(2), "round trip"), Verdict::Failed);
}
