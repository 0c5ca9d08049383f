//! Reading JSON Schemas, for grammars, drafts and validation.

use serde_json::{Map, Value, json};
use toolsift_stream::type_of;

/// References may form a cycle that consumes no input, so following them needs a bound.
const MAX_REFERENCE_DEPTH: usize = 8;

/// Unions of unions multiply. Past this many branches a value is left open.
const MAX_BRANCHES: usize = 64;

const TYPES: [&str; 6] = ["string", "number", "boolean", "null", "array", "object"];

/// What a local `$ref` of `schema` points to.
pub(crate) fn referenced<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// A schema of one type, with no reference or union left at its top.
#[derive(Clone, Debug)]
pub struct Branch {
    /// Its keywords.
    pub schema: Value,
}

/// One member that an object's schema declares.
pub struct Property<'a> {
    /// Its name.
    pub key: &'a str,
    /// Its schema, or `null` if it is only required.
    pub schema: &'a Value,
    /// Whether the object must have it.
    pub required: bool,
}

impl Branch {
    /// The JSON Schema name of its type.
    pub fn type_name(&self) -> &str {
        self.schema["type"].as_str().unwrap_or_default()
    }

    /// The values that it lists, if it allows no others.
    pub fn constants(&self) -> Option<&[Value]> {
        self.schema["enum"].as_array().map(Vec::as_slice)
    }

    /// The declared members in order, then any that are only required.
    pub fn properties(&self) -> Vec<Property<'_>> {
        let required = self.schema["required"].as_array().into_iter().flatten();
        let required: Vec<&str> = required.filter_map(Value::as_str).collect();
        let declared = &self.schema["properties"];
        let keys = declared
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str);
        let undeclared = required
            .iter()
            .copied()
            .filter(|key| declared.get(key).is_none());
        let property = |key| Property {
            key,
            schema: &declared[key],
            required: required.contains(&key),
        };
        keys.chain(undeclared).map(property).collect()
    }
}

/// Splits `schema` into the alternatives that it allows.
pub fn branches(schema: &Value, root: &Value) -> Vec<Branch> {
    let mut budget = MAX_BRANCHES * MAX_REFERENCE_DEPTH;
    let flat = flatten(schema, root, MAX_REFERENCE_DEPTH, &mut budget);
    flat.into_iter().flat_map(split_by_type).collect()
}

/// The first object that a tool's parameters allow.
pub fn arguments_of(parameters: &Value) -> Branch {
    let object = branches(parameters, parameters)
        .into_iter()
        .find(|branch| branch.type_name() == "object");
    object.unwrap_or_else(|| Branch {
        schema: json!({"type": "object"}),
    })
}

type Keywords = Map<String, Value>;

fn flatten(schema: &Value, root: &Value, depth: usize, budget: &mut usize) -> Vec<Keywords> {
    let Some(own) = schema.as_object().filter(|_| depth > 0 && *budget > 0) else {
        return if *schema == false {
            Vec::new()
        } else {
            vec![Map::new()]
        };
    };
    *budget -= 1;
    let is_plain = |key: &str| {
        !matches!(
            key,
            "$ref" | "allOf" | "anyOf" | "oneOf" | "$defs" | "definitions"
        )
    };
    let plain = own.iter().filter(|(key, _)| is_plain(key));
    let mut flat = vec![
        plain
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    ];

    let conjuncts = schema["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(referenced(schema, root));
    let unions = ["anyOf", "oneOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array());
    for options in conjuncts
        .map(std::slice::from_ref)
        .chain(unions.map(Vec::as_slice))
    {
        let options: Vec<_> = options
            .iter()
            .flat_map(|option| flatten(option, root, depth - 1, budget))
            .collect();
        if flat.len() * options.len() <= MAX_BRANCHES {
            flat = flat
                .iter()
                .flat_map(|base| options.iter().map(move |option| merge(base, option)))
                .collect();
        }
    }
    flat
}

fn merge(base: &Keywords, more: &Keywords) -> Keywords {
    let mut merged = base.clone();
    for (key, value) in more {
        match (key.as_str(), merged.get_mut(key), value) {
            ("properties", Some(Value::Object(all)), Value::Object(more)) => {
                all.extend(more.clone())
            }
            ("required", Some(Value::Array(all)), Value::Array(more)) => all.extend(more.clone()),
            _ => {
                merged.insert(key.clone(), value.clone());
            }
        }
    }
    merged
}

fn split_by_type(mut keywords: Keywords) -> Vec<Branch> {
    if let Some(constant) = keywords.shift_remove("const") {
        keywords.insert("enum".into(), json!([constant]));
    }
    let schema = Value::Object(keywords);
    let types: Vec<&str> = match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ => TYPES.into(),
    };
    let branch = |name: &str| {
        let mut typed = schema.clone();
        typed["type"] = name.into();
        if let Some(constants) = typed.get_mut("enum").and_then(Value::as_array_mut) {
            constants.retain(|constant| has_type(constant, name));
            if constants.is_empty() {
                return None;
            }
        }
        Some(Branch { schema: typed })
    };
    types.into_iter().filter_map(branch).collect()
}

/// A type name that JSON Schema does not know rules nothing out.
pub(crate) fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        _ => type_of(value) == name || !TYPES.contains(&name),
    }
}

/// A pattern, which may match anywhere, as a regular expression for the whole string.
pub(crate) fn whole_string_regex(pattern: &str) -> String {
    let (before, rest) = pattern
        .strip_prefix('^')
        .map_or(("(?s:.*)", pattern), |rest| ("", rest));
    let anchored = rest.strip_suffix('$').filter(|rest| !rest.ends_with('\\'));
    let (body, after) = anchored.map_or((rest, "(?s:.*)"), |body| (body, ""));
    format!("{before}(?:{body}){after}")
}
