//! What a tool's schema says about a call that is being read.

use std::sync::Arc;

use serde_json::Value;
use toolsift_schema::{Fault, Property, Schema, Schemas};

use crate::plan::Plan;
use crate::turn::Blocking;

/// The parameters of one tool. A tool that was not offered takes anything.
#[derive(Clone)]
pub(super) struct Parameters {
    schemas: Arc<Schemas>,
    tool: String,
    is_strict: bool,
    blocking: Blocking,
}

impl Parameters {
    pub fn new(plan: &Plan, name: &str) -> Self {
        let mut tools = plan.request.tools.iter();
        Self {
            schemas: plan.schemas.clone(),
            tool: name.into(),
            is_strict: tools.any(|tool| tool.strict && tool.name == name),
            blocking: plan.blocking,
        }
    }

    fn schema(&self) -> Option<&Schema> {
        self.schemas.tool(&self.tool)
    }

    fn properties(&self) -> impl Iterator<Item = &Property> {
        let objects = self.schema().into_iter().flat_map(Schema::objects);
        objects.flat_map(|object| &object.properties)
    }

    pub fn is_strict(&self) -> bool {
        self.is_strict
    }

    /// Whether a call may be refused once it is whole, whatever it has looked like until then.
    pub fn may_fail_validation(&self, is_constrained: bool) -> bool {
        self.is_strict && !(is_constrained && self.schema().is_some_and(Schema::grammar_suffices))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.properties().map(|property| property.key.as_str())
    }

    /// A schema that lists no keys counts as declaring all.
    pub fn declares(&self, key: &str) -> bool {
        self.keys().next().is_none() || self.keys().any(|own| own == key)
    }

    /// The first required key that is not among `given`, unless the schema has alternatives.
    pub fn missing_key(&self, given: &[String]) -> Option<&str> {
        let mut objects = self.schema()?.objects();
        let only = objects.next().filter(|_| objects.next().is_none())?;
        let mut required = only.properties.iter().filter(|property| property.required);
        let missing = required.find(|property| !given.contains(&property.key))?;
        Some(&missing.key)
    }

    /// The character that every value of `key` starts with, if there is one.
    pub fn opener(&self, key: &str) -> Option<char> {
        let schema = self.schema()?;
        let own = self.properties().filter(|property| property.key == key);
        let branches = own.flat_map(|property| schema.branches(property.value));
        let mut openers = branches.map(|branch| match branch.type_name() {
            "string" => Some('"'),
            "array" => Some('['),
            "object" => Some('{'),
            _ => None,
        });
        let first = openers.next()?;
        first.filter(|_| openers.all(|other| other == first))
    }

    /// Where in `value`, the JSON of the argument `key`, a part is not of its declared type.
    pub fn wrong_type_at(&self, key: &str, value: &str) -> Option<usize> {
        let start = format!("{{{}:", Value::from(key));
        let fault = self
            .schema()?
            .check_types(&format!("{start}{value}}}"))
            .err()?;
        fault.offset.checked_sub(start.len())
    }

    /// Checks whole arguments, if the tool is strict.
    pub fn validate(&self, json: &str) -> Result<(), Fault> {
        let schema = self.schema().filter(|_| self.is_strict);
        schema.map_or(Ok(()), |schema| self.blocking.run(|| schema.validate(json)))
    }
}
