//! What is valid, in the dialects that clients send, and what is said of a fault.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};
use toolsift_schema::{Fit, Schemas};

use crate::engines::*;
use crate::support::{request, tool};

#[test]
fn other_dialects_mean_what_their_authors_meant() {
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    let definitions = json!({"List[Pet]": {"$id": "#pet", "type": "object"}});
    for (schema, valid, invalid) in [
        (
            json!({"type": "integer", "nullable": true}),
            json!(null),
            json!("1"),
        ),
        (
            json!({"$ref": "#pet", "nullable": true, "definitions": definitions}),
            json!(null),
            json!(1),
        ),
        (
            json!({"$schema": draft_7, "$ref": "#/definitions/List[Pet]", "definitions": definitions}),
            json!({}),
            json!(1),
        ),
        (
            json!({"minimum": 1, "exclusiveMinimum": true}),
            json!(1.5),
            json!(1),
        ),
        (
            json!({"properties": {"a": {"required": true}}}),
            json!({"a": 1}),
            json!({}),
        ),
        (
            json!({"type": "dict", "properties": {"a": {"type": "FLOAT"}, "b": {"type": "any"}}}),
            json!({"a": 1, "b": 1}),
            json!({"a": ""}),
        ),
        (
            json!({"$schema": draft_7, "items": [{"type": "string"}]}),
            json!(["a", 1]),
            json!([1]),
        ),
        (
            json!({"$schema": "urn:unknown", "description": null, "required": ["a", "a"], "examples": 1}),
            json!({"a": 1}),
            json!({}),
        ),
        (
            json!({"properties": {"nullable": {"const": {"type": "INT"}}}}),
            json!({"nullable": {"type": "INT"}}),
            json!({"nullable": 1}),
        ),
        (
            json!({"pattern": "(?i)^(?P<word>[\\w\\-\\_.]+)$"}),
            json!("A-b_c"),
            json!("a b"),
        ),
    ] {
        let schemas = read(&schema);
        assert!(is_valid(&schemas, &valid), "{schema}");
        assert!(!is_valid(&schemas, &invalid), "{schema}");
    }
}

#[test]
fn a_fault_names_its_place_and_keyword() {
    let item = json!({"properties": {"day": {"format": "date"}}, "required": ["day"], "additionalProperties": false});
    let schemas = read(&json!({"properties": {"0": {"items": item}}}));
    for (text, message, rest) in [
        (
            r#" {"0": [{"day": "tomorrow"}]}"#,
            "$.0[0].day does not satisfy `format`",
            r#""tomorrow"}]}"#,
        ),
        (
            r#"{"0": [{"day": 1}, {}]}"#,
            "$.0[1].day is missing",
            "{}]}",
        ),
        (
            r#"{"0": [{"day": 1, "x": 2}]}"#,
            "$.0[0].x is not allowed",
            r#"{"day": 1, "x": 2}]}"#,
        ),
    ] {
        let fault = schemas.answer().unwrap().validate(text).unwrap_err();
        assert_eq!(
            (fault.message.as_str(), &text[fault.offset..]),
            (message, rest)
        );
    }
}

#[test]
fn the_check_of_types_ignores_other_keywords() {
    let days = json!({"type": "array", "items": {"type": "integer", "maximum": 7}});
    let schemas = read(
        &json!({"properties": {"days": days, "unit": {"enum": ["c"]}}, "required": ["unit"], "additionalProperties": false}),
    );
    let check = |text| {
        schemas
            .answer()
            .unwrap()
            .check_types(text)
            .map_err(|fault| fault.message)
    };
    assert_eq!(
        check(r#"{"days": [9, 2.0], "unit": "kelvin", "x": 1}"#),
        Ok(())
    );
    assert_eq!(check(r#"{"days": null}"#), Ok(()));
    assert_eq!(
        check(r#"{"days": [1, "two"]}"#),
        Err("$.days[1] does not satisfy `type`".into())
    );
}

/// Why a strict tool with this property is refused. A tool that is not strict still has a grammar.
fn refusal(property: Value) -> String {
    let parameters = json!({"properties": {"a": property, "b": {"$ref": "#/$defs/b"}}, "$defs": {"b": {"const": 1}}});
    let bench = Bench::hermes();
    let calls = [json!({"a": "x", "b": 1}), json!({"b": 2})].map(|one| bench.call(&one));
    bench
        .load(&bench.calls(&parameters, Fit::Schema))
        .check(&calls[..1], &calls[1..]);
    let strict = request(json!({"tools": [tool("f", parameters, true)]}));
    Schemas::new(&strict).unwrap_err().to_string()
}

#[test]
fn a_strict_schema_that_cannot_be_enforced_is_refused_with_the_cause() {
    for (property, cause) in [
        (json!({"$ref": "#/nowhere"}), "/nowhere"),
        (json!({"pattern": "("}), "/properties/a"),
        (json!({"type": "text"}), "/properties/a/type"),
    ] {
        let message = refusal(property);
        assert!(
            message.contains("\"f\" cannot be enforced") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn no_reference_is_fetched() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = concat!(
        "file://",
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/requests/chat-schema-date.json"
    );
    for uri in [
        &format!("http://{}/s.json", listener.local_addr().unwrap()),
        file,
    ] {
        assert!(refusal(json!({"$ref": uri})).contains("cannot be enforced"));
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
