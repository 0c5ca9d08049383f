//! The derivative of a rule by a character: what may follow once that character is written.

use std::collections::HashMap;

use super::{EMPTY, Grammar, NOTHING, Rule, RuleId};

/// How deeply rules may nest before a character. An open level of JSON takes about four, and
/// llama.cpp refuses more than 256.
const MAX_DEPTH: usize = 200;

/// Takes derivatives, up to a limit on the work. Past it, each gives `None`.
pub(crate) struct Deriver<'a> {
    pub grammar: &'a mut Grammar,
    known: HashMap<(RuleId, char), RuleId>,
    /// The limit on the grammar's size and the derivatives taken, together.
    limit: usize,
}

impl Grammar {
    pub(crate) fn deriver(&mut self, steps: usize) -> Deriver<'_> {
        Deriver {
            limit: self.size + steps,
            grammar: self,
            known: HashMap::new(),
        }
    }

    /// `id`, with none of the texts in `unwanted` as its first lexeme.
    pub(crate) fn avoiding(&mut self, id: RuleId, unwanted: RuleId) -> RuleId {
        match &*self.rule(id) {
            &Rule::Lexeme(inner) => {
                let rest = self.except(inner, unwanted);
                let rest = self.pruned(rest);
                self.lexeme(rest)
            }
            &Rule::Value(index) => self.avoiding(self.values[index].exact, unwanted),
            &Rule::Either { gbnf, .. } if matches!(*self.rule(gbnf), Rule::Lexeme(_)) => {
                self.avoiding(gbnf, unwanted)
            }
            Rule::Choice(options) => {
                let options: Vec<_> = options
                    .iter()
                    .map(|&one| self.avoiding(one, unwanted))
                    .collect();
                self.choice(options)
            }
            Rule::Sequence(items) => {
                let mut items = items.clone();
                if let Some(first) = items.iter_mut().find(|item| !self.matches_empty(**item)) {
                    *first = self.avoiding(*first, unwanted);
                }
                self.sequence(items)
            }
            _ => id,
        }
    }
}

impl Deriver<'_> {
    pub(super) fn steps_left(&self) -> usize {
        (self.limit).saturating_sub(self.grammar.size + self.known.len())
    }

    /// What may follow `text`.
    pub(crate) fn after(&mut self, id: RuleId, text: &str) -> Option<RuleId> {
        text.chars().try_fold(id, |id, next| self.derive(id, next))
    }

    pub(super) fn derive(&mut self, id: RuleId, next: char) -> Option<RuleId> {
        if let Some(&known) = self.known.get(&(id, next)) {
            return Some(known);
        }
        if self.grammar.depth(id) > MAX_DEPTH || self.steps_left() == 0 {
            return None;
        }
        let derived = self.derive_anew(id, next)?;
        self.known.insert((id, next), derived);
        Some(derived)
    }

    fn derive_anew(&mut self, id: RuleId, next: char) -> Option<RuleId> {
        Some(match *self.grammar.rule(id) {
            Rule::Text(ref text) => match text.strip_prefix(next) {
                Some(rest) => self.grammar.text(rest),
                None => NOTHING,
            },
            Rule::Class(ref ranges) => {
                let range = ranges.get(ranges.partition_point(|&(_, last)| last < next));
                match range {
                    Some(&(first, _)) if first <= next => EMPTY,
                    _ => NOTHING,
                }
            }
            Rule::Sequence(ref items) => self.derive_sequence(items, next)?,
            Rule::Choice(ref options) => {
                let derived = options.iter().map(|&one| self.derive(one, next));
                let derived = derived.collect::<Option<Vec<_>>>()?;
                self.grammar.choice(derived)
            }
            Rule::Repeat(item, count) => match self.derive(item, next)? {
                NOTHING => NOTHING,
                first => {
                    let more = self.grammar.repeat(item, count.less(1));
                    self.grammar.sequence([first, more])
                }
            },
            Rule::Both(first, second) => {
                let first = self.derive(first, next)?;
                let second = self.derive(second, next)?;
                self.grammar.both(first, second)
            }
            Rule::Except(first, second) => {
                let first = self.derive(first, next)?;
                let second = self.derive(second, next)?;
                self.grammar.except(first, second)
            }
            Rule::Multiple { divisor, remainder } => next.to_digit(10).map_or(NOTHING, |digit| {
                let remainder = (remainder * 10 + digit) % divisor;
                self.grammar.add(Rule::Multiple { divisor, remainder })
            }),
            Rule::Lexeme(inner) => {
                let inner = self.derive(inner, next)?;
                self.grammar.lexeme(inner)
            }
            Rule::Space(allowed) if matches!(next, ' ' | '\n' | '\t' | '\r') => {
                let rest = self.derive(allowed, next)?;
                let allowed = self.grammar.choice([allowed, rest]);
                self.grammar.add(Rule::Space(allowed))
            }
            Rule::Value(index) => self.derive(self.grammar.values[index].exact, next)?,
            Rule::Members { list, ref written } => {
                let members = self.grammar.next_members(list, written, false);
                self.derive(members, next)?
            }
            Rule::Either { lark, gbnf } => {
                let lark = self.derive(lark, next)?;
                let gbnf = self.derive(gbnf, next)?;
                self.grammar.either(lark, gbnf)
            }
            Rule::Space(_) | Rule::Lark(_) => NOTHING,
        })
    }

    fn derive_sequence(&mut self, items: &[RuleId], next: char) -> Option<RuleId> {
        let mut options = Vec::new();
        for (index, &item) in items.iter().enumerate() {
            let first = self.derive(item, next)?;
            if first != NOTHING {
                let rest = items[index + 1..].iter().copied();
                options.push(self.grammar.sequence([first].into_iter().chain(rest)));
            }
            if !self.grammar.matches_empty(item) {
                break;
            }
        }
        Some(self.grammar.choice(options))
    }
}
