//! Random schemas, and values that often fit them. Nothing here shares code with the grammars.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "ab", "k_1", "é \"q\""];
const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "null", "array", "object",
];

#[rustfmt::skip]
const PATTERNS: [&str; 24] = [
    "^README|\\.py$", "^[A-Z]{3}-\\d{2}$", "^(?!\\.)[a-z]+@[a-z]+\\.com$", "^(?!.*\\.\\.)[\\w.]*$", "a", "^a*$", "^$", "b$",
    "^(?=.*\\d)(?=.*[A-Z]).{4,}$", "(^|,)b(,|$)", "^(a|b?)*$", "^(.)\\1", "\\bmain\\b", "(?<=a)b", "^[^\"]*$", "\"", "\\\\",
    "^\\p{L}+$", "^\\S+\\s\\S+$", "^k_", "^(?!(a)\\1)", "^.?$", "\\n", "^[à-ÿ😀]",
];

#[rustfmt::skip]
const STRINGS: [&str; 26] = [
    "", "a", "aa", "ab", "b", "a,b", "README.md", "main.py", "ABC-12", "bob@x.com", ".a", "a..b", "Pa55", "say \"hi\"", "C:\\x",
    "one\ntwo", "é", "éa", "😀", "\u{1}\u{7f}", "k_1", "12", "[1]", "null", "<b>", "tab\there",
];

#[rustfmt::skip]
const FORMATS: [(&str, &[&str]); 11] = [
    ("date", &["2024-02-29", "2000-02-29", "1999-12-31"]),
    ("time", &["23:59:60Z", "08:30:06.25-08:00"]),
    ("date-time", &["1963-06-19t08:30:06.283185z", "2027-01-31T00:00:00+01:00"]),
    ("duration", &["P4DT12H30M5S", "P2W", "PT0S"]),
    ("email", &["te~st@example.com", "\"joe bloggs\"@example.com", "joe@[127.0.0.1]"]),
    ("hostname", &["www.example.com", "h0st"]),
    ("ipv4", &["192.168.0.1"]),
    ("ipv6", &["::1", "::", "1:2:3:4:5:6:7::", "1::d6:192.168.0.1"]),
    ("uuid", &["2EB8AA08-aa98-11ea-b4aa-73b441d16380"]),
    ("uri", &["http://[::1]:80/a%20b?q=1#x", "urn:a:b"]),
    ("no-such-format", &["a"]),
];

#[rustfmt::skip]
const NUMBERS: [f64; 22] = [
    0.0, 1.0, -1.0, 2.0, 3.0, 7.0, 9.0, 10.0, 15.0, 99.0, 100.0, 1203.0, -18.0, -250.0, 1e15, 0.5, -0.5, 0.25, 0.05, 1.5, 10.125, -2.75,
];
const STEPS: [f64; 7] = [1.0, 3.0, 5.0, 0.5, 0.25, 0.01, 1.5];

pub struct Generator(pub Rng);

fn number(value: f64) -> Value {
    match value.fract() == 0.0 {
        true => json!(value as i64),
        false => json!(value),
    }
}

