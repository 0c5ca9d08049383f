//! Grammars for the rest of a call that has been started.

use serde_json::{Value, json};
use toolsift_schema::Fit;

use crate::engines::*;

const OPEN: &str = "<tool_call>\n{\"name\": \"f\", \"arguments\": ";
const CLOSE: &str = "}\n</tool_call>";

fn parameters() -> Value {
    json!({
        "properties": {
            "path": {"type": "string", "pattern": "\\.py$"},
            "text": {"type": "string"},
            "tags": {"type": "array", "items": {"type": "integer"}, "uniqueItems": true},
        },
        "required": ["path", "text"],
    })
}

fn closed<const N: usize>(texts: [&str; N]) -> [String; N] {
    texts.map(|text| format!("{text}{CLOSE}"))
}

#[test]
fn what_is_missing_follows_what_was_written_in_any_order() {
    let bench = Bench::hermes();
    let written = format!("{OPEN}{{\n    \"text\" : \"print(\\");
    let rest = bench.calls(&parameters(), Fit::Schema).after(&written);
    bench.load(&rest.unwrap()).check(
        &closed([r#""hi\")", "path": "a.py"}"#]),
        &closed([
            r#""hi\")"}"#,
            r#"n", "path": "a"}"#,
            r#"n", "text": "", "path": "a.py"}"#,
        ]),
    );
}

#[test]
fn text_that_breaks_the_schema_can_go_on_under_the_syntax() {
    let bench = Bench::hermes();
    let written = format!("{OPEN}{{\"file\": [1, {{\"a\": tr");
    assert!(
        bench
            .calls(&parameters(), Fit::Schema)
            .after(&written)
            .is_none()
    );
    let rest = bench.calls(&parameters(), Fit::Syntax).after(&written);
    bench
        .load(&rest.unwrap())
        .check(&closed(["ue}]}"]), &closed(["ue]}"]));
}

#[test]
fn an_unquoted_string_goes_on_to_its_closing_tag() {
    let written = "<tool_call>\n<function=f>\n<parameter=text>\nline\n";
    let end = "</parameter>\n<parameter=path>\na.py\n</parameter>\n</function>\n</tool_call>";
    for markers in [&[][..], &["</parameter>"]] {
        let bench = Bench::new("qwen3_coder", markers);
        let rest = bench.calls(&parameters(), Fit::Schema).after(written);
        bench.load(&rest.unwrap()).check(
            &[end.to_owned(), format!("a < b\n{end}")],
            &["</parameter>\n</function>\n</tool_call>"],
        );
    }
}

#[test]
fn a_repeated_item_is_written_again_as_something_else() {
    let bench = Bench::hermes();
    let arguments = r#"{"path": "a.py", "text": "", "tags": [1, 2, 1, 3]}"#;
    let fault = read(&parameters())
        .answer()
        .unwrap()
        .validate(arguments)
        .unwrap_err();
    let written = format!("{OPEN}{}", &arguments[..fault.offset]);
    assert!(written.ends_with("[1, 2, "));
    let rest = bench
        .calls(&parameters(), Fit::Schema)
        .after(&written)
        .unwrap();
    bench
        .load(&rest.avoiding(&fault.avoid))
        .check(&closed(["3]}", "12]}"]), &closed(["1]}", "2]}"]));
}

#[test]
fn a_long_value_can_be_followed_and_a_deep_one_is_given_up() {
    let bench = Bench::hermes();
    let long = json!({"properties": {"text": {"type": "string", "maxLength": 500_000}}});
    let written = format!("{OPEN}{{\"text\": \"{}", "print(1)\\n".repeat(20_000));
    let rest = bench.calls(&long, Fit::Schema).after(&written);
    bench
        .load(&rest.unwrap())
        .check(&closed(["x\"}"]), &closed(["x"]));
    let deep = format!("{OPEN}{{\"a\": {}", "[".repeat(100_000));
    assert!(bench.calls(&long, Fit::Syntax).after(&deep).is_none());
}
