//! Writes a grammar in llguidance's variant of Lark, with markers as token ids.

use std::fmt::Write;

use serde_json::{Value, json};
use toolsift_template::{ControlTokens, Piece};

use super::grammar::{Grammar, JsonLayout, Rule, RuleId, quantifier};
use crate::branches::whole_string_regex;

const ANY_TEXT: &str = "/(?s:.*)/";

/// How much of the schemas the grammar keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Full,
    /// Only each value's type, for schemas that llguidance cannot compile.
    Types,
}

pub(super) fn write(
    grammar: &Grammar,
    root: RuleId,
    tokens: &ControlTokens,
    detail: Detail,
) -> String {
    let mut text = format!("start: r{root}\n");
    for (id, rule) in grammar.rules.iter().enumerate() {
        let names = |ids: &[RuleId], separator| {
            ids.iter()
                .map(|id| format!("r{id}"))
                .collect::<Vec<_>>()
                .join(separator)
        };
        let body = match rule {
            Rule::Text(text) => literal(&tokens.split(text)),
            Rule::Class(class) => format!("/{class}/"),
            Rule::Sequence(items) => names(items, " "),
            Rule::Choice(options) => names(options, " | "),
            Rule::Repeat { item, min, max } => format!("r{item}{}", quantifier(*min, *max)),
            Rule::Json {
                schema,
                document,
                layout,
            } => json(schema, &grammar.documents[*document], *layout, detail),
            Rule::RawString { schema, close } => {
                let value = if detail == Detail::Full {
                    raw_string(schema)
                } else {
                    ANY_TEXT.into()
                };
                through(id, "", &value, &tokens.split(close))
            }
            Rule::ProseThrough(marker) => {
                let marker = tokens.split(marker);
                through(id, &runs_with_tokens(tokens, &marker), ANY_TEXT, &marker)
            }
            // A marker that is text needs no excluding: the lazy rule beside this one takes over.
            Rule::ProseWithout(marker) => format!(
                "{} {ANY_TEXT}",
                runs_with_tokens(tokens, &tokens.split(marker))
            ),
        };
        writeln!(text, "r{id}: {body}").expect("writing to a string cannot fail");
    }
    text
}

/// The lexer never backs up, so two literals that start alike would shadow each other. One lexeme
/// for each character leaves every such choice to the parser.
fn literal(pieces: &[Piece]) -> String {
    let mut symbols = vec!["\"\"".to_owned()];
    for piece in pieces {
        match piece {
            Piece::Token(id) => symbols.push(format!("<[{id}]>")),
            Piece::Text(text) => symbols.extend(text.chars().map(|c| quoted(&c.to_string()))),
        }
    }
    symbols.join(" ")
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// `before`, one lexeme of `text`, then `marker`. The helper rules take their names from `id`.
fn through(id: RuleId, before: &str, text: &str, marker: &[Piece]) -> String {
    let (start, rest) = match marker {
        [Piece::Text(start), rest @ ..] => (quoted(start), rest),
        _ => (quoted(""), marker),
    };
    // A token ends a lexeme by itself. Text does so only if the lexeme is lazy.
    let lazy = if rest.is_empty() { "[lazy]" } else { "" };
    let clear = match rest.is_empty() && text != ANY_TEXT {
        true => format!(" & ~({ANY_TEXT} {start} {ANY_TEXT})"),
        false => String::new(),
    };
    format!(
        "{before} t{id} {}\nt{id}{lazy}: T{id} {start}\nT{id}: {text}{clear}",
        literal(rest)
    )
}

/// Prose may hold any control token but the first of `marker`.
fn runs_with_tokens(tokens: &ControlTokens, marker: &[Piece]) -> String {
    let excluded = marker.iter().find_map(Piece::token);
    let mut ranges: Vec<(u32, u32)> = Vec::new();
    for id in tokens.inner_ids().filter(|&id| Some(id) != excluded) {
        match ranges.last_mut() {
            Some((_, last)) if *last + 1 == id => *last = id,
            _ => ranges.push((id, id)),
        }
    }
    let ranges: Vec<String> = ranges
        .iter()
        .map(|(first, last)| format!("{first}-{last}"))
        .collect();
    if ranges.is_empty() {
        String::new()
    } else {
        format!("({ANY_TEXT} <[{}]>)*", ranges.join(","))
    }
}

fn raw_string(schema: &Value) -> String {
    let mut terms = vec![ANY_TEXT.to_owned()];
    let (min, max) = (schema["minLength"].as_u64(), schema["maxLength"].as_u64());
    if min.or(max).is_some() {
        terms.push(format!(
            "/(?s:.{})/",
            quantifier(min.unwrap_or_default(), max)
        ));
    }
    if let Some(pattern) = schema["pattern"].as_str() {
        terms.push(format!(
            "/{}/",
            llguidance::regex_to_lark(&whole_string_regex(pattern), "dw")
        ));
    }
    terms.join(" & ")
}

fn json(schema: &Value, document: &Value, layout: JsonLayout, detail: Detail) -> String {
    let mut schema = match (detail, schema.get("type")) {
        (Detail::Full, _) if schema.is_object() => schema.clone(),
        (_, Some(name)) => json!({"type": name}),
        (_, None) => json!({}),
    };
    for definitions in ["$defs", "definitions"] {
        if let (Detail::Full, Some(all)) = (detail, document.get(definitions)) {
            schema[definitions] = all.clone();
        }
    }
    let mut options = match layout {
        JsonLayout::Line => {
            json!({"whitespace_flexible": false, "item_separator": ", ?", "key_separator": ": ?"})
        }
        // Unbounded whitespace is where a model that is kept from prose runs on for ever.
        JsonLayout::Free => json!({"whitespace_pattern": "[ \\n\\t]{1,20}"}),
    };
    // Otherwise a model that starts `\u00e9` is steered into a control character.
    options["json_allow_general_unicode_escapes"] = true.into();
    options["lenient"] = true.into();
    options["coerce_one_of"] = true.into();
    schema["x-guidance"] = options;
    format!("%json {schema}")
}
