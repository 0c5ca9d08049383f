//! The `tojson` of chat templates, which is Python's `json.dumps`.

use std::io::{self, Write};

use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind, State, Value};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::guard::GUARD;

const MAX_INDENT: usize = 64;

pub(super) fn tojson(
    state: &State,
    value: &Value,
    ensure_ascii: Option<Value>,
    options: Kwargs,
) -> Result<String, Error> {
    let ensure_ascii = ensure_ascii
        .or(options.get("ensure_ascii")?)
        .is_some_and(|on| on.is_true());
    let indent = options
        .get::<Option<Value>>("indent")?
        .map(|indent| match indent.as_str() {
            Some(text) => text.to_owned(),
            None => " ".repeat(indent.as_usize().unwrap_or_default().min(MAX_INDENT)),
        });
    let mut style = Style::new(indent, ensure_ascii);
    if let Some(separators) = options.get::<Option<Value>>("separators")? {
        style.item_separator = separators.get_item_by_index(0)?.to_string();
        style.key_separator = separators.get_item_by_index(1)?.to_string();
    }
    let sort_keys = options
        .get::<Option<bool>>("sort_keys")?
        .unwrap_or_default();
    options.assert_all_used()?;

    let text = if sort_keys {
        serde_json::to_value(value).and_then(|mut sorted| {
            sorted.sort_all_objects();
            write(&sorted, style)
        })
    } else {
        write(value, style)
    };
    let text = text.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
    state.consume_fuel(text.len() as u64 / 64)?;
    Ok(text)
}

/// `value` as `json.dumps` writes it by default, except that non-ASCII text stays unescaped.
pub fn dumps(value: &serde_json::Value) -> String {
    write(value, Style::new(None, false)).expect("a JSON value can be written to memory")
}

fn write(value: &impl Serialize, style: Style) -> serde_json::Result<String> {
    let mut bytes = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut bytes, style))?;
    Ok(String::from_utf8(bytes).expect("JSON is written as UTF-8"))
}

struct Style {
    indent: Option<String>,
    item_separator: String,
    key_separator: String,
    ensure_ascii: bool,
    depth: usize,
    has_items: bool,
}

impl Style {
    fn new(indent: Option<String>, ensure_ascii: bool) -> Self {
        let item_separator = if indent.is_some() { "," } else { ", " }.into();
        Self {
            indent,
            item_separator,
            key_separator: ": ".into(),
            ensure_ascii,
            depth: 0,
            has_items: false,
        }
    }

    fn new_line(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        match &self.indent {
            Some(indent) => write!(out, "\n{}", indent.repeat(self.depth)),
            None => Ok(()),
        }
    }

    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.has_items = false;
        out.write_all(bracket)
    }

    fn item(&mut self, out: &mut (impl Write + ?Sized), first: bool) -> io::Result<()> {
        if !first {
            out.write_all(self.item_separator.as_bytes())?;
        }
        self.has_items = true;
        self.new_line(out)
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.has_items {
            self.new_line(out)?;
        }
        // Whatever holds the closed value has at least this item.
        self.has_items = true;
        out.write_all(bracket)
    }
}

impl Formatter for Style {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(self.key_separator.as_bytes())
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        out.write_all(super::python::float(value).as_bytes())
    }

    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if !self.ensure_ascii {
            return out.write_all(text.as_bytes());
        }
        for character in text.chars() {
            // An escaped guard could no longer be taken out again.
            if character < '\x7f' || GUARD.contains(character) {
                write!(out, "{character}")?;
            } else {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    write!(out, "\\u{unit:04x}")?;
                }
            }
        }
        Ok(())
    }
}
