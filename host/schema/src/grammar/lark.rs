//! Writes a grammar in llguidance's variant of Lark, with markers as token ids.

use std::collections::HashSet;

use serde_json::Value;

use super::{EMPTY, Grammar, NOTHING, Rule, RuleId, quantifier};

/// llguidance compiles a rule inside the first that refers to it, on the stack. Rules are written
/// in the same order here, which tells how deep that goes. Past the first limit a JSON value is
/// any value, and past the second there is no grammar.
const MAX_VALUE_DEPTH: usize = 200;
const MAX_DEPTH: usize = 400;

const MAX_COUNT: u64 = 1_000_000;

/// How much of the schemas the grammar keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Full,
    /// A tool's arguments may have any values, for schemas that llguidance cannot compile.
    Outline,
}

/// Whether the parser or the lexer reads a rule.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Level {
    Parser,
    Lexer,
}

pub(crate) fn write(mut grammar: Grammar, root: RuleId, detail: Detail) -> Option<String> {
    let mut writer = LarkWriter {
        grammar: &mut grammar,
        detail,
        named: HashSet::new(),
        text: String::new(),
    };
    let start = writer.symbol(root, Level::Parser, 0)?;
    Some(format!("start: {start}\n{}", writer.text))
}

struct LarkWriter<'a> {
    grammar: &'a mut Grammar,
    detail: Detail,
    named: HashSet<(RuleId, Level)>,
    text: String,
}

impl LarkWriter<'_> {
    /// How another rule refers to `id`. Its definition is written first if need be.
    fn symbol(&mut self, id: RuleId, level: Level, depth: usize) -> Option<String> {
        let same = match *self.grammar.rule(id) {
            _ if id == EMPTY || id == NOTHING => return Some(quoted("")),
            Rule::Text(ref text) if level == Level::Parser && text.chars().count() > 1 => None,
            Rule::Text(ref text) if text.len() < 32 => return Some(quoted(text)),
            Rule::Lexeme(inner) | Rule::Space(inner) => {
                return self.symbol(inner, Level::Lexer, depth);
            }
            Rule::Value(index) => {
                let value = self.grammar.values[index];
                let is_loose = self.detail == Detail::Outline || depth > MAX_VALUE_DEPTH;
                Some(if is_loose && value.loose != id {
                    value.loose
                } else {
                    value.exact
                })
            }
            Rule::Either { lark, gbnf } => {
                let is_opaque = matches!(*self.grammar.rule(lark), Rule::Lark(_));
                Some(if is_opaque && level == Level::Lexer {
                    gbnf
                } else {
                    lark
                })
            }
            _ => None,
        };
        if let Some(same) = same {
            return self.symbol(same, level, depth);
        }
        let name = match level {
            Level::Parser => format!("r{}", id.0),
            Level::Lexer => format!("T{}", id.0),
        };
        if self.named.insert((id, level)) {
            (depth < MAX_DEPTH).then_some(())?;
            let body = self.body(id, level, depth + 1)?;
            self.text.extend([&name, ": ", &body, "\n"]);
        }
        Some(name)
    }

    fn symbols(&mut self, ids: &[RuleId], level: Level, depth: usize) -> Option<Vec<String>> {
        ids.iter()
            .map(|&id| self.symbol(id, level, depth))
            .collect()
    }

    fn body(&mut self, id: RuleId, level: Level, depth: usize) -> Option<String> {
        Some(match *self.grammar.rule(id) {
            Rule::Text(ref text) if level == Level::Lexer => quoted(text),
            // The lexer never backs up, so two literals that start alike would shadow each other.
            // One lexeme for each character leaves every such choice to the parser.
            Rule::Text(ref text) => {
                let characters = text.chars().map(|one| quoted(&one.to_string()));
                characters.collect::<Vec<_>>().join(" ")
            }
            Rule::Class(ref ranges) => {
                let range = |&(first, last): &(char, char)| {
                    format!("\\x{{{:x}}}-\\x{{{:x}}}", u32::from(first), u32::from(last))
                };
                format!("/[{}]/", ranges.iter().map(range).collect::<String>())
            }
            Rule::Sequence(ref items) => self.symbols(items, level, depth)?.join(" "),
            Rule::Choice(ref options) => self.symbols(options, level, depth)?.join(" | "),
            Rule::Repeat(item, count) => {
                self.symbol(item, level, depth)? + &quantifier(count, MAX_COUNT)
            }
            Rule::Both(first, second) => self.symbols(&[first, second], level, depth)?.join(" & "),
            Rule::Except(first, second) => {
                self.symbols(&[first, second], level, depth)?.join(" & ~")
            }
            Rule::Multiple { .. } => "/[0-9]*/".into(),
            Rule::Members { list, ref written } => {
                let members = self.grammar.expand_members(list, written);
                self.symbol(members, level, depth)?
            }
            Rule::Lark(ref source) => source.clone(),
            Rule::Lexeme(_) | Rule::Space(_) | Rule::Value(_) | Rule::Either { .. } => {
                self.symbol(id, level, depth)?
            }
        })
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}
