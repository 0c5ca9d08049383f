//! Rewrites what clients send, in older drafts and OpenAPI, as JSON Schema 2019-09 or 2020-12.

use std::collections::HashSet;

use jsonschema::Draft;
use serde_json::{Map, Value, json};

/// Keywords whose values are data.
const DATA: [&str; 5] = ["const", "enum", "default", "examples", "example"];

/// Keywords whose values map names to schemas.
const SCHEMA_MAPS: [&str; 6] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
];

/// Keywords that describe a value and rule none out, but whose wrong type would be an error.
const ANNOTATIONS: [&str; 8] = [
    "$schema",
    "$comment",
    "title",
    "description",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
];

/// Each type, and the names that Python's tools give it.
const TYPE_NAMES: [(&str, &[&str]); 7] = [
    ("string", &["str"]),
    ("number", &["float", "double"]),
    ("integer", &["int"]),
    ("boolean", &["bool"]),
    ("null", &["none"]),
    ("array", &["list", "tuple"]),
    ("object", &["dict"]),
];

/// What a walk through a whole document found.
#[derive(Default)]
pub(crate) struct Survey {
    pub keywords: HashSet<String>,
    pub patterns: HashSet<String>,
    /// The largest limit on a length or a count.
    pub largest_count: u64,
    has_item_list: bool,
}

impl Survey {
    /// Only 2019-09 reads a list under `items` as a tuple, and only 2020-12 reads `prefixItems`.
    pub(crate) fn draft(&self) -> Draft {
        let is_older = self.has_item_list || self.keywords.contains("$recursiveRef");
        if is_older && !self.keywords.contains("prefixItems") {
            Draft::Draft201909
        } else {
            Draft::Draft202012
        }
    }

    fn note(&mut self, keyword: &str, value: &Value) {
        if !self.keywords.contains(keyword) {
            self.keywords.insert(keyword.into());
        }
        match (keyword, value) {
            ("items", Value::Array(_)) => self.has_item_list = true,
            ("pattern", Value::String(pattern)) => self.patterns.extend([pattern.clone()]),
            ("patternProperties", Value::Object(all)) => self.patterns.extend(all.keys().cloned()),
            ("minLength" | "maxLength" | "minItems" | "maxItems", count) => {
                self.largest_count = self.largest_count.max(count.as_u64().unwrap_or_default());
            }
            _ => {}
        }
    }
}

/// Rewrites `schema` and all that it holds. A reference may lead anywhere, so the values of unknown
/// keywords count as schemas too.
pub(crate) fn standardise(schema: &mut Value, survey: &mut Survey) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(all) => return all.iter_mut().for_each(|one| standardise(one, survey)),
        _ => return,
    };
    keywords.retain(|keyword, value| {
        let is_unset = value.is_null() && keyword != "const";
        !is_unset && !ANNOTATIONS.contains(&keyword.as_str())
    });
    standardise_type(keywords);
    standardise_required(keywords);
    standardise_exclusive(keywords, "minimum", "exclusiveMinimum");
    standardise_exclusive(keywords, "maximum", "exclusiveMaximum");
    standardise_anchor(keywords);
    standardise_reference(keywords);
    standardise_nullable(keywords);
    for (keyword, value) in keywords {
        survey.note(keyword, value);
        match value {
            _ if DATA.contains(&keyword.as_str()) || keyword == "dependentRequired" => {}
            Value::Object(named) if SCHEMA_MAPS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|one| standardise(one, survey));
            }
            _ => standardise(value, survey),
        }
    }
}

fn standardise_type(keywords: &mut Map<String, Value>) {
    let names = match keywords.get("type") {
        Some(Value::Array(names)) => names.as_slice(),
        Some(name @ Value::String(_)) => std::slice::from_ref(name),
        _ => return,
    };
    let standard = |name: &Value| {
        let lower_case = name.as_str().unwrap_or("null").to_ascii_lowercase();
        let is_it = |(standard, others): &&(&str, &[&str])| {
            *standard == lower_case || others.contains(&lower_case.as_str())
        };
        let known = TYPE_NAMES.iter().find(is_it);
        known.map_or(lower_case, |(standard, _)| (*standard).into())
    };
    let names = distinct(names.iter().map(standard).map(Value::from));
    if names.contains(&json!("any")) {
        keywords.shift_remove("type");
    } else {
        keywords.insert("type".into(), names.into());
    }
}

/// Draft 3 says `required: true` in the property's own schema.
fn standardise_required(keywords: &mut Map<String, Value>) {
    let mut names = match keywords.get("required") {
        Some(Value::Array(names)) => names.clone(),
        Some(Value::Bool(_)) | None => Vec::new(),
        Some(_) => return,
    };
    let properties = keywords.get("properties").and_then(Value::as_object);
    for (key, property) in properties.into_iter().flatten() {
        if property["required"] == true {
            names.push(key.as_str().into());
        }
    }
    if names.is_empty() {
        keywords.shift_remove("required");
    } else {
        keywords.insert("required".into(), distinct(names).into());
    }
}

/// Draft 4 and OpenAPI 3.0 mark a bound as exclusive with a flag.
fn standardise_exclusive(keywords: &mut Map<String, Value>, inclusive: &str, exclusive: &str) {
    let Some(&Value::Bool(is_exclusive)) = keywords.get(exclusive) else {
        return;
    };
    keywords.shift_remove(exclusive);
    if is_exclusive && let Some(bound) = keywords.shift_remove(inclusive) {
        keywords.insert(exclusive.into(), bound);
    }
}

/// Draft 7 writes an anchor as an `$id` that is only a fragment. Generators put pointers there too.
fn standardise_anchor(keywords: &mut Map<String, Value>) {
    let id = keywords.get("$id").and_then(Value::as_str);
    let Some(name) = id.and_then(|id| id.strip_prefix('#')).map(String::from) else {
        return;
    };
    keywords.shift_remove("$id");
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) && !name.contains('/') {
        keywords.insert("$anchor".into(), name.into());
    }
}

/// Generators put names such as `List[Pet]` into a pointer as they are, which no URI allows.
fn standardise_reference(keywords: &mut Map<String, Value>) {
    let Some(Value::String(uri)) = keywords.get_mut("$ref") else {
        return;
    };
    let Some(pointer) = uri.strip_prefix('#') else {
        return;
    };
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"%/~$-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    *uri = format!("#{}", pointer.bytes().map(escape).collect::<String>());
}

/// OpenAPI's `nullable: true` allows null whatever else the schema says.
fn standardise_nullable(keywords: &mut Map<String, Value>) {
    if keywords.shift_remove("nullable") != Some(true.into()) {
        return;
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(all)) = keywords.get_mut(keyword)
            && !all.contains(&null)
        {
            all.push(null);
        }
    }
    let for_any_type: Map<String, Value> = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"]
        .into_iter()
        .filter_map(|keyword| keywords.shift_remove_entry(keyword))
        .collect();
    if !for_any_type.is_empty() {
        keywords.insert("anyOf".into(), json!([for_any_type, {"type": "null"}]));
    }
}

fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    let values = values.into_iter();
    values.filter(|value| seen.insert(value.clone())).collect()
}
