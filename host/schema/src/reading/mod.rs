//! Reads a schema into nodes, each of which lists the branches for one place in a value.
//!
//! A node stands for a set of subschemas that must all hold. Equal sets share a node, which is
//! what ends recursion. Whatever cannot be read, or would cost too much, allows every value.

mod alternatives;
mod cost;
mod references;
mod scalars;

use std::collections::{HashMap, HashSet};

use fancy_regex::{Regex, RegexBuilder};
use serde_json::Value;

use self::alternatives::{Demand, Expander, Term, common_demands, entries, list, names};
pub(crate) use self::references::{Targets, targets};
pub(crate) use self::scalars::comparable;
use self::scalars::{count, schemas, values};
use crate::branch::{Array, Branch, NodeId, Object, Property};

/// Reading may take this many steps, and two for each byte of the schema. A property takes one step
/// for each alternative that it is in.
const BASE_STEPS: usize = 5000;

/// What compiling a pattern costs, in steps, and how far one match may backtrack.
const PATTERN_STEPS: usize = 200;
const MAX_BACKTRACKING: usize = 1000;

#[derive(Debug)]
pub(crate) struct Reading {
    pub nodes: Vec<Vec<Branch>>,
    pub root: NodeId,
    /// False if some of the schema was left unread.
    pub is_complete: bool,
}

pub(crate) fn read<'a>(document: &'a Value, targets: Targets<'a>, bytes: usize) -> Reading {
    let mut reader = NodeReader {
        expander: Expander::new(targets, BASE_STEPS + 2 * bytes),
        terms: vec![Vec::new(), vec![Term::Is(&Value::Bool(false))]],
        ids: HashMap::new(),
        patterns: HashMap::new(),
    };
    let root = reader.node([Term::Is(document)]);
    let mut nodes: Vec<Vec<Branch>> = Vec::new();
    // Reading a node adds those of its parts, which this loop reaches in turn.
    while let Some(terms) = reader.terms.get(nodes.len()).cloned() {
        let branches = reader.branches(terms);
        nodes.push(branches.unwrap_or_else(|| nodes[NodeId::ANY.0].clone()));
    }
    drop_impossible_objects(&mut nodes);
    Reading {
        nodes,
        root,
        is_complete: reader.expander.is_complete,
    }
}

/// Parts mostly come after the whole, so one pass from the end finds nearly all of them.
fn drop_impossible_objects(nodes: &mut [Vec<Branch>]) {
    for index in (0..nodes.len()).rev() {
        let mut branches = std::mem::take(&mut nodes[index]);
        let is_impossible = |property: &Property| {
            property.required && property.value.0 != index && nodes[property.value.0].is_empty()
        };
        branches.retain(|branch| {
            !matches!(branch, Branch::Object(object) if object.properties.iter().any(is_impossible))
        });
        nodes[index] = branches;
    }
}

struct NodeReader<'a> {
    expander: Expander<'a>,
    /// What each node stands for.
    terms: Vec<Vec<Term<'a>>>,
    ids: HashMap<Vec<(*const Value, bool)>, NodeId>,
    patterns: HashMap<&'a str, Option<Regex>>,
}

impl<'a> NodeReader<'a> {
    fn node(&mut self, terms: impl IntoIterator<Item = Term<'a>>) -> NodeId {
        let (mut kept, mut key) = (Vec::new(), HashSet::new());
        for term in terms {
            let (term, identity) = match term {
                Term::Is(schema) => match self.expander.simplified(schema) {
                    None => continue,
                    Some(Value::Bool(false)) => return NodeId::NEVER,
                    Some(schema) => (Term::Is(schema), (&raw const *schema, true)),
                },
                Term::Not(schema) => (term, (&raw const *schema, false)),
            };
            if key.insert(identity) {
                kept.push(term);
            }
        }
        if kept.is_empty() {
            return NodeId::ANY;
        }
        let mut key = Vec::from_iter(key);
        key.sort_unstable();
        *self.ids.entry(key).or_insert_with(|| {
            self.terms.push(kept);
            NodeId(self.terms.len() - 1)
        })
    }

    /// There are none to tell once the budget is spent.
    fn branches(&mut self, terms: Vec<Term<'a>>) -> Option<Vec<Branch>> {
        let mut alternatives = self.expander.all(terms);
        if !self.expander.afford(&alternatives) {
            alternatives = vec![common_demands(&alternatives)];
            self.expander.afford(&alternatives).then_some(())?;
        }
        let mut branches = Vec::new();
        for demands in &alternatives {
            let listed = scalars::listed(demands);
            for name in scalars::types(demands) {
                let constants = |candidates: &[_]| scalars::constants(demands, candidates, name);
                match (&listed, name) {
                    (Some(listed), _) => branches.extend(constants(listed)),
                    (None, "null") => branches.extend(constants(&[&Value::Null])),
                    (None, "boolean") => {
                        branches.extend(constants(&[&Value::Bool(true), &Value::Bool(false)]));
                    }
                    (None, "string") => branches.push(Branch::String(scalars::strings(demands))),
                    (None, "array") => branches.push(Branch::Array(self.array(demands))),
                    (None, "object") => branches.push(Branch::Object(self.object(demands))),
                    (None, _) => {
                        branches.push(Branch::Number(scalars::numbers(demands, name == "integer")));
                    }
                }
            }
        }
        Some(branches)
    }

