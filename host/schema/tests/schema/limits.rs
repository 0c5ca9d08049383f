//! Large schemas keep their constraints, and hostile ones stay cheap.

use serde_json::{Map, Value, json};
use toolsift_schema::{Fit, Schemas};
use toolsift_template::dumps;

use crate::engines::*;
use crate::support::{END, request, tool};

fn named(count: usize, schema: impl Fn(usize) -> Value) -> Map<String, Value> {
    (0..count).map(|n| (format!("p{n}"), schema(n))).collect()
}

#[test]
fn a_union_of_any_length_is_held() {
    let option = |n| json!({"properties": {"kind": {"const": n}, format!("p{n}"): {"type": "null"}}, "required": ["kind", format!("p{n}")]});
    let parameters = json!({"anyOf": (0..500).map(option).collect::<Value>()});
    for bench in [Bench::hermes(), Bench::new("qwen3_coder", &[])] {
        let calls = [
            json!({"kind": 499, "p499": null}),
            json!({"kind": 499, "p498": null}),
        ]
        .map(|one| bench.call(&one));
        bench
            .load(&bench.calls(&parameters, Fit::Schema))
            .check(&calls[..1], &calls[1..]);
    }
}

#[test]
fn thousands_of_optional_properties_are_held() {
    let parameters = json!({"properties": named(3000, |_| json!({"type": "integer"}))});
    for bench in [Bench::hermes(), Bench::new("qwen3_coder", &[])] {
        let calls = [json!({"p2999": 1, "p7": 2}), json!({"p7": true})].map(|one| bench.call(&one));
        let constraint = bench.calls(&parameters, Fit::Schema);
        let loaded = bench.load(&constraint);
        loaded.check(&calls[..1], &calls[1..]);
        assert!(constraint.after(&calls[0]).is_some());
        // llguidance's limits apply to working out a mask.
        let mut masks = loaded.masks.clone();
        for token in bench.tokens(&calls[0]) {
            assert!(allows(&mut masks, token));
            masks.accept(token).unwrap();
        }
        assert!(allows(&mut masks, END));
    }
}

#[test]
fn hostile_schemas_give_small_grammars_that_accept_a_valid_value() {
    let link = |n: usize| json!({"$ref": format!("#/$defs/p{n}")});
    let chain = |count: usize, schema: &dyn Fn(Value) -> Value| {
        let mut definitions = named(count, |n| schema(link(n + 1)));
        definitions.insert(format!("p{count}"), json!({"type": "object"}));
        json!({"$ref": "#/$defs/p0", "$defs": definitions})
    };
    let either = |n| json!({"anyOf": [{"required": [format!("a{n}")]}, {"maxProperties": n}]});
    let wide = |count| json!({"properties": named(count, |_| json!({"type": "string"}))});
    let bench = Bench::hermes();
    for (name, schema) in [
        (
            "a long type list",
            json!({"type": vec!["object"; 20_000], "description": "x".repeat(50_000)}),
        ),
        (
            "a reference to itself",
            json!({"anyOf": [{"$ref": "#"}, {"type": "object"}]}),
        ),
        ("a chain of references", chain(5000, &|next| next)),
        (
            "a chain of members",
            chain(5000, &|next| json!({"properties": {"a": next}})),
        ),
        (
            "doubling unions",
            chain(60, &|next| json!({"anyOf": [next, next]})),
        ),
        (
            "doubling conjunctions",
            chain(60, &|next| json!({"allOf": [next, next]})),
        ),
        (
            "a product of unions",
            json!({"allOf": (0..2000).map(either).collect::<Value>()}),
        ),
        (
            "a wide object in a union",
            json!({"allOf": [wide(2000)], "anyOf": vec![json!({"maxProperties": 9}); 2000]}),
        ),
        (
            "a long tuple",
            json!({"prefixItems": vec![json!({"type": "null"}); 20_000]}),
        ),
        (
            "a long enum",
            json!({"enum": (0..50_000).map(|n| json!(format!("v{n}"))).chain([json!({})]).collect::<Value>()}),
        ),
        (
            "huge counts",
            json!({"minLength": 1e12, "minItems": 1e12, "maxItems": 1e15, "maximum": 1e308}),
        ),
        (
            "an exploding pattern",
            json!({"pattern": "a[ab]{200}$", "maxLength": 900}),
        ),
        ("many lookaheads", json!({"pattern": "(?!a)b".repeat(600)})),
    ] {
        assert!(is_valid(&read(&schema), &json!({})), "{name}");
        let constraint = bench.answers(&schema);
        let (size, most) = (constraint.gbnf().len(), 100_000 + 10 * dumps(&schema).len());
        assert!(size < most, "{name}: {size} bytes");
        assert!(bench.load(&constraint).accepts("{}"), "{name}");
    }
}

#[test]
fn schemas_past_the_limits_are_refused() {
    let refusal = |count, parameters: Value, strict| {
        let tools = (0..count).map(|n| tool(&format!("f{n}"), parameters.clone(), strict));
        let request = request(json!({"tools": tools.collect::<Value>()}));
        Schemas::new(&request).unwrap_err().to_string()
    };
    let long = |bytes| json!({"description": "x".repeat(bytes)});
    assert!(refusal(1, long(1 << 20), false).ends_with("the limit is 1048576"));
    assert!(
        refusal(5, long(1_000_000), false)
            .contains("\"f4\" takes the request past its limit of 4194304 bytes")
    );
    let patterns = json!({"properties": named(1025, |n| json!({"pattern": format!("^{n}$")}))});
    assert!(refusal(1, patterns, true).ends_with("limit of 1024 patterns"));
}
