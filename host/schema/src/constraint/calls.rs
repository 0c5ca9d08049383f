//! The grammar of calls, from a parser's framing and the tools' schemas.

use serde_json::{Value, json};
use toolsift_stream::{ArgumentStyle, Framing, MemberStyle, Tool};

use super::grammar::{Grammar, JsonLayout, Rule, RuleId};
use crate::branches::{self, Branch, Property};

/// Everything from `calls-open` to `calls-close`, less the first `skipped` bytes of the opening.
/// There is none if a tool takes values that the format writes in a syntax of its own.
pub(super) fn calls(
    grammar: &mut Grammar,
    framing: &Framing,
    tools: &[&Tool],
    parallel: bool,
    skipped: usize,
) -> Option<RuleId> {
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for tool in tools {
        let arguments = arguments(grammar, &framing.arguments, tool)?;
        let opening = format!("{}{}", framing.calls_open, framing.call_open);
        for (options, open) in [
            (&mut first, &opening[skipped..]),
            (&mut later, &framing.call_open),
        ] {
            let open = call_open(grammar, open, &tool.name);
            let close = grammar.text(&framing.call_close);
            options.push(grammar.sequence([open, arguments, close]));
        }
    }
    let mut parts = vec![grammar.choice(first)];
    if parallel && framing.parallel {
        let (separator, call) = (grammar.text(&framing.call_separator), grammar.choice(later));
        let next = grammar.sequence([separator, call]);
        parts.push(grammar.repeat(next, 0, None));
    }
    parts.push(grammar.text(&framing.calls_close));
    Some(grammar.sequence(parts))
}

fn call_open(grammar: &mut Grammar, pattern: &str, name: &str) -> RuleId {
    let mut parts = Vec::new();
    for text in pattern.split("{index}") {
        if !parts.is_empty() {
            parts.push(grammar.run_of("[0-9]", 1, Some(6)));
        }
        parts.push(grammar.text(&text.replace("{name}", name)));
    }
    grammar.sequence(parts)
}

fn arguments(grammar: &mut Grammar, style: &ArgumentStyle, tool: &Tool) -> Option<RuleId> {
    let no_arguments = || json!({"type": "object", "properties": {}});
    let parameters = &tool.schema().unwrap_or_else(no_arguments);
    let document = grammar.add_document(parameters);
    let object = branches::arguments_of(parameters);
    match style {
        ArgumentStyle::Json => {
            let mut schema = object.schema;
            // A model that is free to invent arguments will, and no tool wants that.
            if schema["properties"].is_object() && schema.get("additionalProperties").is_none() {
                for property in (Branch {
                    schema: schema.clone(),
                })
                .properties()
                {
                    if property.schema.is_null() {
                        schema["properties"][property.key] = true.into();
                    }
                }
                schema["additionalProperties"] = false.into();
            }
            Some(grammar.add(Rule::Json {
                schema,
                document,
                layout: JsonLayout::Line,
            }))
        }
        ArgumentStyle::Members(style) => {
            let mut members = Vec::new();
            for property in object.properties() {
                members.push((
                    member(grammar, style, &property, parameters, document)?,
                    property.required,
                ));
            }
            let separator = grammar.text(&style.separator);
            Some(grammar.members(&members, separator))
        }
    }
}

fn member(
    grammar: &mut Grammar,
    style: &MemberStyle,
    property: &Property,
    root: &Value,
    document: usize,
) -> Option<RuleId> {
    let mut options = Vec::new();
    for branch in branches::branches(property.schema, root) {
        let type_name = branch.type_name();
        if !style.nested_json && matches!(type_name, "array" | "object") {
            return None;
        }
        let raw = style.raw_string.as_ref().filter(|_| type_name == "string");
        let frame = raw.unwrap_or(&style.value).fill(property.key, type_name);
        let (value, close) = match (raw, branch.constants()) {
            (Some(_), Some(constants)) => {
                let texts: Vec<_> = constants
                    .iter()
                    .filter_map(Value::as_str)
                    .map(|text| grammar.text(text))
                    .collect();
                (grammar.choice(texts), frame.close)
            }
            (Some(_), None) => (
                grammar.add(Rule::RawString {
                    schema: branch.schema,
                    close: frame.close,
                }),
                String::new(),
            ),
            (None, _) => (
                grammar.add(Rule::Json {
                    schema: branch.schema,
                    document,
                    layout: JsonLayout::Line,
                }),
                frame.close,
            ),
        };
        options.push(grammar.between(&frame.open, value, &close));
    }
    (!options.is_empty()).then(|| grammar.choice(options))
}
