//! Turns a `pattern`, which may match anywhere in a string, into a rule for the whole string.
//!
//! Anchors and lookaheads are kept. Other assertions are dropped and a backreference is any text,
//! so the rule may match more than the pattern does.

use std::collections::HashMap;

use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassUnicode, HirKind};

use super::characters::{Spelling, all_but, class_of};
use crate::branch::Count;
use crate::grammar::{EMPTY, Grammar, NOTHING, RuleId};

/// A longer pattern is left to validation.
const MAX_PATTERN_BYTES: usize = 4096;

/// The strings that hold a match of a pattern.
#[derive(Clone, Copy)]
pub(super) struct Matches {
    pub rule: RuleId,
    /// False if the rule matches other strings too.
    pub is_exact: bool,
}

/// There is no rule for a pattern that is invalid or too long.
pub(super) fn matches(grammar: &mut Grammar, pattern: &str, spelling: Spelling) -> Option<Matches> {
    (pattern.len() <= MAX_PATTERN_BYTES).then_some(())?;
    // The validator reads patterns in the same two steps.
    let tree = Expr::parse_tree(&jsonschema_regex::to_rust_regex(pattern).ok()?).ok()?;
    let any_character = spelling.any_character(grammar);
    let any_text = grammar.repeat(any_character, Count::ANY);
    let mut translator = Translator {
        grammar,
        spelling,
        any_text,
        classes: HashMap::new(),
        is_exact: true,
    };
    let found = translator.before(&tree.expr, Rest::anywhere(any_text));
    let is_exact = translator.is_exact;
    let rule = if found.at_start == found.later {
        grammar.sequence([any_text, found.later])
    } else {
        let later = grammar.sequence([any_character, any_text, found.later]);
        grammar.choice([found.at_start, later])
    };
    Some(Matches { rule, is_exact })
}

/// The text from some point to the string's end. `^` makes it depend on where that point is.
#[derive(Clone, Copy)]
struct Rest {
    at_start: RuleId,
    later: RuleId,
}

impl Rest {
    fn anywhere(rule: RuleId) -> Self {
        Self {
            at_start: rule,
            later: rule,
        }
    }

    fn join(self, other: Self, mut join: impl FnMut(RuleId, RuleId) -> RuleId) -> Self {
        Self {
            at_start: join(self.at_start, other.at_start),
            later: join(self.later, other.later),
        }
    }
}

struct Translator<'a> {
    grammar: &'a mut Grammar,
    spelling: Spelling,
    any_text: RuleId,
    /// The rule of each class and literal character, by its source and whether case is ignored.
    classes: HashMap<(String, bool), RuleId>,
    is_exact: bool,
}

fn has_assertion(expr: &Expr) -> bool {
    matches!(expr, Expr::Assertion(_) | Expr::LookAround(..))
        || expr.children_iter().any(has_assertion)
}

