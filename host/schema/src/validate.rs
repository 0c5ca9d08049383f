//! Checks what the model wrote against the schema that it had to follow.

use std::cell::Cell;

use llguidance::derivre::Regex;
use serde_json::{Map, Value};

use crate::branches::{has_type, referenced, whole_string_regex};

/// References and unions can recurse and multiply without reading any of the value.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 1_000_000;

/// Names the first place where `value` breaks `schema`. Keywords not known here rule nothing out.
pub fn validate(value: &Value, schema: &Value) -> Result<(), String> {
    let validator = Validator {
        root: schema,
        steps: Cell::new(0),
    };
    validator
        .check(value, schema, 0)
        .map_err(|fault| format!("${fault}"))
}

struct Validator<'a> {
    root: &'a Value,
    steps: Cell<usize>,
}

/// An error is the rest of the path to the fault, then the fault.
type Verdict = Result<(), String>;

fn require(holds: bool, keyword: &str) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(format!(" does not satisfy `{keyword}`"))
    }
}

fn list<'a>(schema: &'a Value, keyword: &str) -> Option<&'a Vec<Value>> {
    schema[keyword].as_array()
}

fn within(size: f64, schema: &Value, [least, most]: [&str; 2]) -> Verdict {
    require(
        schema[least].as_f64().is_none_or(|least| size >= least),
        least,
    )?;
    require(schema[most].as_f64().is_none_or(|most| size <= most), most)
}

fn equal(a: &Value, b: &Value) -> bool {
    a == b || (a.is_number() && a.as_f64() == b.as_f64())
}

impl Validator<'_> {
    fn check(&self, value: &Value, schema: &Value, depth: usize) -> Verdict {
        if depth > MAX_DEPTH || self.steps.replace(self.steps.get() + 1) > MAX_STEPS {
            return Err(" has a schema that is too complex to check".into());
        }
        if *schema == false {
            return Err(" is not allowed".into());
        }
        let check = |schema| self.check(value, schema, depth + 1);
        let fits = |name: &Value| name.as_str().is_none_or(|name| has_type(value, name));
        require(
            list(schema, "type").map_or(fits(&schema["type"]), |names| names.iter().any(fits)),
            "type",
        )?;
        require(
            schema
                .get("const")
                .is_none_or(|constant| equal(value, constant)),
            "const",
        )?;
        require(
            list(schema, "enum").is_none_or(|all| all.iter().any(|one| equal(value, one))),
            "enum",
        )?;
        list(schema, "allOf")
            .into_iter()
            .flatten()
            .chain(referenced(schema, self.root))
            .try_for_each(check)?;
        // As in the grammar, `oneOf` asks for one match at least.
        for union in ["anyOf", "oneOf"] {
            require(
                list(schema, union).is_none_or(|all| all.iter().any(|one| check(one).is_ok())),
                union,
            )?;
        }
        match value {
            Value::Number(number) => check_number(number.as_f64().unwrap_or_default(), schema),
            Value::String(text) => check_string(text, schema),
            Value::Array(items) => self.check_array(items, schema, depth + 1),
            Value::Object(members) => self.check_object(members, schema, depth + 1),
            Value::Null | Value::Bool(_) => Ok(()),
        }
    }

    fn check_array(&self, items: &[Value], schema: &Value, depth: usize) -> Verdict {
        within(items.len() as f64, schema, ["minItems", "maxItems"])?;
        if schema["uniqueItems"] == true {
            let distinct: std::collections::HashSet<&Value> = items.iter().collect();
            require(distinct.len() == items.len(), "uniqueItems")?;
        }
        items.iter().enumerate().try_for_each(|(index, item)| {
            let own = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            self.check(item, own, depth)
                .map_err(|fault| format!("[{index}]{fault}"))
        })
    }

    fn check_object(&self, members: &Map<String, Value>, schema: &Value, depth: usize) -> Verdict {
        within(
            members.len() as f64,
            schema,
            ["minProperties", "maxProperties"],
        )?;
        let mut required = list(schema, "required")
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        if let Some(missing) = required.find(|key| !members.contains_key(*key)) {
            return Err(format!(".{missing} is missing"));
        }
        members.iter().try_for_each(|(key, member)| {
            let mut patterns = schema["patternProperties"]
                .as_object()
                .into_iter()
                .flatten();
            let by_pattern = || Some(patterns.find(|(pattern, _)| matches(pattern, key))?.1);
            let own = schema["properties"].get(key).or_else(by_pattern);
            let own = own.unwrap_or(&schema["additionalProperties"]);
            self.check(member, own, depth)
                .map_err(|fault| format!(".{key}{fault}"))
        })
    }
}

fn check_number(number: f64, schema: &Value) -> Verdict {
    within(number, schema, ["minimum", "maximum"])?;
    let holds = |keyword: &str, test: &dyn Fn(f64) -> bool| {
        require(schema[keyword].as_f64().is_none_or(test), keyword)
    };
    holds("exclusiveMinimum", &|bound| number > bound)?;
    holds("exclusiveMaximum", &|bound| number < bound)?;
    holds("multipleOf", &|step| {
        (number / step - (number / step).round()).abs() < 1e-6
    })
}

fn check_string(text: &str, schema: &Value) -> Verdict {
    within(
        text.chars().count() as f64,
        schema,
        ["minLength", "maxLength"],
    )?;
    require(
        schema["pattern"]
            .as_str()
            .is_none_or(|pattern| matches(pattern, text)),
        "pattern",
    )
}

/// A pattern that does not compile, such as one that looks ahead, matches everything.
fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(&whole_string_regex(pattern)).map_or(true, |mut regex| regex.is_match(text))
}
