//! What grammars hold, keyword by keyword.

use serde_json::{Value, json};
use toolsift_schema::Fit;
use toolsift_template::dumps;

use crate::engines::*;
use crate::support::{request, tool};

/// The validator and each engine must agree on every value.
#[track_caller]
fn holds(schema: Value, valid: Value, invalid: Value) {
    let (bench, schemas) = (Bench::hermes(), read(&schema));
    let [valid, invalid] = [(valid, true), (invalid, false)].map(|(values, expected)| {
        let text = |value| {
            assert_eq!(is_valid(&schemas, value), expected, "{value}");
            dumps(value)
        };
        values
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect::<Vec<_>>()
    });
    bench.load(&bench.answers(&schema)).check(&valid, &invalid);
}

#[track_caller]
fn holds_in_calls(parameters: Value, valid: Value, invalid: Value) {
    for parser in [
        "hermes",
        "qwen3_coder",
        "glm47",
        "minimax_m2",
        "deepseek_v32",
        "pythonic",
    ] {
        let bench = Bench::new(parser, &[]);
        let [valid, invalid] = [&valid, &invalid].map(|all| {
            let calls = all.as_array().unwrap().iter().map(|one| bench.call(one));
            calls.collect::<Vec<_>>()
        });
        bench
            .load(&bench.calls(&parameters, Fit::Schema))
            .check(&valid, &invalid);
    }
}

#[test]
fn patterns_keep_their_anchors_and_lookaheads() {
    let pattern = |pattern| json!({"type": "string", "pattern": pattern});
    holds(
        pattern("^README|\\.py$"),
        json!(["README.md", "main.py", ".py"]),
        json!(["a README", "main.pyc"]),
    );
    holds(
        pattern("^[A-Z]{3}-\\d{2}$"),
        json!(["ABC-12"]),
        json!(["abc12", "ABC-123", "ABC-١٢"]),
    );
    holds(
        pattern("^(?!\\.)(?!.*\\.\\.)[a-z.]+$"),
        json!(["a.b"]),
        json!([".a", "a..b", "A"]),
    );
    holds(
        pattern("^(?=.*\\d)(?=.*[A-Z]).{4,}$"),
        json!(["Pa55"]),
        json!(["pa55", "Pass", "P5"]),
    );
    holds(
        pattern("(^|,)b(,|$)"),
        json!(["b", "a,b", "b,c"]),
        json!(["ab", "bc"]),
    );
    holds(
        pattern("^[\"\\\\\\n]+$"),
        json!(["\"\\\n"]),
        json!(["n", ""]),
    );
    holds(pattern("^(a?)*$"), json!(["", "aa"]), json!(["b"]));
    holds(
        json!({"type": "string", "pattern": "^[a-zé]+$", "minLength": 2, "maxLength": 3}),
        json!(["éé", "abc"]),
        json!(["a", "abcd", "A1"]),
    );
}

