//! Writes a grammar as GBNF, for upstream servers.
//!
//! GBNF has no JSON Schemas and no negation, so both are first expanded into plain rules. Patterns,
//! formats and the bounds of fractions are left to the validation that follows.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use serde_json::Value;
use toolsift_template::dumps;

use super::grammar::{Grammar, JsonLayout, Rule, RuleId, quantifier};
use super::integers;
use crate::branches::{self, Branch};

/// llama.cpp expands a counted repetition, and refuses a large one.
const MAX_COUNT: u64 = 200;

pub(super) fn write(grammar: &Grammar, root: RuleId) -> String {
    let mut expander = Expander {
        grammar: grammar.clone(),
        values: HashMap::new(),
    };
    let mut text = format!("root ::= r{root}\n");
    // Expanding a rule adds more of them, which this loop reaches in turn.
    let mut id = 0;
    while let Some(rule) = expander.grammar.rules.get(id).cloned() {
        let names = |ids: &[RuleId], separator| {
            ids.iter()
                .map(|id| format!("r{id}"))
                .collect::<Vec<_>>()
                .join(separator)
        };
        let body = match rule {
            Rule::Text(text) => literal(&text),
            Rule::Class(class) => class,
            Rule::Sequence(items) if items.is_empty() => literal(""),
            Rule::Sequence(items) => names(&items, " "),
            Rule::Choice(options) => names(&options, " | "),
            Rule::Repeat { item, min, max } => {
                format!(
                    "r{item}{}",
                    quantifier(min.min(MAX_COUNT), max.filter(|&max| max <= MAX_COUNT))
                )
            }
            Rule::Json {
                schema,
                document,
                layout,
            } => {
                format!(
                    "r{}",
                    expander.json(&schema, &grammar.documents[document], document, layout)
                )
            }
            Rule::RawString { close: marker, .. } | Rule::ProseThrough(marker) => {
                format!("r{}", expander.scan(&marker, true))
            }
            Rule::ProseWithout(marker) => format!("r{}", expander.scan(&marker, false)),
        };
        writeln!(text, "r{id} ::= {body}").expect("writing to a string cannot fail");
        id += 1;
    }
    text
}

fn literal(text: &str) -> String {
    format!(
        "\"{}\"",
        text.chars().map(|c| escape(c, "\"\\")).collect::<String>()
    )
}

fn escape(character: char, reserved: &str) -> String {
    match character.is_ascii_control() || reserved.contains(character) {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.into(),
    }
}

struct Expander {
    grammar: Grammar,
    /// The rules made so far by what they match, which ends the recursion of recursive schemas.
    values: HashMap<String, RuleId>,
}

impl Expander {
    /// Text that runs `through` the first `marker`, or else never holds it. Rule `n` stands for
    /// "the last `n` characters were the start of the marker".
    fn scan(&mut self, marker: &str, through: bool) -> RuleId {
        let key = format!("{through} {marker}");
        if let Some(&rule) = self.values.get(&key) {
            return rule;
        }
        let grammar = &mut self.grammar;
        let marker: Vec<char> = marker.chars().collect();
        let states: Vec<RuleId> = (0..=marker.len()).map(|_| grammar.text("")).collect();
        for matched in 0..marker.len() {
            let mut options = if through {
                Vec::new()
            } else {
                vec![states[marker.len()]]
            };
            let mut others = String::new();
            for &next in BTreeSet::from_iter(&marker) {
                let read = [&marker[..matched], &[next]].concat();
                let Some(state) = (1..=read.len())
                    .rev()
                    .find(|&length| read.ends_with(&marker[..length]))
                else {
                    continue;
                };
                others.push_str(&escape(next, "\\[]^-"));
                if through || state < marker.len() {
                    let character = grammar.text(&next.to_string());
                    options.push(grammar.sequence([character, states[state]]));
                }
            }
            let other = grammar.add(Rule::Class(format!("[^{others}]")));
            options.push(grammar.sequence([other, states[0]]));
            grammar.rules[states[matched]] = Rule::Choice(options);
        }
        self.values.insert(key, states[0]);
        states[0]
    }

