//! What a JSON Schema says about the keys and types of a value.

use std::ops::{BitAnd, BitOr};

use crate::json_text::slices::{self, items, member, members};
use crate::types::Types;

/// How many times over one look-up may read a schema, and how many subschemas deep it may go.
/// References may form cycles.
const MAX_READINGS: usize = 256;
const MAX_DEPTH: usize = 64;

/// One step from a value to a part of it.
#[derive(Clone, Debug)]
pub enum Step {
    /// The member of an object with this key.
    Key(String),
    /// The item of an array at this index.
    Item(usize),
}

/// The types that `schema` allows at `path`.
pub(crate) fn types(schema: &str, path: &[Step]) -> Types {
    LookUp::new(schema, true)
        .types(schema, path, 0)
        .filter(|types| *types != Types::NONE)
        .unwrap_or(Types::UNKNOWN)
}

/// Whether `schema` names every key on `path`.
pub(crate) fn declares(schema: &str, path: &[Step]) -> bool {
    LookUp::new(schema, false).types(schema, path, 0).is_some()
}

/// The keys that `schema` names at its top level. A key of several branches is repeated.
pub(crate) fn keys(schema: &str) -> Vec<String> {
    let mut keys = Vec::new();
    LookUp::new(schema, false).add_keys(schema, 0, &mut keys);
    keys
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
    fn new(root: &'a str, undeclared_too: bool) -> Self {
        Self {
            root,
            undeclared_too,
            budget: root.len().saturating_mul(MAX_READINGS),
        }
    }

    /// Pays for one reading of `schema`. `None` once the look-up has read enough.
    fn enter(&mut self, schema: &str, depth: usize) -> Option<()> {
        let left = self.budget.checked_sub(schema.len());
        self.budget = left.filter(|_| depth <= MAX_DEPTH)?;
        Some(())
    }

    fn add_keys(&mut self, schema: &'a str, depth: usize, keys: &mut Vec<String>) -> Option<()> {
        self.enter(schema, depth)?;
        for (keyword, value) in members(schema) {
            match &*keyword {
                "properties" => keys.extend(members(value).map(|(key, _)| key.into_owned())),
                "anyOf" | "oneOf" | "allOf" => {
                    for branch in items(value) {
                        self.add_keys(branch, depth + 1, keys);
                    }
                }
                "$ref" => {
                    if let Some(target) = self.target(value) {
                        self.add_keys(target, depth + 1, keys);
                    }
                }
                _ => {}
            }
        }
        Some(())
    }

    /// `None` if the schema says nothing of the place that `path` leads to.
    fn types(&mut self, schema: &'a str, path: &[Step], depth: usize) -> Option<Types> {
        self.enter(schema, depth)?;
        let mut found = path.is_empty().then_some(Types::UNKNOWN);
        let (mut part, mut other_parts) = (None, None);
        for (keyword, value) in members(schema) {
            let types = match (&*keyword, path.first()) {
                ("type", None) if value.starts_with('[') => {
                    items(value).map(Types::named).reduce(Types::bitor)
                }
                ("type", None) => Some(Types::named(value)),
                ("enum", None) => items(value).map(Types::of_constant).reduce(Types::bitor),
                ("const", None) => Some(Types::of_constant(value)),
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