#[test]
fn a_string_may_escape_what_its_pattern_allows() {
    let bench = Bench::hermes();
    let schema = json!({"type": "string", "pattern": "^[^ü]$"});
    bench.load(&bench.answers(&schema)).check(
        &[r#""\u00E9""#, r#""\ud83d\ude00""#, r#""\/""#],
        &[r#""\u00fc""#, r#""\ud83d""#, "\"\n\""],
    );
}

#[test]
fn formats_are_held() {
    let format = |name| json!({"type": "string", "format": name});
    holds(
        format("date"),
        json!(["2024-02-29", "2027-12-31"]),
        json!(["tomorrow", "2100-02-29", "2027-04-31"]),
    );
    holds(
        format("date-time"),
        json!(["2027-01-06T10:00:00Z"]),
        json!(["2027-01-06T10:00:00", "2027-01-06"]),
    );
    holds(
        format("duration"),
        json!(["PT1H30M"]),
        json!(["PT", "1 hour"]),
    );
    holds(
        format("email"),
        json!(["bob@example.com"]),
        json!(["bob", "a..b@example.com"]),
    );
    holds(
        format("ipv4"),
        json!(["10.0.0.255"]),
        json!(["10.0.0.256", "10.0.0"]),
    );
    holds(
        format("uuid"),
        json!(["2eb8aa08-aa98-11ea-b4aa-73b441d16380"]),
        json!(["2eb8aa08"]),
    );
    holds(
        format("uri"),
        json!(["https://example.com/?q=a%20b"]),
        json!(["example.com", "http://a b"]),
    );
}

#[test]
fn numbers_keep_to_their_bounds_and_steps() {
    holds(
        json!({"type": "number", "minimum": 0, "maximum": 1}),
        json!([0, 0.85, 1, 1.0]),
        json!([85, 1.01, -0.1]),
    );
    holds(
        json!({"type": "number", "exclusiveMinimum": 0}),
        json!([0.001, 1e-9, 1e30]),
        json!([0, 0.0, -1]),
    );
    holds(
        json!({"type": "number", "exclusiveMinimum": -2.5, "exclusiveMaximum": 0}),
        json!([-2.49, -0.01, -1]),
        json!([-2.5, -3, 0, -0.0, 1]),
    );
    holds(
        json!({"type": "integer", "exclusiveMinimum": -3, "maximum": 1203.5}),
        json!([-2, 0, 999, 1203]),
        json!([-3, 1204, 10000, 1.5]),
    );
    holds(
        json!({"type": "integer", "maximum": u64::MAX}),
        json!([u64::MAX, i64::MIN]),
        json!([0.5]),
    );
    holds(
        json!({"type": "integer", "multipleOf": 15, "minimum": -20}),
        json!([-15, 0, 105]),
        json!([-30, 100]),
    );
    holds(
        json!({"type": "number", "multipleOf": 0.25}),
        json!([3, 0.5, -1.75]),
        json!([0.3, 0.125]),
    );
}

#[test]
fn tuples_hold_each_item() {
    let (valid, invalid) = (
        json!([[1.5, "x"]]),
        json!([[null, null], ["x", 1.5], [1.5], [1, "x", 2]]),
    );
    let items = json!([{"type": "number"}, {"type": "string"}]);
    let schema = json!({"type": "array", "prefixItems": items, "items": false, "minItems": 2});
    holds(schema, valid.clone(), invalid.clone());
    holds(
        json!({"type": "array", "items": items, "additionalItems": false, "minItems": 2}),
        valid,
        invalid,
    );
    holds(
        json!({"type": "array", "prefixItems": [{"const": 0}], "items": {"type": "boolean"}, "maxItems": 3}),
        json!([[], [0], [0, true, false]]),
        json!([[true], [0, 0], [0, true, true, true]]),
    );
}

#[test]
fn undeclared_members_fit_their_own_schemas() {
    holds(
        json!({"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": {"type": "integer"}}),
        json!([{}, {"a": "x", "b": 1}, {"ab": 1, "a": ""}]),
        json!([{"b": "x"}, {"a": 1}]),
    );
    holds(
        json!({"type": "object", "patternProperties": {"^x-": {"type": "null"}}, "additionalProperties": false}),
        json!([{"x-a": null}]),
        json!([{"x-a": 1}, {"y": null}]),
    );
    holds(
        json!({"type": "object", "propertyNames": {"enum": ["a", "b"]}}),
        json!([{"b": 1, "a": 2}]),
        json!([{"c": 1}]),
    );
}

#[test]
fn conditions_and_exclusions_are_held() {
    let kind = json!({"properties": {"kind": {"const": "card"}}});
    holds(
        json!({"type": "object", "properties": {"kind": {"enum": ["card", "cash"]}}, "required": ["kind"],
               "if": kind, "then": {"required": ["number"]}}),
        json!([{"kind": "cash"}, {"kind": "card", "number": 1}]),
        json!([{"kind": "card"}]),
    );
    holds(
        json!({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        json!([{"a": 1}, {"b": 1}]),
        json!([{}, {"a": 1, "b": 1}]),
    );
    for keyword in ["dependentRequired", "dependencies"] {
        holds(
            json!({"type": "object", keyword: {"a": ["b"]}}),
            json!([{"b": 1}, {"a": 1, "b": 1}]),
            json!([{"a": 1}]),
        );
    }
    holds(
        json!({"type": "string", "not": {"enum": ["no"]}}),
        json!(["n", "non"]),
        json!(["no"]),
    );
    holds(
        json!({"type": "string", "enum": ["a"], "nullable": true}),
        json!(["a", null]),
        json!(["b"]),
    );
}

#[test]
fn references_lead_to_the_root_anchors_and_ids() {
    let children = json!({"type": "array", "items": {"$ref": "#"}});
    let tree = json!({"type": "object", "properties": {"name": {"type": "string"}, "children": children}, "required": ["name"]});
    holds_in_calls(
        tree,
        json!([{"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}]),
        json!([{"name": "a", "children": [[]]}, {"name": "a", "children": [{"name": 1}]}]),
    );
    let definitions = json!({
        "a b": {"const": 1},
        "anchored": {"$anchor": "two", "const": 2},
        "scoped": {"$id": "scoped.json", "$ref": "#/$defs/own", "$defs": {"own": {"const": 3}}},
        "own": {"const": 4},
    });
    let references = ["#/$defs/a%20b", "#two", "scoped.json"].map(|uri| json!({"$ref": uri}));
    holds(
        json!({"anyOf": references, "$defs": definitions}),
        json!([1, 2, 3]),
        json!([4]),
    );
}

#[test]
fn arguments_may_be_any_alternative() {
    let only = |key: &str, name| json!({"type": "object", "properties": {key: {"type": name}}, "required": [key]});
    holds_in_calls(
        json!({"anyOf": [only("id", "integer"), only("email", "string")]}),
        json!([{"id": 404}, {"email": "bob@example.com"}, {"id": 1, "email": "b@c.d"}]),
        json!([{}, {"id": "bob"}, {"id": 1, "name": "Bob"}]),
    );
}

#[test]
fn arguments_may_be_free_form() {
    holds_in_calls(
        json!({"type": "object", "minProperties": 1, "additionalProperties": {"type": "integer"}}),
        json!([{"FOO": 1}, {"FOO": 1, "bar_2": 2}]),
        json!([{}, {"FOO": "bar"}]),
    );
    holds_in_calls(
        json!({"type": "object", "properties": {}}),
        json!([{}]),
        json!([{"a": 1}]),
    );
}

#[test]
fn unquoted_strings_keep_their_patterns_beside_other_types() {
    let code =
        json!({"type": ["string", "integer", "array"], "pattern": "^[a-z]+$", "maxLength": 3});
    holds_in_calls(
        json!({"properties": {"code": code}}),
        json!([{"code": "abc"}, {"code": 12345}, {"code": [1, 2, 3]}]),
        json!([{"code": "abcd"}, {"code": "AB"}]),
    );
}

#[test]
fn a_long_unquoted_string_ends_at_its_closing_tag_and_a_long_enum_is_held() {
    let units: Vec<String> = (0..500).map(|n| format!("{n} degrees")).collect();
    holds_in_calls(
        json!({"properties": {"text": {"type": "string", "maxLength": 500}, "unit": {"enum": units}}}),
        json!([{"text": "a < b", "unit": "7 degrees"}]),
        json!([{"text": "a < b", "unit": "f"}]),
    );
}

#[test]
fn optional_members_come_anywhere_and_once() {
    let bench = Bench::hermes();
    let schema = json!({"type": "object", "properties": {"a": {}, "b": {}, "c": {}, "d": {}},
                        "required": ["b", "c"], "additionalProperties": false});
    bench.load(&bench.answers(&schema)).check(
        &[
            r#"{"b": 1, "c": 1, "a": 1}"#,
            r#"{"d": 1, "b": 1, "a": 1, "c": 1}"#,
        ],
        &[
            r#"{"c": 1, "b": 1}"#,
            r#"{"a": 1, "b": 1, "c": 1, "a": 1}"#,
            r#"{"b": 1}"#,
        ],
    );
}

#[test]
fn json_cannot_be_padded() {
    let bench = Bench::hermes();
    let padded = format!("{{\n{}}}", " ".repeat(25));
    bench
        .load(&bench.answers(&json!({"type": "object"})))
        .check(
            &["{\n  \"a\": [\n    1\n  ]\n}", "{\n\t\"a\":1\n}"],
            &[
                "{\n\n}",
                "{  }",
                "{} ",
                "{\"a\": 1 , \"b\": 2}",
                "{\"a\":\n1}",
                &padded,
            ],
        );
}

#[test]
fn a_call_that_is_bare_json_may_stand_for_an_answer() {
    let bench = Bench::new("llama3_json", &[]);
    let mut body = answer_body(&json!({"properties": {"number": {}}, "required": ["number"]}));
    body["tools"] = json!([tool("f", json!({}), false)]);
    let constraint = bench.with_requirements(body, |it| it.constraint().unwrap());
    let call = bench.call(&json!({"a": 1}));
    bench
        .load(&constraint)
        .check(&[&call, r#"{"number": 1}"#], &[r#"{"name": "g"}"#]);
}

#[test]
fn the_prompt_has_the_answers_schema_when_there_are_tools() {
    let mut body = answer_body(&json!({"required": ["celsius"]}));
    let instructions =
        |body: &Value| toolsift_schema::answer_instructions(&request(body.clone()), true);
    assert_eq!(instructions(&body), None);
    body["tools"] = json!([tool("f", json!({}), false)]);
    assert!(
        instructions(&body)
            .unwrap()
            .ends_with(r#"{"required": ["celsius"]}"#)
    );
}
