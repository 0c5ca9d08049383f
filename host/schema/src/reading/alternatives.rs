//! Multiplies out the references, unions and conditions at the top of a schema.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::cost;
use super::references::Targets;
use super::scalars::schemas;

/// Unions of unions multiply. One that would give more alternatives is left to validation. A
/// single union may be of any length.
const MAX_PRODUCT: usize = 256;

/// How many references and unions are followed without passing into a member or an item.
const MAX_DEPTH: usize = 64;

/// The most options of a `oneOf` that are each made to rule out the others.
const MAX_EXCLUSIVE_OPTIONS: usize = 8;

/// Keywords that rule out no value.
const NEUTRAL: [&str; 7] = [
    "$id",
    "$anchor",
    "$defs",
    "definitions",
    "default",
    "example",
    "discriminator",
];

/// A schema that a value must satisfy, or must break.
#[derive(Clone, Copy)]
pub(super) enum Term<'a> {
    Is(&'a Value),
    Not(&'a Value),
}

/// One demand on a value. An alternative is a list of demands that must all hold.
#[derive(Clone, Copy)]
pub(super) enum Demand<'a> {
    /// The keywords of this schema that hold no schema for the value itself.
    Keywords(&'a Value),
    NotOfType(&'a Value),
    NotAmong(&'a [Value]),
    /// An object has this key, and its value satisfies the term.
    Has(&'a str, Option<Term<'a>>),
    /// An object does not have this key.
    Lacks(&'a str),
}

pub(super) type Alternatives<'a> = Vec<Vec<Demand<'a>>>;

fn anything<'a>() -> Alternatives<'a> {
    vec![Vec::new()]
}

/// The schemas that every alternative has.
pub(super) fn common_demands<'a>(alternatives: &Alternatives<'a>) -> Vec<Demand<'a>> {
    let first = alternatives.iter().take(1);
    let mut common: Vec<&Value> = first.flat_map(|demands| schemas(demands)).collect();
    for demands in alternatives {
        let own: HashSet<_> = schemas(demands).map(std::ptr::from_ref).collect();
        common.retain(|&schema| own.contains(&std::ptr::from_ref(schema)));
    }
    common.into_iter().map(Demand::Keywords).collect()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(super) fn names(value: &Value) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}

/// The keywords of a schema that may rule out a value.
fn assertions(schema: &Value) -> impl Iterator<Item = &str> {
    let keywords = schema.as_object().into_iter().flat_map(Map::keys);
    (keywords.map(String::as_str)).filter(|keyword| !NEUTRAL.contains(keyword))
}

pub(super) struct Expander<'a> {
    targets: Targets<'a>,
    /// The steps of work that are left. Past them, whatever is unread allows every value.
    budget: usize,
    /// The schemas that are being expanded.
    open: Vec<*const Value>,
    /// False once something has been left unread.
    pub is_complete: bool,
}

impl<'a> Expander<'a> {
    pub(super) fn new(targets: Targets<'a>, budget: usize) -> Self {
        Self {
            targets,
            budget,
            open: Vec::new(),
            is_complete: true,
        }
    }

    /// Takes `steps` from the budget, if it has them.
    pub(super) fn spend(&mut self, steps: usize) -> bool {
        let left = self.budget.checked_sub(steps);
        self.budget = left.unwrap_or(self.budget);
        self.is_complete &= left.is_some();
        left.is_some()
    }

    /// Pays for reading `alternatives`, if the budget allows. Finding that it does not is work too.
    pub(super) fn afford(&mut self, alternatives: &Alternatives) -> bool {
        let mut costs = alternatives.iter().map(|demands| cost::of(demands));
        let left = costs.try_fold(self.budget, usize::checked_sub);
        self.budget = left.unwrap_or(self.budget / 2);
        self.is_complete &= left.is_some();
        left.is_some()
    }

    /// What a schema that is only a reference stands for. There is none if that allows every value.
    pub(super) fn simplified(&self, mut schema: &'a Value) -> Option<&'a Value> {
        for _ in 0..MAX_DEPTH {
            match self.targets.get(&std::ptr::from_ref(schema)) {
                Some(target) if assertions(schema).eq(["$ref"]) => schema = target,
                _ => break,
            }
        }
        (*schema == false || assertions(schema).next().is_some()).then_some(schema)
    }

    /// The ways to satisfy all of `terms`.
    pub(super) fn all(&mut self, terms: impl IntoIterator<Item = Term<'a>>) -> Alternatives<'a> {
        terms.into_iter().fold(anything(), |so_far, term| {
            let more = self.expand(term);
            self.product(so_far, more)
        })
    }

    fn any(&mut self, terms: impl IntoIterator<Item = Term<'a>>) -> Alternatives<'a> {
        let terms = terms.into_iter();
        terms.flat_map(|term| self.expand(term)).collect()
    }

    fn product(&mut self, left: Alternatives<'a>, right: Alternatives<'a>) -> Alternatives<'a> {
        let demands = |all: &Alternatives| all.iter().map(Vec::len).sum::<usize>();
        let steps = (demands(&left).saturating_mul(right.len()))
            .saturating_add(demands(&right).saturating_mul(left.len()));
        let most = MAX_PRODUCT.max(left.len()).max(right.len());
        if left.len().saturating_mul(right.len()) > most || !self.spend(steps / 4) {
            self.is_complete = false;
            return left;
        }
        let with = |first: &Vec<_>| -> Alternatives<'a> {
            let joined = |second: &Vec<_>| [first.as_slice(), second].concat();
            right.iter().map(joined).collect()
        };
        left.iter().flat_map(with).collect()
    }

    fn expand(&mut self, term: Term<'a>) -> Alternatives<'a> {
        let (Term::Is(schema) | Term::Not(schema)) = term;
        if let Some(allows) = schema.as_bool() {
            let holds = allows == matches!(term, Term::Is(_));
            return if holds { anything() } else { Vec::new() };
        }
        let address = &raw const *schema;
        if self.open.len() >= MAX_DEPTH || self.open.contains(&address) || !self.spend(1) {
            self.is_complete = false;
            return anything();
        }
        self.open.push(address);
        let alternatives = match term {
            Term::Is(_) => self.satisfy(schema),
            Term::Not(_) => self.violate(schema).unwrap_or_else(anything),
        };
        self.open.pop();
        alternatives
    }

    fn satisfy(&mut self, schema: &'a Value) -> Alternatives<'a> {
        let target = self.targets.get(&std::ptr::from_ref(schema)).copied();
        self.is_complete &= target.is_some() || schema.get("$ref").is_none();
        let conjuncts = target.into_iter().chain(list(&schema["allOf"]));
        let negated = schema.get("not").map(Term::Not);
        let mut factors = vec![self.all(conjuncts.map(Term::Is).chain(negated))];
        if let Some(options) = schema["anyOf"].as_array() {
            factors.push(self.any(options.iter().map(Term::Is)));
        }
        if let Some(options) = schema["oneOf"].as_array() {
            factors.push(self.one_of(options));
        }
        if let Some(condition) = schema.get("if") {
            let outcome = |keyword| schema.get(keyword).map(Term::Is);
            let mut ways = self.all([Term::Is(condition)].into_iter().chain(outcome("then")));
            ways.extend(self.all([Term::Not(condition)].into_iter().chain(outcome("else"))));
            factors.push(ways);
        }
        for keyword in ["dependentRequired", "dependentSchemas", "dependencies"] {
            for (key, consequence) in entries(&schema[keyword]) {
                factors.push(self.dependency(key, consequence));
            }
        }
        let own = vec![vec![Demand::Keywords(schema)]];
        (factors.into_iter()).fold(own, |so_far, factor| self.product(so_far, factor))
    }

    /// Options that only require keys are the usual way to ask for exactly one of those keys.
    /// Other options mostly differ in a type or a constant, so they are taken as `anyOf`.
    fn one_of(&mut self, options: &'a [Value]) -> Alternatives<'a> {
        let only_requires = |option: &&Value| assertions(option).eq(["required"]);
        if options.len() > MAX_EXCLUSIVE_OPTIONS {
            return self.any(options.iter().map(Term::Is));
        }
        let mut ways = Vec::new();
        for (index, option) in options.iter().enumerate() {
            let others = options[..index].iter().chain(&options[index + 1..]);
            let others = others.filter(only_requires).map(Term::Not);
            ways.extend(self.all([Term::Is(option)].into_iter().chain(others)));
        }
        ways
    }

    fn dependency(&mut self, key: &'a str, consequence: &'a Value) -> Alternatives<'a> {
        let keys = [key].into_iter().chain(names(consequence));
        let present = vec![keys.map(|key| Demand::Has(key, None)).collect()];
        let further = self.all((!consequence.is_array()).then_some(Term::Is(consequence)));
        let mut ways = self.product(present, further);
        ways.push(vec![Demand::Lacks(key)]);
        ways
    }

    /// The ways to break one keyword of `schema`. There are none to tell if it has other keywords.
    fn violate(&mut self, schema: &'a Value) -> Option<Alternatives<'a>> {
        let mut ways = Vec::new();
        for keyword in assertions(schema) {
            let value = &schema[keyword];
            let parts = || list(value).iter().map(Term::Not);
            match keyword {
                "type" => ways.push(vec![Demand::NotOfType(value)]),
                "enum" => ways.push(vec![Demand::NotAmong(list(value))]),
                "const" => ways.push(vec![Demand::NotAmong(std::slice::from_ref(value))]),
                "required" => ways.extend(names(value).map(|key| vec![Demand::Lacks(key)])),
                "properties" => ways.extend(
                    entries(value).map(|(key, own)| vec![Demand::Has(key, Some(Term::Not(own)))]),
                ),
                "not" => ways.extend(self.expand(Term::Is(value))),
                "allOf" => ways.extend(self.any(parts())),
                "anyOf" => ways.extend(self.all(parts())),
                "$ref" => {
                    let target = *self.targets.get(&std::ptr::from_ref(schema))?;
                    ways.extend(self.expand(Term::Not(target)));
                }
                _ => return None,
            }
        }
        self.spend(ways.len()).then_some(ways)
    }
}
