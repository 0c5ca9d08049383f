//! Joins what several schemas demand of a value's type, of its constants, and of strings and numbers.

use std::collections::HashSet;

use serde_json::Value;
use toolsift_stream::type_of;

use super::alternatives::{Demand, list, names};
use crate::branch::{Bound, Branch, Count, Numbers, Strings};

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "null", "array", "object",
];

/// The schemas among `demands`.
pub(super) fn schemas<'a>(demands: &[Demand<'a>]) -> impl Iterator<Item = &'a Value> {
    demands.iter().filter_map(|demand| match demand {
        Demand::Keywords(schema) => Some(*schema),
        _ => None,
    })
}

/// The values of one keyword among `demands`.
pub(super) fn values<'a>(demands: &[Demand<'a>], keyword: &str) -> impl Iterator<Item = &'a Value> {
    schemas(demands).filter_map(move |schema| schema.get(keyword))
}

/// A form of `value` that is equal where JSON Schema says so, as for 1 and 1.0.
pub(crate) fn comparable(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().filter(|float| float.fract() == 0.0);
            let integer = float.and_then(|float| serde_json::Number::from_i128(float as i128));
            integer.unwrap_or_else(|| number.clone()).into()
        }
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| (key.clone(), comparable(member)))
            .collect(),
        _ => value.clone(),
    }
}

/// The types that are allowed, in the order of the first list. An unknown name rules nothing out.
pub(super) fn types<'a>(demands: &[Demand<'a>]) -> Vec<&'a str> {
    let is_known = |listed: &&Value| {
        names(listed).next().is_some() && names(listed).all(|name| TYPES.contains(&name))
    };
    let lists: Vec<&Value> = values(demands, "type").filter(is_known).collect();
    let covers = |listed: &Value, wanted: &str| {
        names(listed).any(|name| name == wanted || (name, wanted) == ("number", "integer"))
    };
    let mut types: Vec<&str> = lists.iter().take(1).flat_map(|all| names(all)).collect();
    if types.is_empty() && values(demands, "properties").next().is_some() {
        types.push("object");
    }
    for name in TYPES {
        if !types.contains(&name) {
            types.push(name);
        }
    }
    types.retain(|name| {
        let excludes =
            |demand: &Demand| matches!(demand, Demand::NotOfType(listed) if covers(listed, name));
        lists.iter().all(|listed| covers(listed, name)) && !demands.iter().any(excludes)
    });
    if types.contains(&"number") {
        types.retain(|name| *name != "integer");
    }
    types
}

fn excluded<'a>(demands: &[Demand<'a>]) -> impl Iterator<Item = &'a Value> {
    demands.iter().flat_map(|demand| match demand {
        Demand::NotAmong(values) => *values,
        _ => &[],
    })
}

/// The values that every `enum` and `const` lists, if there is one.
pub(super) fn listed<'a>(demands: &[Demand<'a>]) -> Option<Vec<&'a Value>> {
    let enums = values(demands, "enum").filter(|all| all.is_array());
    let constants = values(demands, "const").map(std::slice::from_ref);
    let mut lists = constants.chain(enums.map(list));
    let mut common: Vec<&Value> = lists.next()?.iter().collect();
    for other in lists {
        let other: HashSet<Value> = other.iter().map(comparable).collect();
        common.retain(|value| other.contains(&comparable(value)));
    }
    Some(common)
}

/// Those of `candidates` that have this type and are not excluded.
pub(super) fn constants(demands: &[Demand], candidates: &[&Value], name: &str) -> Vec<Branch> {
    let excluded: HashSet<Value> = excluded(demands).map(comparable).collect();
    let (length, range) = (count(demands, "Length"), numbers(demands, false));
    let is_allowed = |value: &Value| match value {
        _ if excluded.contains(&comparable(value)) => false,
        Value::String(text) => {
            let size = text.chars().count() as u64;
            size >= length.min && length.max.is_none_or(|max| size <= max)
        }
        Value::Number(number) => {
            let float = |bound: &Bound| bound.value.as_f64();
            (range.low.iter()).all(|low| number.as_f64() >= float(low))
                && (range.high.iter()).all(|high| number.as_f64() <= float(high))
        }
        _ => true,
    };
    let is_whole = |value: &Value| value.as_f64().is_some_and(|float| float.fract() == 0.0);
    let of_type = |own: &&str| {
        // 1.0 may be written as 1, and an integer must be.
        let spellings = |value: &&Value| {
            let as_given = (value.is_f64() && name == "number").then(|| (*value).clone());
            let plain = comparable(value);
            as_given
                .filter(|given| *given != plain)
                .into_iter()
                .chain([plain])
        };
        let all = candidates.iter().flat_map(spellings);
        let fits = |value: &Value| type_of(value) == *own && (name != "integer" || is_whole(value));
        let found: Vec<Value> = all.filter(fits).filter(is_allowed).collect();
        (!found.is_empty()).then_some(Branch::Constants(found))
    };
    match name {
        "number" | "integer" => ["integer", "number"].iter().filter_map(of_type).collect(),
        _ => of_type(&name).into_iter().collect(),
    }
}

/// The tightest limits of a pair of keywords, such as `minItems` and `maxItems` for "Items".
pub(super) fn count(demands: &[Demand], unit: &str) -> Count {
    let limits = |keyword: String| -> Vec<u64> {
        let all = values(demands, &keyword).filter_map(Value::as_f64);
        all.map(|limit| limit as u64).collect()
    };
    Count {
        min: limits(format!("min{unit}")).into_iter().max().unwrap_or(0),
        max: limits(format!("max{unit}")).into_iter().min(),
    }
}

pub(super) fn strings(demands: &[Demand]) -> Strings {
    let text = |value: &Value| value.as_str().map(String::from);
    Strings {
        length: count(demands, "Length"),
        patterns: values(demands, "pattern").filter_map(text).collect(),
        formats: values(demands, "format").filter_map(text).collect(),
        excluded: excluded(demands).filter_map(text).collect(),
    }
}

pub(super) fn numbers(demands: &[Demand], are_integers: bool) -> Numbers {
    // The tightest bound is the one furthest in `direction`.
    let tightest = |inclusive: &str, exclusive: &str, direction: f64| {
        let mut bounds = Vec::new();
        for (keyword, is_exclusive) in [(inclusive, false), (exclusive, true)] {
            let all = values(demands, keyword).filter_map(Value::as_number);
            bounds.extend(all.cloned().map(|value| Bound {
                value,
                is_exclusive,
            }));
        }
        let reach = |bound: &Bound| bound.value.as_f64().unwrap_or_default() * direction;
        (bounds.into_iter()).max_by(|a, b| reach(a).total_cmp(&reach(b)))
    };
    let is_positive = |step: &&Value| step.as_f64().is_some_and(|step| step > 0.0);
    let step = values(demands, "multipleOf").find(is_positive);
    let excluded = excluded(demands).filter(|value| value.is_number());
    Numbers {
        are_integers,
        low: tightest("minimum", "exclusiveMinimum", 1.0),
        high: tightest("maximum", "exclusiveMaximum", -1.0),
        multiple_of: step.and_then(Value::as_number).cloned(),
        excluded: excluded.map(comparable).collect(),
    }
}