    fn array(&mut self, demands: &[Demand<'a>]) -> Array {
        let layouts: Vec<_> = schemas(demands).map(item_schemas).collect();
        let longest = layouts.iter().map(|(prefix, _)| prefix.len()).max();
        let mut item = |index: usize| {
            let own = (layouts.iter()).map(|&(prefix, rest)| prefix.get(index).unwrap_or(rest));
            self.node(own.map(Term::Is))
        };
        Array {
            length: count(demands, "Items"),
            prefix: (0..longest.unwrap_or(0)).map(&mut item).collect(),
            rest: item(usize::MAX),
        }
    }

    fn object(&mut self, demands: &[Demand<'a>]) -> Object {
        let properties = self.properties(demands);
        let mut patterns = Vec::new();
        for (pattern, schema) in values(demands, "patternProperties").flat_map(entries) {
            // A schema with patterns of its own may have one for the same key.
            let plain = schemas(demands).filter(|other| other.get("patternProperties").is_none());
            let terms = plain.map(|other| &other["additionalProperties"]);
            let node = self.node(terms.chain([schema]).map(Term::Is));
            patterns.push((pattern.clone(), node));
        }
        let has = |keyword: &str| values(demands, keyword).next().is_some();
        let size = count(demands, "Properties");
        let speaks_of_others = ["additionalProperties", "patternProperties", "propertyNames"]
            .into_iter()
            .any(has)
            || values(demands, "unevaluatedProperties").any(|schema| *schema != false)
            || size.min > properties.len() as u64;
        Object {
            others: self.node(values(demands, "additionalProperties").map(Term::Is)),
            names: self.node(values(demands, "propertyNames").map(Term::Is)),
            only_lists_members: has("properties") && !speaks_of_others,
            properties,
            patterns,
            size,
        }
    }

    fn properties(&mut self, demands: &[Demand<'a>]) -> Vec<Property> {
        let declared = values(demands, "properties").flat_map(entries);
        let mut keys: Vec<&str> = declared.map(|(key, _)| key.as_str()).collect();
        let mut required: Vec<&str> = values(demands, "required").flat_map(names).collect();
        let mut further: HashMap<&str, Vec<Term>> = HashMap::new();
        let mut absent = Vec::new();
        for demand in demands {
            match *demand {
                Demand::Has(key, term) => {
                    required.push(key);
                    further.entry(key).or_default().extend(term);
                }
                Demand::Lacks(key) => absent.push(key),
                _ => {}
            }
        }
        keys.extend(required.iter().chain(&absent));
        let mut seen = HashSet::new();
        keys.retain(|key| seen.insert(*key));
        let required: HashSet<&str> = required.into_iter().collect();
        let absent: HashSet<&str> = absent.into_iter().collect();
        let property = |key: &str| {
            let mut terms = Vec::new();
            for schema in schemas(demands) {
                terms.extend(self.member_schemas(schema, key).into_iter().map(Term::Is));
            }
            terms.extend(further.get(key).into_iter().flatten());
            Property {
                key: key.into(),
                value: match absent.contains(key) {
                    true => NodeId::NEVER,
                    false => self.node(terms),
                },
                required: required.contains(key),
            }
        };
        keys.into_iter().map(property).collect()
    }

    /// What `schema` demands of the member `key`.
    fn member_schemas(&mut self, schema: &'a Value, key: &str) -> Vec<&'a Value> {
        let mut found = Vec::from_iter(schema["properties"].get(key));
        let mut may_match = false;
        for (pattern, own) in entries(&schema["patternProperties"]) {
            match self.matches(pattern, key) {
                Some(true) => found.push(own),
                Some(false) => {}
                None => may_match = true,
            }
        }
        if found.is_empty() && !may_match {
            found.push(&schema["additionalProperties"]);
        }
        found
    }

    fn matches(&mut self, pattern: &'a str, key: &str) -> Option<bool> {
        let compile = || {
            self.expander.spend(PATTERN_STEPS).then_some(())?;
            let mut builder = RegexBuilder::new(&jsonschema_regex::to_rust_regex(pattern).ok()?);
            builder.backtrack_limit(MAX_BACKTRACKING).build().ok()
        };
        let regex = self.patterns.entry(pattern).or_insert_with(compile);
        regex.as_ref()?.is_match(key).ok()
    }
}

/// The schemas of an array's first items, and that of the rest. Drafts before 2020-12 write a tuple
/// under `items`.
fn item_schemas(schema: &Value) -> (&[Value], &Value) {
    match &schema["items"] {
        Value::Array(prefix) => (prefix, &schema["additionalItems"]),
        rest => (list(&schema["prefixItems"]), rest),
    }
}