impl Translator<'_> {
    /// A match of `expr`, and then `rest`.
    fn before(&mut self, expr: &Expr, rest: Rest) -> Rest {
        match expr {
            _ if !has_assertion(expr) => self.plain_before(std::slice::from_ref(expr), rest),
            Expr::Assertion(Assertion::StartText) => Rest {
                later: NOTHING,
                ..rest
            },
            Expr::Assertion(Assertion::EndText) => {
                rest.join(Rest::anywhere(EMPTY), |a, b| self.grammar.both(a, b))
            }
            Expr::LookAround(inner, LookAround::LookAhead) => {
                let ahead = self.before(inner, Rest::anywhere(self.any_text));
                rest.join(ahead, |a, b| self.grammar.both(a, b))
            }
            Expr::LookAround(inner, LookAround::LookAheadNeg) => {
                // To forbid more than the pattern does would forbid valid strings.
                let was_exact = std::mem::replace(&mut self.is_exact, true);
                let ahead = self.before(inner, Rest::anywhere(self.any_text));
                let forbidden = if self.is_exact {
                    ahead
                } else {
                    Rest::anywhere(NOTHING)
                };
                self.is_exact &= was_exact;
                rest.join(forbidden, |a, b| self.grammar.except(a, b))
            }
            Expr::Group(inner) => self.before(inner, rest),
            Expr::Concat(items) => {
                let runs = items.chunk_by(|a, b| !has_assertion(a) && !has_assertion(b));
                runs.rev().fold(rest, |rest, run| match run {
                    [only] => self.before(only, rest),
                    _ => self.plain_before(run, rest),
                })
            }
            Expr::Alt(options) => (options.iter()).fold(Rest::anywhere(NOTHING), |all, option| {
                let own = self.before(option, rest);
                all.join(own, |a, b| self.grammar.choice([a, b]))
            }),
            Expr::Repeat {
                child,
                lo: 0,
                hi: 1,
                ..
            } => {
                let once = self.before(child, rest);
                rest.join(once, |a, b| self.grammar.choice([a, b]))
            }
            _ => self.plain_before(std::slice::from_ref(expr), rest),
        }
    }

    fn plain_before(&mut self, items: &[Expr], rest: Rest) -> Rest {
        let items: Vec<RuleId> = items.iter().map(|item| self.plain(item)).collect();
        let own = self.grammar.sequence(items);
        let later = self.grammar.sequence([own, rest.later]);
        if rest.at_start == rest.later || !self.grammar.matches_empty(own) {
            return Rest::anywhere(later);
        }
        let some = self.grammar.without_empty(own);
        let moved_on = self.grammar.sequence([some, rest.later]);
        let at_start = self.grammar.choice([rest.at_start, moved_on]);
        Rest { at_start, later }
    }

    /// `expr` without its assertions.
    fn plain(&mut self, expr: &Expr) -> RuleId {
        let mut all = |parts: &[Expr]| parts.iter().map(|one| self.plain(one)).collect::<Vec<_>>();
        match expr {
            Expr::Empty => EMPTY,
            Expr::Concat(items) => {
                let items = all(items);
                self.grammar.sequence(items)
            }
            Expr::Alt(options) => {
                let options = all(options);
                self.grammar.choice(options)
            }
            Expr::Group(inner) => self.plain(inner),
            Expr::Repeat { child, lo, hi, .. } => {
                let item = self.plain(child);
                let (min, max) = (*lo as u64, (*hi != usize::MAX).then_some(*hi as u64));
                self.grammar.repeat(item, Count { min, max })
            }
            Expr::Literal { val, casei } => {
                let source = |one: char| regex_syntax::escape(&one.to_string());
                let characters = val.chars().map(|one| self.class(source(one), *casei));
                let characters: Vec<RuleId> = characters.collect();
                self.grammar.sequence(characters)
            }
            Expr::Delegate { inner, casei } => self.class(inner.clone(), *casei),
            Expr::Any { newline, .. } => {
                self.is_exact &= newline;
                self.spelling.character(self.grammar, &all_but([]))
            }
            Expr::Assertion(_) | Expr::LookAround(..) => self.inexactly(EMPTY),
            _ => self.inexactly(self.any_text),
        }
    }

    fn inexactly(&mut self, rule: RuleId) -> RuleId {
        self.is_exact = false;
        rule
    }

    fn class(&mut self, source: String, ignores_case: bool) -> RuleId {
        let key = (source, ignores_case);
        if let Some(&rule) = self.classes.get(&key) {
            return rule;
        }
        let Some(class) = parse_class(&key.0, ignores_case) else {
            return self.inexactly(self.any_text);
        };
        let rule = self.spelling.character(self.grammar, &class);
        self.classes.insert(key, rule);
        rule
    }
}

/// The characters that `source` matches, if it matches just one at a time.
fn parse_class(source: &str, ignores_case: bool) -> Option<ClassUnicode> {
    let mut parser = ParserBuilder::new().case_insensitive(ignores_case).build();
    match parser.parse(source).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let only: char = str::from_utf8(&literal.0).ok()?.parse().ok()?;
            Some(class_of([(only, only)]))
        }
        _ => None,
    }
}
