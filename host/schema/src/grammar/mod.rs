//! A grammar that says nothing yet of the notation that it will be written in.
//!
//! Equal rules share an id, and each constructor simplifies what it can. That keeps the
//! [derivatives](derivative) of a regular rule finite, and lets impossible parts drop out.

mod automaton;
mod derivative;
pub(crate) mod gbnf;
pub(crate) mod lark;
mod members;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use self::members::MemberList;
use crate::branch::Count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RuleId(u32);

/// Matches nothing.
pub(crate) const NOTHING: RuleId = RuleId(0);
/// Matches the empty text.
pub(crate) const EMPTY: RuleId = RuleId(1);
/// Matches any one character.
pub(crate) const ANY_CHARACTER: RuleId = RuleId(2);
/// Matches any text.
pub(crate) const ANY_TEXT: RuleId = RuleId(3);

/// Inclusive ranges of characters, in order.
pub(crate) type Ranges = Vec<(char, char)>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Text(String),
    Class(Ranges),
    Sequence(Vec<RuleId>),
    Choice(Vec<RuleId>),
    /// The item never matches the empty text, which llama.cpp would take for left recursion.
    Repeat(RuleId, Count),
    /// What both regular rules match. A writer that cannot say so keeps the first.
    Both(RuleId, RuleId),
    /// What the first regular rule matches and the second does not. Likewise.
    Except(RuleId, RuleId),
    /// Digits that make a multiple of `divisor`, after digits that left this remainder. It is only
    /// ever the second part of [`Rule::Both`].
    Multiple {
        divisor: u32,
        remainder: u32,
    },
    /// A regular rule that llguidance's lexer reads in one piece.
    Lexeme(RuleId),
    /// Whitespace in JSON. The model may write this much, but text that it has written may have more.
    Space(RuleId),
    /// A JSON value, by its index in [`Grammar::values`]. Only these rules recurse.
    Value(usize),
    /// One or more members of an object in [`Grammar::lists`], after those that are `written`.
    Members {
        list: usize,
        written: Vec<usize>,
    },
    /// The same text, described once for an engine that knows token ids and once for the others.
    Either {
        lark: RuleId,
        gbnf: RuleId,
    },
    /// An expression that only Lark has.
    Lark(String),
}

/// What a [`Rule::Value`] stands for.
#[derive(Clone, Copy, Debug)]
struct ValueRule {
    exact: RuleId,
    /// Any JSON value, for an engine that the exact rule is too much for.
    loose: RuleId,
}