    fn json(
        &mut self,
        schema: &Value,
        root: &Value,
        document: usize,
        layout: JsonLayout,
    ) -> RuleId {
        let text = schema.to_string();
        let scope = text.contains("\"$ref\"").then_some(document);
        let key = format!("{layout:?} {scope:?} {text}");
        if let Some(&rule) = self.values.get(&key) {
            return rule;
        }
        let branches = branches::branches(schema, root);
        let options: Vec<_> = branches
            .iter()
            .map(|branch| self.branch(branch, document, layout))
            .collect();
        let rule = if options.is_empty() {
            self.grammar.text("null")
        } else {
            self.grammar.choice(options)
        };
        self.values.insert(key, rule);
        rule
    }

    fn branch(&mut self, branch: &Branch, document: usize, layout: JsonLayout) -> RuleId {
        let grammar = &mut self.grammar;
        if let Some(constants) = branch.constants() {
            let texts: Vec<_> = constants
                .iter()
                .map(|constant| grammar.text(&dumps(constant)))
                .collect();
            return grammar.choice(texts);
        }
        let schema = &branch.schema;
        let count = |least: &str, most: &str| {
            (
                schema[least].as_u64().unwrap_or_default(),
                schema[most].as_u64(),
            )
        };
        let value = |grammar: &mut Grammar, schema: &Value| {
            grammar.add(Rule::Json {
                schema: schema.clone(),
                document,
                layout,
            })
        };
        let space = match layout {
            JsonLayout::Line => grammar.run_of("[ ]", 0, Some(1)),
            JsonLayout::Free => grammar.run_of(r"[ \n\t]", 0, Some(20)),
        };
        let (open, close, inner) = match branch.type_name() {
            "null" => return grammar.text("null"),
            "boolean" => return grammar.add(Rule::Class(r#""true" | "false""#.into())),
            "integer" => {
                let bounded = integers::within_bounds(schema);
                return grammar.add(Rule::Class(bounded.unwrap_or(INTEGER.into())));
            }
            "number" => return grammar.add(Rule::Class(format!("{INTEGER} {FRACTION}"))),
            "array" => {
                let (item, comma) = (
                    value(grammar, &schema["items"]),
                    grammar.between(",", space, ""),
                );
                let (min, max) = count("minItems", "maxItems");
                ("[", "]", grammar.list(item, comma, min, max))
            }
            "object" => {
                let (comma, colon) = (
                    grammar.between(",", space, ""),
                    grammar.between(":", space, ""),
                );
                let mut members = Vec::new();
                for property in branch.properties() {
                    let (key, value) = (
                        grammar.text(&dumps(&property.key.into())),
                        value(grammar, property.schema),
                    );
                    members.push((grammar.sequence([key, colon, value]), property.required));
                }
                let others = &schema["additionalProperties"];
                if members.is_empty() && *others != false {
                    let (key, value) = (string(grammar, 0, None), value(grammar, others));
                    let member = grammar.sequence([key, colon, value]);
                    ("{", "}", grammar.list(member, comma, 0, None))
                } else {
                    ("{", "}", grammar.members(&members, comma))
                }
            }
            _ => {
                let (min, max) = count("minLength", "maxLength");
                return string(grammar, min, max);
            }
        };
        let padded = grammar.sequence([space, inner, space]);
        grammar.between(open, padded, close)
    }
}

const INTEGER: &str = r#""-"? ("0" | [1-9] [0-9]{0,18})"#;
const FRACTION: &str = r#"("." [0-9]{1,18})? ([eE] [-+]? [0-9]{1,2})?"#;
const STRING_CHARACTER: &str = r#"[^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})"#;

fn string(grammar: &mut Grammar, min: u64, max: Option<u64>) -> RuleId {
    let characters = grammar.run_of(STRING_CHARACTER, min, max);
    grammar.between("\"", characters, "\"")
}
