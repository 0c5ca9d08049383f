//! What a schema allows, with its references, unions and conditions resolved.

use serde_json::{Number, Value};
use toolsift_stream::type_of;

/// A place for a value in a [`Schema`](crate::Schema), which lists the branches allowed there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) usize);

impl NodeId {
    /// Allows every value.
    pub(crate) const ANY: Self = Self(0);
    /// Allows none.
    pub(crate) const NEVER: Self = Self(1);
}

/// Values of one type.
#[derive(Clone, Debug)]
pub enum Branch {
    /// At least one listed value. Null and the booleans are always listed.
    Constants(Vec<Value>),
    /// Numbers or integers.
    Number(Numbers),
    /// Strings.
    String(Strings),
    /// Arrays.
    Array(Array),
    /// Objects.
    Object(Object),
}

impl Branch {
    /// The JSON Schema name of its type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Constants(values) => values.first().map_or("null", type_of),
            Self::Number(numbers) if numbers.are_integers => "integer",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// The values that it lists, if it allows no others.
    pub fn constants(&self) -> Option<&[Value]> {
        match self {
            Self::Constants(values) => Some(values),
            _ => None,
        }
    }
}

/// The limits on a length or a count, both inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Count {
    pub min: u64,
    pub max: Option<u64>,
}

impl Count {
    pub(crate) const ANY: Self = Self::at_least(0);

    pub(crate) const fn at_least(min: u64) -> Self {
        Self { min, max: None }
    }

    pub(crate) const fn between(min: u64, max: u64) -> Self {
        let max = Some(max);
        Self { min, max }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.max.is_some_and(|max| max < self.min)
    }

    /// The limits on what remains after `taken` items.
    pub(crate) fn less(self, taken: u64) -> Self {
        Self {
            min: self.min.saturating_sub(taken),
            max: self.max.map(|max| max.saturating_sub(taken)),
        }
    }
}

/// One end of a range of numbers.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub value: Number,
    pub is_exclusive: bool,
}

/// What a number must satisfy.
#[derive(Clone, Debug, Default)]
pub struct Numbers {
    pub(crate) are_integers: bool,
    pub(crate) low: Option<Bound>,
    pub(crate) high: Option<Bound>,
    pub(crate) multiple_of: Option<Number>,
    pub(crate) excluded: Vec<Value>,
}

/// What a string must satisfy.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    /// In characters.
    pub(crate) length: Count,
    pub(crate) patterns: Vec<String>,
    pub(crate) formats: Vec<String>,
    pub(crate) excluded: Vec<String>,
}

/// What an array must satisfy.
#[derive(Clone, Debug, Default)]
pub struct Array {
    pub(crate) length: Count,
    pub(crate) prefix: Vec<NodeId>,
    pub(crate) rest: NodeId,
}

impl Array {
    /// What is allowed at `index`.
    pub fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }
}

/// What an object must satisfy.
#[derive(Clone, Debug, Default)]
pub struct Object {
    /// The declared members in order, then any that the schema names elsewhere.
    pub properties: Vec<Property>,
    /// The values of undeclared members whose keys match a pattern.
    pub(crate) patterns: Vec<(String, NodeId)>,
    /// The values of all other members.
    pub(crate) others: NodeId,
    /// The keys of undeclared members.
    pub(crate) names: NodeId,
    pub(crate) size: Count,
    /// True if the schema lists members and says nothing of others.
    pub(crate) only_lists_members: bool,
}

/// One member that an object's schema names.
#[derive(Clone, Debug)]
pub struct Property {
    /// Its name.
    pub key: String,
    /// What its value may be.
    pub value: NodeId,
    /// Whether the object must have it.
    pub required: bool,
}
