//! How a model writes calls. `wit/descriptions.wit` is the reference.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;
use serde_json::{Map, Value};

/// The text around and between calls, whitespace included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Framing {
    /// Precedes the first call.
    pub calls_open: String,
    /// Precedes each call's arguments. `{name}` stands for the tool, `{index}` for a counter.
    pub call_open: String,
    /// How the arguments are written.
    pub arguments: ArgumentStyle,
    /// Follows each call's arguments.
    pub call_close: String,
    /// Stands between two calls.
    pub call_separator: String,
    /// Follows the last call.
    pub calls_close: String,
    /// False if a turn holds one call at most.
    pub parallel: bool,
}

/// How a call's arguments are written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentStyle {
    /// One JSON object.
    Json,
    /// Each argument in a frame of its own.
    Members(MemberStyle),
}

/// The frames of separately written arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberStyle {
    /// The frame of a value that is written as JSON.
    pub value: Frame,
    /// The frame of a string that is written unescaped. Absent if strings are JSON too.
    pub raw_string: Option<Frame>,
    /// Stands between two arguments.
    pub separator: String,
    /// False if the model writes arrays and objects in a syntax of its own.
    pub nested_json: bool,
}

/// The text around one value. `{key}` stands for the argument's name, and `{type}` for the JSON
/// Schema name of the value's type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// Precedes the value.
    pub open: String,
    /// Follows the value.
    pub close: String,
}

impl Framing {
    /// Writes calls, given as names and arguments, the way the model would. Arrays and objects come
    /// out as JSON even where [`MemberStyle::nested_json`] is false.
    pub fn render(&self, calls: &[(&str, &Map<String, Value>)]) -> String {
        if calls.is_empty() {
            return String::new();
        }
        let calls: Vec<String> = (calls.iter().enumerate())
            .map(|(index, (name, arguments))| {
                self.open_call(name, index) + &self.arguments.render(arguments) + &self.call_close
            })
            .collect();
        self.calls_open.clone() + &calls.join(&self.call_separator) + &self.calls_close
    }

    /// [`call_open`](Self::call_open), filled in.
    pub fn open_call(&self, name: &str, index: usize) -> String {
        fill_call(&self.call_open, name, index)
    }
}

impl ArgumentStyle {
    fn render(&self, arguments: &Map<String, Value>) -> String {
        let Self::Members(style) = self else {
            return spaced_json(arguments);
        };
        let members: Vec<String> = (arguments.iter())
            .map(|(key, value)| style.render(key, value))
            .collect();
        members.join(&style.separator)
    }
}

impl MemberStyle {
    fn render(&self, key: &str, value: &Value) -> String {
        let (frame, text) = match (&self.raw_string, value) {
            (Some(frame), Value::String(text)) => (frame, text.clone()),
            _ => (&self.value, spaced_json(value)),
        };
        let frame = frame.fill(key, type_of(value));
        frame.open + &text + &frame.close
    }
}

impl Frame {
    /// The frame of one argument.
    pub fn fill(&self, key: &str, type_name: &str) -> Frame {
        // The key goes in last, so that braces in it stay text.
        let fill = |text: &str| text.replace("{type}", type_name).replace("{key}", key);
        Frame {
            open: fill(&self.open),
            close: fill(&self.close),
        }
    }
}

pub(crate) fn fill_call(pattern: &str, name: &str, index: usize) -> String {
    // The name goes in last, so that braces in it stay text.
    pattern
        .replace("{index}", &index.to_string())
        .replace("{name}", name)
}

/// The JSON Schema name of a value's type, which is what a frame's `{type}` stands for.
pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// JSON with a space after each `:` and `,`, as chat templates write it.
fn spaced_json(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    value
        .serialize(&mut serde_json::Serializer::with_formatter(
            &mut json, Spaced,
        ))
        .expect("JSON values always serialise");
    String::from_utf8(json).expect("JSON is UTF-8")
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
