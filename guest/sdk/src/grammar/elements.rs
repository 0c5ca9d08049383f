//! Arguments as a run of tagged, unquoted values: key/value XML, function XML and invoke XML.

use super::arguments::frame;
use super::{Arguments, Markers, Reading, usual};
use crate::json::Members;
use crate::pattern::{Patterns, head};
use crate::setters::setters;
use crate::untyped::{ENTITIES, Surroundings, decode_entities};
use crate::wit::{ArgumentStyle, MemberStyle};
use crate::{Failure, Reader, Step, Types};

/// What a `{type}` slot holds when the value is raw text. Anything else there means JSON.
const STRING_TYPES: [&str; 3] = ["true", "string", "str"];

/// Each argument is an opening tag with a `{key}` slot and perhaps a `{type}`, a value, and a closing tag.
#[derive(Clone, Copy)]
pub struct Elements {
    open: Patterns,
    close: Patterns,
    python_null: bool,
    ends_at_next_key: bool,
    escaped_keys: bool,
    cdata_close: Patterns,
}

impl Elements {
    /// If the usual opening tag ends with a newline, one newline on each side of a value is padding.
    pub const fn new(open: Patterns, close: Patterns) -> Self {
        Self {
            open,
            close,
            python_null: false,
            ends_at_next_key: false,
            escaped_keys: false,
            cdata_close: &[],
        }
    }

    setters! {
        /// Reads `None` as null even where the schema also allows a string.
        python_null() => python_null = true;
        /// Also ends a value at a line that opens a declared argument not yet given.
        ending_at_next_key() => ends_at_next_key = true;
        /// Decodes XML entities in keys.
        escaped_keys() => escaped_keys = true;
    }

    /// Decodes XML entities in keys and values, except in a CDATA section, which `cdata_close` ends
    /// together with its value.
    pub const fn xml_text(self, cdata_close: Patterns) -> Self {
        Self {
            cdata_close,
            ..self.escaped_keys()
        }
    }

    async fn read_all(&self, reader: &Reader, call_close: &[&'static str]) -> Result<(), Failure> {
        let next: Vec<&str> = self
            .open
            .iter()
            .map(|open| head(open))
            .chain(call_close.iter().copied())
            .collect();
        let mut members = Members::default();
        self.foresee(reader);
        loop {
            let tag = match reader.tag(self.open).await {
                Ok(tag) => tag,
                Err(failure) => return Self::end(reader, call_close, failure).await,
            };
            let key = if self.escaped_keys {
                decode_entities(tag.name)
            } else {
                tag.name
            };
            let types = match (tag.detail.as_str(), reader.tool()) {
                ("", Some(tool)) => tool.types(&[Step::Key(key.clone())]),
                (kind, _) if STRING_TYPES.contains(&kind) => Types::STRING,
                _ => Types::UNKNOWN,
            };
            members.key(reader, key);
            let mut value = Surroundings {
                close: self.close,
                next: &next,
                call_close,
                open: self.open,
                given: self.ends_at_next_key.then_some(&members),
                padded: usual(self.open).ends_with('\n'),
                python_null: self.python_null,
                escapes: &[],
            };
            if !self.cdata_close.is_empty() {
                (value.close, value.escapes) = match reader.tag_here(&["<![CDATA["]).await {
                    Ok(_) => (self.cdata_close, &[("]]><![CDATA[", "")][..]),
                    Err(_) => (self.close, ENTITIES),
                };
            }
            value.read(reader, types).await?;
            members.end_value(reader);
        }
    }

    /// Decides what it means that no argument opens next, for the reason `failure`.
    pub async fn end(
        reader: &Reader,
        call_close: &[&str],
        failure: Failure,
    ) -> Result<(), Failure> {
        let is_in_key = failure == Failure::Cut && !reader.rest().trim_ascii().is_empty();
        match reader.peek_tag(call_close).await {
            Ok(_) => Ok(()),
            Err(Failure::Cut) if !is_in_key && reader.turn_stopped() => Ok(()),
            Err(Failure::Mismatch) if !is_in_key => Err(Failure::Mismatch),
            Err(_) => Err(Failure::Cut),
        }
    }
}

impl Arguments for Elements {
    fn markers(&self) -> Markers {
        let openers = self.open.iter().map(|open| head(open)).collect();
        Markers {
            openers,
            closers: self.close.to_vec(),
            inner: self.open.to_vec(),
        }
    }

    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a> {
        Box::pin(self.read_all(reader, call_close))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let (open, close) = (usual(self.open), usual(self.close));
        let with_flag =
            |flag: &str| open.replace("string=\"{type}\"", &format!("string=\"{flag}\""));
        let style = MemberStyle {
            value: frame(with_flag("false"), close),
            raw_string: Some(frame(with_flag("true"), close)),
            separator: String::new(),
            nested_json: true,
        };
        ("", ArgumentStyle::Members(style), "")
    }

    fn foresee(&self, reader: &Reader) {
        reader.foresee([usual(self.open), "", ""]);
    }
}