#[derive(Clone, Debug)]
struct Entry {
    rule: Arc<Rule>,
    matches_empty: bool,
    /// How deeply its [leading parts](Grammar::leading_parts) nest.
    depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Grammar {
    rules: Vec<Entry>,
    ids: HashMap<Arc<Rule>, RuleId>,
    values: Vec<ValueRule>,
    lists: Vec<Arc<MemberList>>,
    /// The parts of all rules together.
    size: usize,
}

impl Grammar {
    pub(crate) fn new() -> Self {
        let mut grammar = Self {
            rules: Vec::new(),
            ids: HashMap::new(),
            values: Vec::new(),
            lists: Vec::new(),
            size: 0,
        };
        grammar.add(Rule::Choice(Vec::new()));
        grammar.add(Rule::Sequence(Vec::new()));
        grammar.add(Rule::Class(vec![(char::MIN, char::MAX)]));
        grammar.add(Rule::Repeat(ANY_CHARACTER, Count::ANY));
        grammar
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    fn rule(&self, id: RuleId) -> Arc<Rule> {
        self.rules[id.0 as usize].rule.clone()
    }

    pub(crate) fn matches_empty(&self, id: RuleId) -> bool {
        self.rules[id.0 as usize].matches_empty
    }

    fn depth(&self, id: RuleId) -> usize {
        self.rules[id.0 as usize].depth
    }

    /// The parts of a rule that its first character may fall in, short of any JSON value.
    fn leading_parts(&self, rule: &Rule) -> Vec<RuleId> {
        match *rule {
            Rule::Sequence(ref items) => {
                let first_needed = items.iter().position(|&item| !self.matches_empty(item));
                items[..first_needed.map_or(items.len(), |index| index + 1)].to_vec()
            }
            Rule::Choice(ref options) => options.clone(),
            Rule::Repeat(inner, _) | Rule::Lexeme(inner) => vec![inner],
            Rule::Both(first, second) | Rule::Except(first, second) => vec![first, second],
            Rule::Either { lark, gbnf } => vec![lark, gbnf],
            _ => Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, rule: Rule) -> RuleId {
        if let Some(&id) = self.ids.get(&rule) {
            return id;
        }
        let empty = |id: &RuleId| self.matches_empty(*id);
        let (matches_empty, size) = match &rule {
            Rule::Text(text) | Rule::Lark(text) => (false, text.len() / 4),
            Rule::Class(ranges) => (false, ranges.len()),
            Rule::Sequence(items) => (items.iter().all(empty), items.len()),
            Rule::Choice(options) => (options.iter().any(empty), options.len()),
            Rule::Repeat(_, count) => (count.min == 0, 1),
            Rule::Both(first, second) => (empty(first) && empty(second), 2),
            Rule::Except(first, second) => (empty(first) && !empty(second), 2),
            Rule::Multiple { remainder, .. } => (*remainder == 0, 1),
            Rule::Lexeme(inner) | Rule::Either { gbnf: inner, .. } => (empty(inner), 1),
            Rule::Space(_) => (true, 1),
            Rule::Value(_) => (false, 1),
            Rule::Members { written, .. } => (false, written.len()),
        };
        let id = RuleId(self.rules.len() as u32);
        let depths = self
            .leading_parts(&rule)
            .into_iter()
            .map(|part| self.depth(part));
        let depth = 1 + depths.max().unwrap_or(0);
        let rule = Arc::new(rule);
        self.size += 1 + size;
        self.rules.push(Entry {
            rule: rule.clone(),
            matches_empty,
            depth,
        });
        self.ids.insert(rule, id);
        id
    }

    pub(crate) fn text(&mut self, text: &str) -> RuleId {
        match text {
            "" => EMPTY,
            _ => self.add(Rule::Text(text.into())),
        }
    }

    pub(crate) fn class(&mut self, ranges: impl Into<Ranges>) -> RuleId {
        match ranges.into() {
            ranges if ranges.is_empty() => NOTHING,
            ranges => self.add(Rule::Class(ranges)),
        }
    }

    pub(crate) fn sequence(&mut self, items: impl IntoIterator<Item = RuleId>) -> RuleId {
        let items: Vec<RuleId> = items.into_iter().filter(|&item| item != EMPTY).collect();
        match items[..] {
            [only] => only,
            _ if items.contains(&NOTHING) => NOTHING,
            _ => self.add(Rule::Sequence(items)),
        }
    }

    pub(crate) fn choice(&mut self, options: impl IntoIterator<Item = RuleId>) -> RuleId {
        let mut flat = Vec::new();
        for option in options {
            match &*self.rule(option) {
                Rule::Choice(inner) => flat.extend(inner),
                _ => flat.push(option),
            }
        }
        flat.sort_unstable();
        flat.dedup();
        match flat[..] {
            [only] => only,
            _ if flat.contains(&ANY_TEXT) => ANY_TEXT,
            _ => self.add(Rule::Choice(flat)),
        }
    }

    pub(crate) fn repeat(&mut self, item: RuleId, mut count: Count) -> RuleId {
        if count.is_empty() {
            return NOTHING;
        }
        if self.matches_empty(item) {
            count.min = 0;
        }
        match (self.without_empty(item), count.min, count.max) {
            (_, _, Some(0)) | (NOTHING, 0, _) => EMPTY,
            (NOTHING, ..) => NOTHING,
            (item, 1, Some(1)) => item,
            (item, ..) => self.add(Rule::Repeat(item, count)),
        }
    }

    pub(crate) fn optional(&mut self, item: RuleId) -> RuleId {
        self.choice([EMPTY, item])
    }

    /// What a regular rule matches, but for the empty text.
    pub(crate) fn without_empty(&mut self, id: RuleId) -> RuleId {
        if !self.matches_empty(id) {
            return id;
        }
        match &*self.rule(id) {
            Rule::Choice(options) => {
                let options: Vec<_> = options.iter().map(|&one| self.without_empty(one)).collect();
                self.choice(options)
            }
            Rule::Sequence(items) => {
                let (mut tail, mut options) = (EMPTY, Vec::new());
                for &item in items.iter().rev() {
                    let first = self.without_empty(item);
                    options.push(self.sequence([first, tail]));
                    tail = self.sequence([item, tail]);
                }
                self.choice(options)
            }
            &Rule::Repeat(item, count) => self.repeat(item, Count { min: 1, ..count }),
            _ => self.except(id, EMPTY),
        }
    }

    pub(crate) fn both(&mut self, first: RuleId, second: RuleId) -> RuleId {
        match (first, second) {
            (NOTHING, _) | (_, NOTHING) => NOTHING,
            (ANY_TEXT, other) | (other, ANY_TEXT) => other,
            (EMPTY, other) | (other, EMPTY) if self.matches_empty(other) => EMPTY,
            (EMPTY, _) | (_, EMPTY) => NOTHING,
            _ if first == second => first,
            _ => self.add(Rule::Both(first, second)),
        }
    }

    pub(crate) fn except(&mut self, first: RuleId, second: RuleId) -> RuleId {
        match (first, second) {
            (NOTHING, _) | (_, ANY_TEXT) => NOTHING,
            (_, NOTHING) => first,
            _ if first == second => NOTHING,
            (EMPTY, _) if self.matches_empty(second) => NOTHING,
            (EMPTY, _) => EMPTY,
            _ => self.add(Rule::Except(first, second)),
        }
    }

    pub(crate) fn lexeme(&mut self, inner: RuleId) -> RuleId {
        match inner {
            NOTHING | EMPTY => inner,
            _ => self.add(Rule::Lexeme(inner)),
        }
    }

    pub(crate) fn either(&mut self, lark: RuleId, gbnf: RuleId) -> RuleId {
        match lark == gbnf || lark == NOTHING || gbnf == NOTHING {
            true => gbnf,
            false => self.add(Rule::Either { lark, gbnf }),
        }
    }

    /// A JSON value that is `loose` until it is [defined](Self::define). With none, it must be.
    pub(crate) fn declare(&mut self, loose: Option<RuleId>) -> RuleId {
        let id = self.add(Rule::Value(self.values.len()));
        self.values.push(ValueRule {
            exact: loose.unwrap_or(NOTHING),
            loose: loose.unwrap_or(id),
        });
        id
    }

    /// A value that nothing fits stays loose, since rules that refer to it are made already.
    pub(crate) fn define(&mut self, value: RuleId, exact: RuleId) {
        if let (&Rule::Value(index), false) = (&*self.rule(value), exact == NOTHING) {
            self.values[index].exact = exact;
        }
    }

    /// `count` items with `separator` between them. There is at least one.
    pub(crate) fn list(&mut self, item: RuleId, separator: RuleId, count: Count) -> RuleId {
        if count.is_empty() || count.max == Some(0) {
            return NOTHING;
        }
        let next = self.sequence([separator, item]);
        let more = self.repeat(next, count.less(1));
        self.sequence([item, more])
    }
}

/// A repetition's suffix, which Lark and GBNF write alike. Past `largest`, counts are not kept.
fn quantifier(count: Count, largest: u64) -> String {
    match (
        count.min.min(largest),
        count.max.filter(|&max| max <= largest),
    ) {
        (0, None) => "*".into(),
        (1, None) => "+".into(),
        (0, Some(1)) => "?".into(),
        (min, None) => format!("{{{min},}}"),
        (min, Some(max)) => format!("{{{min},{max}}}"),
    }
}
