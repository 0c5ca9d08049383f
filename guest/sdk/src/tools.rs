//! The offered tools, and the types that their schemas give to values.

use std::cell::OnceCell;
use std::ops::{BitAnd, BitOr};

use serde_json::Value;

use crate::wit;

/// The most subschemas that one look-up visits, and how deep. References may form cycles.
const MAX_VISITS: usize = 2048;
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct Tools(Option<Vec<Tool>>);

impl Tools {
    pub(crate) fn new(tools: Option<Vec<wit::Tool>>) -> Self {
        let tool = |definition| Tool {
            definition,
            schema: OnceCell::new(),
        };
        Self(tools.map(|tools| tools.into_iter().map(tool).collect()))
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

    /// Whether the two sets share a type.
    pub fn allows(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "string" | "str" => Self::STRING,
            "integer" | "int" => Self::INTEGER,
            "number" | "float" => Self::INTEGER | Self::FRACTION,
            "boolean" | "bool" => Self::BOOLEAN,
            "null" => Self::NULL,
            "array" | "list" => Self::ARRAY,
            "object" | "dict" => Self::OBJECT,
            _ => Self::UNKNOWN,
        }
    }

    fn of_value(value: &Value) -> Self {
        match value {
            Value::String(_) => Self::STRING,
            Value::Number(number) if number.is_f64() => Self::INTEGER | Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Null => Self::NULL,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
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
pub struct Tool {
    definition: wit::Tool,
    /// Parsed on first use, as a turn calls few of its tools.
    schema: OnceCell<Value>,
}

impl Tool {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    fn schema(&self) -> &Value {
        self.schema
            .get_or_init(|| serde_json::from_str(&self.definition.parameters).unwrap_or_default())
    }

    fn look_up(&self, path: &[Step], undeclared_too: bool) -> Option<Types> {
        let root = self.schema();
        LookUp {
            root,
            undeclared_too,
            visits: 0,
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
        let schema = self.schema();
        schema["properties"]
            .as_object()
            .is_none_or(|properties| properties.is_empty())
            && ["$ref", "allOf", "anyOf", "oneOf"]
                .iter()
                .all(|keyword| schema[keyword].is_null())
    }
}

struct LookUp<'a> {
    root: &'a Value,
    /// Whether `additionalProperties` counts.
    undeclared_too: bool,
    visits: usize,
}

impl<'a> LookUp<'a> {
    /// `None` if the schema says nothing of the place that `path` leads to.
    fn types(&mut self, schema: &'a Value, path: &[Step], depth: usize) -> Option<Types> {
        self.visits += 1;
        if self.visits > MAX_VISITS || depth > MAX_DEPTH + 4 * path.len() {
            return None;
        }
        let mut found = path.is_empty().then_some(Types::UNKNOWN);
        let mut require = |types: Option<Types>| {
            found = [found, types].into_iter().flatten().reduce(Types::bitand)
        };
        if let Some((step, rest)) = path.split_first() {
            require(
                self.part(schema, step)
                    .and_then(|part| self.types(part, rest, 0)),
            );
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let listed = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter();
            let mut within = |schema| self.types(schema, path, depth + 1);
            require(match keyword.as_str() {
                "type" if path.is_empty() => listed
                    .filter_map(Value::as_str)
                    .map(Types::named)
                    .reduce(Types::bitor),
                "enum" if path.is_empty() => listed.map(Types::of_value).reduce(Types::bitor),
                "const" if path.is_empty() => Some(Types::of_value(value)),
                "anyOf" | "oneOf" => listed.filter_map(&mut within).reduce(Types::bitor),
                "allOf" => listed.filter_map(&mut within).reduce(Types::bitand),
                "$ref" => self
                    .target(value)
                    .and_then(|target| self.types(target, path, depth + 1)),
                _ => None,
            });
        }
        found
    }

    fn part(&self, schema: &'a Value, step: &Step) -> Option<&'a Value> {
        match step {
            Step::Key(key) => {
                let undeclared = schema.get("additionalProperties");
                schema["properties"]
                    .get(key)
                    .or(undeclared.filter(|schema| self.undeclared_too && schema.is_object()))
            }
            Step::Item(index) => schema["prefixItems"].get(index).or(schema.get("items")),
        }
    }

    fn target(&self, reference: &Value) -> Option<&'a Value> {
        self.root.pointer(reference.as_str()?.strip_prefix('#')?)
    }
}
