//! The rules for JSON values, from a schema's branches.

use std::collections::HashMap;

use serde_json::Value;
use toolsift_template::dumps;

use super::characters::Spelling;
use super::numbers;
use super::strings::{StringRules, literals};
use crate::Schema;
use crate::branch::{Array, Branch, Count, NodeId, Object, Strings};
use crate::grammar::{EMPTY, Grammar, MemberList, NOTHING, Rule, RuleId};

/// Once a grammar has this many parts, further values may be any JSON.
const MAX_GRAMMAR_SIZE: usize = 500_000;

/// The longest tuple whose items each have their own rule.
const MAX_TUPLE_ITEMS: usize = 64;

/// The most indentation on a line. A model that is kept from prose would pad without end.
const MAX_SPACES: u64 = 24;
const MAX_TABS: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// At most a space between two parts, as templates write arguments.
    Line,
    /// Or a line break and indentation.
    Indented,
}

/// Makes the rules of JSON values in one layout, for one schema at a time.
pub(super) struct JsonRules<'a> {
    pub grammar: &'a mut Grammar,
    pub strings: StringRules,
    pub schema: &'a Schema,
    space: RuleId,
    comma: RuleId,
    colon: RuleId,
    any_value: RuleId,
    values: HashMap<NodeId, RuleId>,
    /// The nodes whose rules are declared and not yet defined.
    undefined: Vec<NodeId>,
}

impl<'a> JsonRules<'a> {
    pub(super) fn new(grammar: &'a mut Grammar, layout: Layout, schema: &'a Schema) -> Self {
        let blank = grammar.text(" ");
        let mut spaces = vec![EMPTY, blank];
        if layout == Layout::Indented {
            let (line_break, tab) = (grammar.text("\n"), grammar.text("\t"));
            for (character, most) in [(blank, MAX_SPACES), (tab, MAX_TABS)] {
                let indentation = grammar.repeat(character, Count::between(0, most));
                spaces.push(grammar.sequence([line_break, indentation]));
            }
        }
        let [none, blank, space] = [EMPTY, grammar.optional(blank), grammar.choice(spaces)]
            .map(|allowed| grammar.add(Rule::Space(allowed)));
        let [comma, colon] = [(",", space), (":", blank)].map(|(sign, after)| {
            let sign = grammar.text(sign);
            grammar.sequence([none, sign, after])
        });
        let any_value = grammar.declare(None);
        let mut rules = Self {
            grammar,
            strings: StringRules::default(),
            schema,
            space,
            comma,
            colon,
            any_value,
            values: HashMap::new(),
            undefined: Vec::new(),
        };
        let exact = rules.branches(schema.branches(NodeId::ANY));
        rules.grammar.define(any_value, exact);
        rules
    }

    /// Defines the values that rules have referred to, and goes on with another schema.
    pub(super) fn switch_to(&mut self, schema: &'a Schema) {
        self.finish();
        self.values.clear();
        self.schema = schema;
    }