impl Generator {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.0.usize(..all.len())]
    }

    fn several(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.0.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn by_key(&mut self, keys: &[&str], mut make: impl FnMut(&mut Self) -> Value) -> Value {
        let members = 0..self.0.usize(1..=3);
        members.map(|_| (self.pick(keys), make(self))).collect()
    }

    /// A document whose references, to itself and to its definitions, may recurse.
    pub fn document(&mut self) -> Value {
        let definitions = json!({"x": self.schema(1), "y": self.schema(2), "top": self.schema(3)});
        json!({"$ref": "#/$defs/top", "$defs": definitions})
    }

    fn schema(&mut self, depth: usize) -> Value {
        let part = |this: &mut Self| match this.0.u8(..14) {
            _ if depth == 0 => json!({"type": this.pick(&TYPES)}),
            0 => json!(this.0.bool()),
            1 => json!({"$ref": this.pick(&["#/$defs/x", "#/$defs/y", "#/$defs/top"])}),
            _ => this.schema(depth - 1),
        };
        let keys = |this: &mut Self| this.several(2, |this| this.pick(&KEYS).into());
        let name = self.pick(&["string", "number", "integer", "array", "object", "object"]);
        let mut schema = match self.0.u8(..8) {
            0 => json!({}),
            1 => json!({"type": [name, self.pick(&TYPES)]}),
            _ => json!({"type": name}),
        };
        let own: &[&str] = match name {
            "string" => &["minLength", "maxLength", "pattern", "pattern", "format"],
            "array" => &[
                "items",
                "items",
                "prefixItems",
                "minItems",
                "maxItems",
                "uniqueItems",
                "contains",
            ],
            "object" => &[
                "properties",
                "properties",
                "properties",
                "required",
                "required",
                "additionalProperties",
                "patternProperties",
                "propertyNames",
                "minProperties",
                "maxProperties",
                "dependentRequired",
                "dependentSchemas",
                "unevaluatedProperties",
            ],
            _ => &[
                "minimum",
                "maximum",
                "exclusiveMinimum",
                "exclusiveMaximum",
                "multipleOf",
            ],
        };
        let general = [
            "anyOf", "oneOf", "allOf", "not", "if", "enum", "const", "nullable",
        ];
        for _ in 0..self.0.usize(1..=4) {
            let is_general = self.0.u8(..5) == 0;
            let keyword = self.pick(if is_general { &general } else { own });
            schema[keyword] = match keyword {
                "pattern" => self.pick(&PATTERNS).into(),
                "format" => self.pick(&FORMATS).0.into(),
                "minLength" | "minItems" | "minProperties" => self.0.u8(..3).into(),
                "maxLength" => self.0.u8(..12).into(),
                "maxItems" | "maxProperties" => self.0.u8(..4).into(),
                "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                    number(self.pick(&NUMBERS))
                }
                "multipleOf" => number(self.pick(&STEPS)),
                "uniqueItems" | "nullable" => true.into(),
                "required" => keys(self),
                "dependentRequired" => json!({self.pick(&KEYS): [self.pick(&KEYS)]}),
                "properties" | "dependentSchemas" => self.by_key(&KEYS, part),
                "patternProperties" => self.by_key(&PATTERNS, part),
                "propertyNames" => json!({"pattern": self.pick(&PATTERNS)}),
                "additionalProperties" | "unevaluatedProperties" if self.0.bool() => false.into(),
                "oneOf" if self.0.bool() => self.several(3, |this| json!({"required": keys(this)})),
                "anyOf" | "oneOf" | "allOf" | "prefixItems" => self.several(3, part),
                "enum" => self.several(4, |this| this.any_value(1)),
                "const" => self.any_value(1),
                "if" => {
                    schema["then"] = part(self);
                    schema["else"] = part(self);
                    let key = self.pick(&KEYS);
                    json!({"properties": {key: {"type": self.pick(&TYPES)}}, "required": keys(self)})
                }
                _ => part(self),
            };
        }
        schema
    }

    fn any_value(&mut self, depth: usize) -> Value {
        self.value(&Value::Null, &Value::Null, depth)
    }

    /// A value that follows the outline of `schema`. Whether it is valid is for the validator to say.
    pub fn value(&mut self, schema: &Value, document: &Value, depth: usize) -> Value {
        let inner = depth.saturating_sub(1);
        if let Some(pointer) = schema["$ref"].as_str().filter(|_| depth > 0) {
            return self.value(document.pointer(&pointer[1..]).unwrap(), document, inner);
        }
        let mut one_of = |keyword| {
            let all = schema[keyword].as_array()?;
            (self.0.u8(..4) > 0).then(|| &all[self.0.usize(..all.len())])
        };
        if let Some(constant) = schema.get("const").or(one_of("enum")) {
            return constant.clone();
        }
        let option = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .find_map(&mut one_of);
        let name = one_of("type").unwrap_or(&schema["type"]).as_str();
        if let Some(option) = option.filter(|_| self.0.bool()) {
            return self.value(option, document, depth);
        }
        let name = name.filter(|_| self.0.u8(..8) > 0);
        match name.unwrap_or_else(|| self.pick(&TYPES)) {
            "string" => match FORMATS.iter().find(|(name, _)| schema["format"] == *name) {
                Some((_, examples)) => self.pick(examples).into(),
                None => self.pick(&STRINGS).into(),
            },
            "number" | "integer" => number(self.pick(&NUMBERS)),
            "boolean" => self.0.bool().into(),
            "array" => {
                let own = |index| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                let indices = 0..self.0.usize(..=depth.min(3));
                indices
                    .map(|index| self.value(own(index), document, inner))
                    .collect()
            }
            "object" => {
                let mut members = Map::new();
                let required = schema["required"].as_array().into_iter().flatten();
                let mut keys: Vec<&str> = required.filter_map(Value::as_str).collect();
                keys.extend((0..self.0.usize(..=depth.min(2))).map(|_| self.pick(&KEYS)));
                for key in keys {
                    let own = schema["properties"]
                        .get(key)
                        .unwrap_or(&schema["additionalProperties"]);
                    members.insert(key.into(), self.value(own, document, inner));
                }
                members.into()
            }
            _ => Value::Null,
        }
    }
}

/// `value` with the members of its objects in every order, unless that is more than `most` ways.
pub fn orderings(value: &Value, most: usize) -> Option<Vec<Value>> {
    let mut all = Vec::new();
    match value {
        Value::Array(items) if !items.is_empty() => {
            for rest in orderings(&items[1..].into(), most)? {
                for first in orderings(&items[0], most)? {
                    all.push([&[first], &rest.as_array().unwrap()[..]].concat().into());
                }
            }
        }
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                let mut others = members.clone();
                others.shift_remove(key);
                for rest in orderings(&others.into(), most)? {
                    for first in orderings(member, most)? {
                        let mut ordered = rest.as_object().unwrap().clone();
                        ordered.shift_insert(0, key.clone(), first);
                        all.push(ordered.into());
                    }
                }
            }
        }
        _ => all.push(value.clone()),
    }
    (all.len() <= most).then_some(all)
}
