//! Writes a grammar as GBNF, for upstream servers.

use std::collections::HashSet;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::automaton::Automaton;
use super::derivative::Deriver;
use super::{EMPTY, Grammar, NOTHING, Rule, RuleId, quantifier};
use crate::branch::Count;

/// llama.cpp expands a counted repetition, and refuses a large one.
const MAX_COUNT: u64 = 1000;

/// The work that may go into all of a grammar's automata.
const AUTOMATON_STEPS: usize = 1_000_000;

/// Longer text and classes get a rule of their own, so that they are written once.
const MAX_INLINE_BYTES: usize = 24;
const MAX_INLINE_RANGES: usize = 8;

pub(crate) fn write(mut grammar: Grammar, root: RuleId) -> String {
    let mut writer = GbnfWriter {
        deriver: grammar.deriver(AUTOMATON_STEPS),
        named: HashSet::new(),
        unwritten: Vec::new(),
        automaton: Automaton::new(),
    };
    let mut text = format!("root ::= {}\n", writer.symbol(root));
    while let Some(id) = writer.unwritten.pop() {
        text += &format!("r{} ::= {}\n", id.0, writer.body(id));
    }
    text
}

struct GbnfWriter<'a> {
    deriver: Deriver<'a>,
    named: HashSet<RuleId>,
    unwritten: Vec<RuleId>,
    /// The states that have been worked out so far.
    automaton: Automaton,
}

impl GbnfWriter<'_> {
    /// The rule that `id` is, as far as GBNF can tell.
    fn resolve(&mut self, mut id: RuleId) -> RuleId {
        let grammar = &mut *self.deriver.grammar;
        loop {
            id = match *grammar.rule(id) {
                Rule::Lexeme(inner) | Rule::Space(inner) | Rule::Either { gbnf: inner, .. } => {
                    inner
                }
                Rule::Value(index) => grammar.values[index].exact,
                _ => return id,
            };
        }
    }

    /// How another rule refers to `id`.
    fn symbol(&mut self, id: RuleId) -> String {
        let id = self.resolve(id);
        match &*self.deriver.grammar.rule(id) {
            _ if id == EMPTY || id == NOTHING => literal(""),
            Rule::Text(text) if text.len() <= MAX_INLINE_BYTES => literal(text),
            Rule::Class(ranges) if ranges.len() <= MAX_INLINE_RANGES => class(ranges),
            _ => {
                if self.named.insert(id) {
                    self.unwritten.push(id);
                }
                format!("r{}", id.0)
            }
        }
    }

    /// One alternative of a rule.
    fn alternative(&mut self, id: RuleId) -> String {
        let id = self.resolve(id);
        let Rule::Sequence(items) = &*self.deriver.grammar.rule(id) else {
            return self.symbol(id);
        };
        let mut symbols: Vec<String> = items.iter().map(|&item| self.symbol(item)).collect();
        symbols.retain(|symbol| symbol != "\"\"");
        match symbols.is_empty() {
            true => literal(""),
            false => symbols.join(" "),
        }
    }

    fn alternatives(&mut self, id: RuleId) -> Vec<String> {
        let id = self.resolve(id);
        match &*self.deriver.grammar.rule(id) {
            Rule::Choice(options) if id != NOTHING => {
                options.iter().map(|&one| self.alternative(one)).collect()
            }
            _ => vec![self.alternative(id)],
        }
    }

    fn body(&mut self, id: RuleId) -> String {
        let alternatives = match *self.deriver.grammar.rule(id) {
            Rule::Text(ref text) => vec![literal(text)],
            Rule::Class(ref ranges) => vec![class(ranges)],
            // xgrammar settles a token ahead of time only if the token stays within one rule.
            Rule::Repeat(item, Count::ANY) => {
                let again = |option: String| format!("{option} r{}", id.0);
                let options = self.alternatives(item).into_iter().map(again);
                [literal("")].into_iter().chain(options).collect()
            }
            Rule::Repeat(item, count) => vec![self.symbol(item) + &quantifier(count, MAX_COUNT)],
            Rule::Both(first, _) | Rule::Except(first, _) => match self.state(id) {
                Some(moves) => moves,
                None => vec![self.symbol(first)],
            },
            Rule::Members { list, ref written } => {
                let members = self.deriver.grammar.expand_members(list, written);
                self.alternatives(members)
            }
            Rule::Multiple { .. } => vec!["[0-9]*".into()],
            _ => self.alternatives(id),
        };
        alternatives.join(" | ")
    }

    /// The alternatives of a state. There are none if its automaton is too large or matches nothing.
    fn state(&mut self, id: RuleId) -> Option<Vec<String>> {
        if !self.automaton.contains_key(&id) {
            self.automaton.extend(self.deriver.automaton(id)?);
        }
        let end = self.deriver.grammar.matches_empty(id).then(|| literal(""));
        let mut alternatives = Vec::from_iter(end);
        for (target, ranges) in self.automaton.get(&id)?.clone() {
            let character = self.deriver.grammar.class(ranges);
            let step = self.deriver.grammar.sequence([character, target]);
            alternatives.push(self.alternative(step));
        }
        Some(alternatives)
    }
}

fn literal(text: &str) -> String {
    let escaped: String = text.chars().map(|one| escape(one, "\"\\")).collect();
    format!("\"{escaped}\"")
}

/// A class that reaches the last character is written by what it leaves out.
fn class(ranges: &[(char, char)]) -> String {
    let ranges = (ranges.iter()).map(|&(first, last)| ClassUnicodeRange::new(first, last));
    let mut class = ClassUnicode::new(ranges);
    let is_negated = class
        .ranges()
        .last()
        .is_some_and(|last| last.end() == char::MAX);
    if is_negated {
        class.negate();
    }
    let escape = |one: char| match one.is_ascii() {
        true => escape(one, "\"\\[]^-"),
        false => code_point(one),
    };
    let range = |range: &ClassUnicodeRange| match range.len() {
        1 => escape(range.start()),
        _ => format!("{}-{}", escape(range.start()), escape(range.end())),
    };
    let inside: String = class.iter().map(range).collect();
    match is_negated {
        true if inside.is_empty() => r#"([^a] | "a")"#.into(),
        true => format!("[^{inside}]"),
        false => format!("[{inside}]"),
    }
}

fn escape(character: char, reserved: &str) -> String {
    match character.is_control() || reserved.contains(character) {
        true => code_point(character),
        false => character.into(),
    }
}

fn code_point(character: char) -> String {
    match u32::from(character) {
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}
