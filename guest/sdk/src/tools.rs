//! The offered tools, and the types that their schemas give to values.

use std::ops::{BitAnd, BitOr};

use crate::json::slices::{self, items, member, members};
use crate::{json, wit};

/// How many times over one look-up may read a schema, and how many subschemas deep it may go.
/// References may form cycles.
const MAX_READINGS: usize = 256;
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct Tools(Option<Vec<Tool>>);

impl Tools {
    pub(crate) fn new(tools: Option<Vec<wit::Tool>>) -> Self {
        Self(tools.map(|tools| tools.into_iter().map(Tool).collect()))
    }

    pub(crate) fn are_listed(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn are_forbidden(&self) -> bool {
        self.0.as_ref().is_some_and(Vec::is_empty)
    }

    pub(crate) fn all(&self) -> &[Tool] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.all().iter().position(|tool| tool.name() == name)
    }

    pub(crate) fn get(&self, index: Option<usize>) -> Option<&Tool> {
        self.all().get(index?)
    }
}

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

#[allow(missing_docs)]
impl Types {
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    /// Numbers written with a fraction or an exponent.
    pub const FRACTION: Self = Self(4);
    pub const BOOLEAN: Self = Self(8);
    pub const NULL: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    /// Nothing is said about the value. Its eighth bit tells it from a union of all types.
    pub const UNKNOWN: Self = Self(255);
    const NONE: Self = Self(0);
    const NUMBER: Self = Self(Self::INTEGER.0 | Self::FRACTION.0);

    /// Whether the two sets share a type.
    pub fn allows(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// The types that a `type` keyword's word, as JSON, stands for.
    fn named(word: &str) -> Self {
        const NAMES: [(&str, Types); 7] = [
            ("string", Types::STRING),
            ("integer", Types::INTEGER),
            ("number", Types::NUMBER),
            ("boolean", Types::BOOLEAN),
            ("null", Types::NULL),
            ("array", Types::ARRAY),
            ("object", Types::OBJECT),
        ];
        let word = slices::string(word).unwrap_or_default();
        NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&word))
            .map_or(Self::UNKNOWN, |&(_, types)| types)
    }

    fn of_value(value: &str) -> Self {
        Some(json::type_of(value))
            .filter(|types| *types != Self::FRACTION)
            .unwrap_or(Self::NUMBER)
    }
}

impl BitOr for Types {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// One step from a value to a part of it.
#[derive(Clone, Debug)]
pub enum Step {
    /// The member of an object with this key.
    Key(String),
    /// The item of an array at this index.
    Item(usize),
}

/// An offered tool.
pub struct Tool(wit::Tool);

impl Tool {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    fn look_up(&self, path: &[Step], undeclared_too: bool) -> Option<Types> {
        let root = &self.0.parameters;
        let budget = root.len().saturating_mul(MAX_READINGS);
        LookUp {
            root,
            undeclared_too,
            budget,
        }
        .types(root, path, 0)
    }

    /// The types that the schema allows at `path` in the arguments.
    pub fn types(&self, path: &[Step]) -> Types {
        self.look_up(path, true)
            .filter(|types| *types != Types::NONE)
            .unwrap_or(Types::UNKNOWN)
    }

    /// Whether the schema names this argument.
    pub fn declares(&self, key: &str) -> bool {
        self.look_up(&[Step::Key(key.to_owned())], false).is_some()
    }

    /// Whether the schema leaves no argument to give.
    pub fn takes_no_arguments(&self) -> bool {
        members(&self.0.parameters).all(|(keyword, value)| match &*keyword {
            "properties" => members(value).next().is_none(),
            other => !["$ref", "allOf", "anyOf", "oneOf"].contains(&other),
        })
    }
}

/// A walk through a schema. Schemas stay as JSON text, since a turn looks at little of them.
struct LookUp<'a> {
    root: &'a str,
    /// Whether `additionalProperties` counts.
    undeclared_too: bool,
    /// The bytes that may still be read.
    budget: usize,
}

impl<'a> LookUp<'a> {
    /// `None` if the schema says nothing of the place that `path` leads to.
    fn types(&mut self, schema: &'a str, path: &[Step], depth: usize) -> Option<Types> {
        self.budget = self
            .budget
            .checked_sub(schema.len())
            .filter(|_| depth <= MAX_DEPTH)?;
        let mut found = path.is_empty().then_some(Types::UNKNOWN);
        let (mut part, mut other_parts) = (None, None);
        for (keyword, value) in members(schema) {
            let types = match (&*keyword, path.first()) {
                ("type", None) if value.starts_with('[') => {
                    items(value).map(Types::named).reduce(Types::bitor)
                }
                ("type", None) => Some(Types::named(value)),
                ("enum", None) => items(value).map(Types::of_value).reduce(Types::bitor),
                ("const", None) => Some(Types::of_value(value)),
                ("anyOf" | "oneOf" | "allOf", _) => {
                    let combine = if keyword == "allOf" {
                        Types::bitand
                    } else {
                        Types::bitor
                    };
                    items(value)
                        .filter_map(|branch| self.types(branch, path, depth + 1))
                        .reduce(combine)
                }
                ("$ref", _) => self
                    .target(value)
                    .and_then(|target| self.types(target, path, depth + 1)),
                (keyword, Some(step)) => {
                    match (keyword, step) {
                        ("properties", Step::Key(key)) => part = member(value, key),
                        ("prefixItems", Step::Item(index)) => part = items(value).nth(*index),
                        ("additionalProperties", Step::Key(_)) if self.undeclared_too => {
                            other_parts = Some(value)
                        }
                        ("items", Step::Item(_)) => other_parts = Some(value),
                        _ => {}
                    }
                    None
                }
                _ => None,
            };
            found = both(found, types);
        }
        let part = part.or(other_parts.filter(|schema| schema.starts_with('{')));
        both(found, part.and_then(|part| self.types(part, &path[1..], 0)))
    }

    /// The schema that a local reference, a JSON pointer, leads to.
    fn target(&mut self, reference: &str) -> Option<&'a str> {
        self.budget = self.budget.checked_sub(self.root.len())?;
        let reference = slices::string(reference)?;
        let mut steps = reference.split('/');
        steps.next().filter(|&document| document == "#")?;
        steps.try_fold(self.root, |schema, step| {
            let key = step.replace("~1", "/").replace("~0", "~");
            member(schema, &key).or_else(|| items(schema).nth(step.parse().ok()?))
        })
    }
}

fn both(first: Option<Types>, second: Option<Types>) -> Option<Types> {
    first
        .zip(second)
        .map(|(first, second)| first & second)
        .or(first)
        .or(second)
}