    /// Defines the values that rules have referred to.
    pub(super) fn finish(&mut self) {
        while !self.undefined.is_empty() {
            // Outer values come first, in case that the grammar grows too large for all.
            for node in std::mem::take(&mut self.undefined) {
                if !self.is_full() {
                    let exact = self.branches(self.schema.branches(node));
                    self.grammar.define(self.values[&node], exact);
                }
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.grammar.size() > MAX_GRAMMAR_SIZE
    }

    pub(super) fn value(&mut self, node: NodeId) -> RuleId {
        match self.schema.branches(node) {
            [] => NOTHING,
            _ if node == NodeId::ANY => self.any_value,
            _ => *self.values.entry(node).or_insert_with(|| {
                self.undefined.push(node);
                self.grammar.declare(Some(self.any_value))
            }),
        }
    }

    fn branches(&mut self, branches: &[Branch]) -> RuleId {
        let options: Vec<RuleId> = branches.iter().map(|one| self.branch(one)).collect();
        self.grammar.choice(options)
    }

    pub(super) fn branch(&mut self, branch: &Branch) -> RuleId {
        match branch {
            Branch::Constants(values) if values[0].is_array() || values[0].is_object() => {
                let options: Vec<RuleId> = values.iter().map(|one| self.constant(one)).collect();
                self.grammar.choice(options)
            }
            Branch::Constants(values) => {
                let texts = spellings(self.grammar, values);
                self.grammar.lexeme(texts)
            }
            Branch::Number(numbers) => numbers::rule(self.grammar, numbers),
            Branch::String(strings) => {
                let text = self.string_text(strings, Spelling::Json);
                self.quoted(text)
            }
            Branch::Array(array) => self.array(array),
            Branch::Object(object) => self.object(object),
        }
    }

    pub(super) fn string_text(&mut self, strings: &Strings, spelling: Spelling) -> RuleId {
        match self.is_full() {
            true => self
                .strings
                .text(self.grammar, &Strings::default(), spelling),
            false => self.strings.text(self.grammar, strings, spelling),
        }
    }

    fn quoted(&mut self, text: RuleId) -> RuleId {
        let quote = self.grammar.text("\"");
        let string = self.grammar.sequence([quote, text, quote]);
        self.grammar.lexeme(string)
    }

    fn constant(&mut self, value: &Value) -> RuleId {
        match value {
            Value::Array(items) => {
                let mut parts = Vec::new();
                for item in items {
                    parts.extend([self.comma, self.constant(item)]);
                }
                let inside = match items.is_empty() {
                    true => NOTHING,
                    false => self.grammar.sequence(parts.into_iter().skip(1)),
                };
                self.bracketed("[", (inside, items.is_empty()), "]")
            }
            Value::Object(members) => {
                let member = |(key, value): (&String, &Value)| {
                    let value = self.constant(value);
                    (self.named_member(key, value), true)
                };
                let declared = members.iter().map(member).collect();
                self.braced(declared, NOTHING, Count::ANY)
            }
            scalar => {
                let text = spellings(self.grammar, std::slice::from_ref(scalar));
                self.grammar.lexeme(text)
            }
        }
    }

    /// `inside` between brackets, or nothing between them if that may be.
    fn bracketed(
        &mut self,
        open: &str,
        (inside, may_be_empty): (RuleId, bool),
        close: &str,
    ) -> RuleId {
        let mut inside = self.grammar.sequence([inside, self.space]);
        if may_be_empty {
            inside = self.grammar.optional(inside);
        }
        let (open, close) = (self.grammar.text(open), self.grammar.text(close));
        self.grammar.sequence([open, self.space, inside, close])
    }

    fn array(&mut self, array: &Array) -> RuleId {
        let (prefix, rest) = match array.prefix.split_at_checked(MAX_TUPLE_ITEMS) {
            Some((first, [_, ..])) => (first, NodeId::ANY),
            _ => (&array.prefix[..], array.rest),
        };
        // One or more items from some index on. The rule grows from the end of the tuple.
        let rest = self.value(rest);
        let mut items =
            (self.grammar).list(rest, self.comma, array.length.less(prefix.len() as u64));
        for (index, &node) in prefix.iter().enumerate().rev() {
            let left = array.length.less(index as u64);
            let mut more = self.grammar.sequence([self.comma, items]);
            if left.min <= 1 {
                more = self.grammar.optional(more);
            }
            let item = if left.max == Some(0) {
                NOTHING
            } else {
                self.value(node)
            };
            items = self.grammar.sequence([item, more]);
        }
        self.bracketed("[", (items, array.length.min == 0), "]")
    }

    pub(super) fn object(&mut self, object: &Object) -> RuleId {
        let mut declared = Vec::new();
        for property in &object.properties {
            let value = self.value(property.value);
            declared.push((self.named_member(&property.key, value), property.required));
        }
        let mut others = Vec::new();
        for (key, node) in self.undeclared(object, Spelling::Json) {
            let parts = [self.quoted(key), self.colon, self.value(node)];
            others.push(self.grammar.sequence(parts));
        }
        let other = self.grammar.choice(others);
        self.braced(declared, other, object.size)
    }

    fn named_member(&mut self, key: &str, value: RuleId) -> RuleId {
        let key = self.grammar.text(&dumps(&key.into()));
        let key = self.grammar.lexeme(key);
        self.grammar.sequence([key, self.colon, value])
    }

    fn braced(&mut self, declared: Vec<(RuleId, bool)>, other: RuleId, size: Count) -> RuleId {
        let members = self.grammar.members(MemberList {
            declared,
            other,
            separator: self.comma,
            size,
        });
        self.bracketed("{", members, "}")
    }

    /// The text of each kind of key that `object` does not declare, and what its value may be.
    pub(super) fn undeclared(
        &mut self,
        object: &Object,
        spelling: Spelling,
    ) -> Vec<(RuleId, NodeId)> {
        let any = self.string_text(&Strings::default(), spelling);
        let names = self.string_texts(object.names, spelling);
        let declared = object
            .properties
            .iter()
            .map(|property| property.key.as_str());
        let declared = literals(self.grammar, declared, spelling);
        let (mut kinds, mut taken) = (Vec::new(), vec![declared]);
        for (pattern, node) in &object.patterns {
            let matches = (!self.is_full())
                .then(|| self.strings.matches(self.grammar, pattern, spelling))
                .flatten();
            let keys = match matches {
                Some(matches) if names == any => matches.rule,
                Some(matches) => self.grammar.both(matches.rule, names),
                None => names,
            };
            kinds.push((self.grammar.except(keys, declared), *node));
            taken.extend(
                matches
                    .filter(|found| found.is_exact)
                    .map(|found| found.rule),
            );
        }
        let taken = self.grammar.choice(taken);
        kinds.push((self.grammar.except(names, taken), object.others));
        kinds.retain(|&(_, node)| !self.schema.branches(node).is_empty());
        // Patterns and names can leave no key at all, and a model must not start to write one.
        if names != any || !object.patterns.is_empty() {
            for (keys, _) in &mut kinds {
                *keys = self.grammar.pruned(*keys);
            }
        }
        kinds
    }

    /// The text of the strings that `node` allows.
    fn string_texts(&mut self, node: NodeId, spelling: Spelling) -> RuleId {
        let branches = self.schema.branches(node).iter();
        let options: Vec<RuleId> = branches.map(|one| self.text_of(one, spelling)).collect();
        self.grammar.choice(options)
    }

    /// The text of a branch of strings.
    pub(super) fn text_of(&mut self, branch: &Branch, spelling: Spelling) -> RuleId {
        match branch {
            Branch::String(strings) => self.string_text(strings, spelling),
            Branch::Constants(values) => literals(
                self.grammar,
                values.iter().filter_map(Value::as_str),
                spelling,
            ),
            _ => NOTHING,
        }
    }
}

/// One of `values`, as models write them.
pub(super) fn spellings(grammar: &mut Grammar, values: &[Value]) -> RuleId {
    let options: Vec<RuleId> = values.iter().map(|one| grammar.text(&dumps(one))).collect();
    grammar.choice(options)
}
