//! One schema, read once.

use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use serde_json::Value;

use crate::branch::{Branch, NodeId, Object};
use crate::dialect::{self, Survey};
use crate::reading::{self, Reading};
use crate::validation::{self, Fault};

/// GBNF may not hold a larger length. An unquoted string takes a dozen rules for each character.
const MAX_HELD_COUNT: u64 = 32;

/// Keywords that a grammar holds in part or not at all.
const BEYOND_GRAMMARS: [&str; 19] = [
    "$dynamicRef",
    "$recursiveRef",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "format",
    "if",
    "maxProperties",
    "minProperties",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "patternProperties",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];

/// A JSON Schema. Its validator and its branches are each made when they are first needed.
#[derive(Debug)]
pub struct Schema {
    document: Value,
    draft: Draft,
    /// The length of its JSON text, which the work of reading it is kept in proportion to.
    bytes: usize,
    pattern_count: usize,
    has_references: bool,
    has_only_simple_keywords: bool,
    validator: OnceLock<Result<Validator, String>>,
    reading: OnceLock<Reading>,
}

impl Schema {
    pub(crate) fn new(mut document: Value, bytes: usize) -> Self {
        let mut survey = Survey::default();
        dialect::standardise(&mut document, &mut survey);
        let has = |keyword: &str| survey.keywords.contains(keyword);
        Self {
            draft: survey.draft(),
            pattern_count: survey.patterns.len(),
            has_references: has("$ref"),
            has_only_simple_keywords: !BEYOND_GRAMMARS.into_iter().any(has)
                && survey.largest_count <= MAX_HELD_COUNT,
            validator: OnceLock::new(),
            reading: OnceLock::new(),
            document,
            bytes,
        }
    }

    /// The schema that allows every value.
    pub(crate) fn open() -> Self {
        Self::new(true.into(), 0)
    }

    pub(crate) fn pattern_count(&self) -> usize {
        self.pattern_count
    }

    /// The validator, or why the schema has none.
    pub(crate) fn validator(&self) -> Result<&Validator, &String> {
        let build = || validation::build(&self.document, self.draft);
        self.validator.get_or_init(build).as_ref()
    }

    pub(crate) fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| {
            let targets = match self.has_references {
                true => reading::targets(&self.document, self.draft),
                false => reading::Targets::new(),
            };
            reading::read(&self.document, targets, self.bytes)
        })
    }

    /// Checks JSON text against every keyword, formats included, and gives the first fault.
    pub fn validate(&self, json: &str) -> Result<(), Fault> {
        let validator = self.validator().map_err(Fault::of_whole)?;
        validation::validate(validator, json)
    }

    /// Checks only that each value in JSON text has a type that is declared for it.
    pub fn check_types(&self, json: &str) -> Result<(), Fault> {
        validation::check_types(self, json)
    }

    /// False if a value may be invalid although it was written under the schema's grammar.
    pub fn grammar_suffices(&self) -> bool {
        self.has_only_simple_keywords && self.reading().is_complete
    }

    /// The place of the whole value.
    pub fn root(&self) -> NodeId {
        self.reading().root
    }

    /// The alternatives for a value, in the schema's order.
    pub fn branches(&self, node: NodeId) -> &[Branch] {
        &self.reading().nodes[node.0]
    }

    /// The objects that the whole value may be. For a tool, these are its arguments.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let branches = self.branches(self.root()).iter();
        branches.filter_map(|branch| match branch {
            Branch::Object(object) => Some(object),
            _ => None,
        })
    }
}
