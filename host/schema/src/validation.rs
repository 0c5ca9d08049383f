//! Checks what the model wrote, and finds where in its text a fault starts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{Draft, Validator};
use serde_json::Value;
use serde_json::value::RawValue;
use toolsift_stream::type_of;

use crate::reading::comparable;
use crate::{Branch, NodeId, Schema};

/// Errors quote the schema, which may be long.
const MAX_MESSAGE_BYTES: usize = 500;

/// The first place where JSON text breaks its schema.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The path to the value, and what is wrong with it.
    pub message: String,
    /// The byte at which the text has to be written again. A value starts there.
    pub offset: usize,
    /// Values that would be wrong there too.
    pub avoid: Vec<Value>,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl Fault {
    pub(crate) fn of_whole(cause: impl ToString) -> Self {
        Self {
            message: cause.to_string(),
            offset: 0,
            avoid: Vec::new(),
        }
    }

    fn at(json: &str, path: &[Step], what: &str, avoid: Vec<Value>) -> Self {
        let steps = path.iter().map(|step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Index(index) => format!("[{index}]"),
        });
        let value = path.iter().try_fold(json.trim_start(), part);
        Self {
            message: shortened(format!("${}{what}", steps.collect::<String>())),
            offset: value.map_or(0, |value| value.as_ptr().addr() - json.as_ptr().addr()),
            avoid,
        }
    }
}

enum Step {
    Key(String),
    Index(usize),
}

/// The text of a member or an item of `json`.
fn part<'a>(json: &'a str, step: &Step) -> Option<&'a str> {
    let value: &RawValue = match step {
        Step::Key(key) => serde_json::from_str::<BTreeMap<String, _>>(json)
            .ok()?
            .remove(key)?,
        Step::Index(index) => serde_json::from_str::<Vec<&RawValue>>(json)
            .ok()?
            .get(*index)?,
    };
    Some(value.get())
}

fn shortened(mut message: String) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push('…');
    }
    message
}

/// A reference to another document is an error: nothing is ever fetched.
pub(crate) fn build(document: &Value, draft: Draft) -> Result<Validator, String> {
    let options = jsonschema::options().with_draft(draft).offline();
    let built = options.should_validate_formats(true).build(document);
    built.map_err(|error| match error.instance_path().as_str() {
        "" => shortened(error.to_string()),
        place => shortened(format!("at {place}, {error}")),
    })
}

pub(crate) fn validate(validator: &Validator, json: &str) -> Result<(), Fault> {
    let value: Value = serde_json::from_str(json).map_err(Fault::of_whole)?;
    let Err(error) = validator.validate(&value) else {
        return Ok(());
    };
    let steps = error.instance_path().segments().map(|step| match step {
        LocationSegment::Property(key) => Step::Key(key.into()),
        LocationSegment::Index(index) => Step::Index(index),
    });
    let mut path: Vec<Step> = steps.collect();
    let mut avoid = vec![error.instance().clone().into_owned()];
    let what = match (error.kind(), &**error.instance()) {
        (ValidationErrorKind::Required { property }, _) => {
            format!(".{} is missing", property.as_str().unwrap_or_default())
        }
        (ValidationErrorKind::AdditionalProperties { unexpected }, _) if !unexpected.is_empty() => {
            format!(".{} is not allowed", unexpected[0])
        }
        (ValidationErrorKind::FalseSchema, _) => " is not allowed".into(),
        (ValidationErrorKind::UniqueItems, Value::Array(items)) => {
            let mut seen = HashSet::new();
            if let Some(index) = items.iter().position(|item| !seen.insert(comparable(item))) {
                path.push(Step::Index(index));
                avoid = items[..index].to_vec();
            }
            " does not satisfy `uniqueItems`".into()
        }
        (kind, _) => format!(" does not satisfy `{}`", kind.keyword()),
    };
    Err(Fault::at(json, &path, &what, avoid))
}

pub(crate) fn check_types(schema: &Schema, json: &str) -> Result<(), Fault> {
    let value = serde_json::from_str(json).map_err(Fault::of_whole)?;
    let mut path = Vec::new();
    if has_declared_types(schema, &value, [schema.root()].into(), &mut path) {
        return Ok(());
    }
    let what = " does not satisfy `type`";
    Err(Fault::at(json, &path, what, Vec::new()))
}

/// Whether one of `nodes` allows the type of `value`, and likewise for its parts. If not, `path`
/// leads to the value at fault.
fn has_declared_types(
    schema: &Schema,
    value: &Value,
    nodes: BTreeSet<NodeId>,
    path: &mut Vec<Step>,
) -> bool {
    let declared = nodes.iter().flat_map(|&node| schema.branches(node));
    if nodes.contains(&NodeId::ANY) || declared.clone().next().is_none() {
        return true;
    }
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let fits = |branch: &&Branch| match branch.type_name() {
        "number" => value.is_number(),
        "integer" => is_whole,
        name => name == type_of(value),
    };
    let branches: Vec<&Branch> = declared.filter(fits).collect();
    let mut check_part = |step: Step, part: &Value| {
        let nodes = branches.iter().map(|branch| node_of(branch, &step, part));
        let nodes = nodes.collect();
        path.push(step);
        has_declared_types(schema, part, nodes, path) && path.pop().is_some()
    };
    match value {
        _ if branches.is_empty() => false,
        Value::Array(items) => {
            (items.iter().enumerate()).all(|(index, item)| check_part(Step::Index(index), item))
        }
        Value::Object(members) => {
            (members.iter()).all(|(key, member)| check_part(Step::Key(key.clone()), member))
        }
        _ => true,
    }
}

fn node_of(branch: &Branch, step: &Step, part: &Value) -> NodeId {
    match (branch, step) {
        (Branch::Array(array), Step::Index(index)) => array.item(*index),
        (Branch::Object(object), Step::Key(key)) => {
            match object.properties.iter().find(|known| known.key == *key) {
                // Models write null for an optional argument that they have no value for.
                Some(property) if property.required || !part.is_null() => property.value,
                None if object.patterns.is_empty() => object.others,
                _ => NodeId::ANY,
            }
        }
        _ => NodeId::ANY,
    }
}
