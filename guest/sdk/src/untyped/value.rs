//! The text of an unquoted value, and its type.

use crate::byte_set::ByteSet;
use crate::json;
use crate::reader::Reader;
use crate::stops::Stops;
use crate::types::Types;
use crate::wit::Target;

/// How much of a value is looked at to tell early that it is a string.
const TELLING_BYTES: usize = 64;

/// A value's text. It streams once it is sure to be a string, and is held until then.
pub struct Value<'a> {
    reader: &'a Reader,
    types: Types,
    held: Option<String>,
}

impl<'a> Value<'a> {
    /// Starts a value that is one of `types`.
    pub fn new(reader: &'a Reader, types: Types) -> Self {
        let mut value = Self {
            reader,
            types,
            held: Some(String::new()),
        };
        if types == Types::STRING {
            value.held = None;
            reader.write("\"");
        }
        value
    }

    /// Decides that it is a string, and writes what is held.
    pub fn start_string(&mut self) {
        if let Some(held) = self.held.take() {
            self.reader.add("\"");
            self.reader.write_escaped(&held);
        }
    }

    /// Adds the input from `start` to the position.
    pub fn add_since(&mut self, start: usize) {
        let Some(held) = &mut self.held else {
            return self.reader.write_since(start, true);
        };
        self.reader.with_since(start, |text| held.push_str(text));
        if !may_be_literal(held, self.types) {
            self.start_string();
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Whether its text so far is a whole value of a type other than string.
    pub(super) fn is_literal(&self) -> bool {
        self.held.as_deref().and_then(json::literal).is_some()
    }

    pub(super) fn add(&mut self, text: &str) {
        match &mut self.held {
            Some(held) => held.push_str(text),
            None => self.reader.write_escaped(text),
        }
    }

    /// Waits for more of it. See [`Reader::more_argument`].
    pub async fn more(&mut self, stops: &Stops, withheld: &ByteSet) -> bool {
        let (reader, target) = (self.reader, Target::RawArgument);
        match &self.held {
            None => reader.more_argument(target, stops, withheld).await,
            Some(held) if self.types.allows(Types::STRING) && held.len() < TELLING_BYTES => {
                reader.more_until(&ByteSet::ALL).await
            }
            Some(_) => reader.more_until(&stops.bytes).await,
        }
    }

    /// Ends it. With `python_null`, `None` is null even where the schema also allows a string.
    pub fn finish(self, python_null: bool) {
        let may_be_string = self.types != Types::UNKNOWN && self.types.allows(Types::STRING);
        let literal = self.held.as_ref().and_then(|held| {
            let json = json::literal(held)?;
            let found = Types::of(&json);
            let is_other_type = found != Types::STRING && self.types.allows(found);
            (!may_be_string || is_other_type && (python_null || held.trim_ascii() != "None"))
                .then_some(json)
        });
        if let Some(json) = literal {
            let is_encoded = !self.types.allows(Types::STRING) && json.starts_with('"');
            let decoded = is_encoded.then(|| self.reader.decoded(&json, self.types));
            return self.reader.write(&decoded.flatten().unwrap_or(json));
        }
        if let Some(held) = &self.held {
            self.reader.add("\"");
            self.reader.add_escaped(held);
        }
        self.reader.write("\"");
    }
}

/// False once no text that starts like this can be a literal that `types` would take.
fn may_be_literal(text: &str, types: Types) -> bool {
    let start = text[..text.floor_char_boundary(TELLING_BYTES)].trim_ascii();
    let types = if types.allows(Types::STRING) {
        types
    } else {
        Types::UNKNOWN
    };
    match start.bytes().next() {
        None => true,
        Some(b'[' | b'(') => types.allows(Types::ARRAY),
        Some(b'{') => types.allows(Types::OBJECT),
        Some(b'"' | b'\'') => types == Types::UNKNOWN,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => {
            types.allows(Types::INTEGER)
                && start
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(&byte))
        }
        _ => ["true", "True", "false", "False", "null", "None"]
            .iter()
            .any(|word| word.starts_with(start)),
    }
}
