//! Arguments as a run of tagged, unquoted values: key/value XML, function XML, invoke XML and lines.

use super::arguments::{Arguments, Opening, frame};
use super::form::Markers;
use crate::failure::{Failure, Reading};
use crate::json::Members;
use crate::pattern::{self, Patterns, SlotKind, usual};
use crate::reader::Reader;
use crate::setters::setters;
use crate::types::Types;
use crate::untyped::{ENTITIES, Surroundings, decode_entities};
use crate::wit::{ArgumentStyle, MemberStyle};

/// What a `{type}` slot holds when the value is raw text. Anything else there means JSON.
const STRING_TYPES: [&str; 3] = ["true", "string", "str"];

/// Each argument is an opening tag with a `{key}` slot and perhaps a `{type}`, a value, and a closing tag.
#[derive(Clone, Copy)]
pub struct Elements {
    open: Patterns,
    close: Patterns,
    python_null: bool,
    escaped_keys: bool,
    cdata_close: Patterns,
}

impl Elements {
    /// If the usual opening tag ends with a newline, one newline on each side of a value is padding.
    /// If it ends with a space, so is one space before the value. The closing tag may be a newline.
    ///
    /// An opening tag without a `{key}` stops the build:
    ///
    /// ```compile_fail,E0080
    /// const LINES: toolsift_sdk::grammar::Elements = toolsift_sdk::grammar::Elements::new(&["- "], &["\n"]);
    /// ```
    pub const fn new(open: Patterns, close: Patterns) -> Self {
        assert!(
            !open.is_empty() && !close.is_empty(),
            "a value needs an opening and a closing pattern"
        );
        pattern::check(open, Some(SlotKind::Key));
        pattern::check(close, None);
        Self {
            open,
            close,
            python_null: false,
            escaped_keys: false,
            cdata_close: &[],
        }
    }

    setters! {
        /// Reads `None` as null even where the schema also allows a string.
        python_null() => python_null = true;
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
        let mut members = Members::default();
        self.anticipate(reader);
        loop {
            // With no text before the key, the end of the call could pass for one.
            if usual(self.open).starts_with('{') && reader.sees(call_close).await.is_ok() {
                return Ok(());
            }
            let tag = match reader.tag(self.open).await {
                Ok(tag) => tag,
                Err(failure) => return Self::end(reader, call_close, failure).await,
            };
            let key = match self.escaped_keys {
                true => decode_entities(tag.name),
                false => tag.name,
            };
            let types = match (tag.detail.as_str(), reader.tool()) {
                ("", Some(tool)) => tool.argument_types(&key),
                (kind, _) if STRING_TYPES.contains(&kind) => Types::STRING,
                _ => Types::UNKNOWN,
            };
            members.key(reader, key);
            let mut value = Surroundings {
                close: self.close,
                call_close,
                open: self.open,
                given: Some(&members),
                python_null: self.python_null,
                ..Surroundings::default()
            };
            if !self.cdata_close.is_empty() {
                value.escapes = ENTITIES;
                if reader.skip_tag_here(&["<![CDATA["]).await.is_ok() {
                    reader.settle();
                    value.close = self.cdata_close;
                    value.escapes = &[("]]><![CDATA[", "")];
                    // Like a quoted string, it ends only with its own closer.
                    value.given = None;
                }
            }
            value.read(reader, types).await?;
            members.end_value(reader);
        }
    }

    /// Decides what it means that no argument opens next, for the reason `failure`.
    pub async fn end(
        reader: &Reader,
        call_close: &[&'static str],
        failure: Failure,
    ) -> Result<(), Failure> {
        let is_in_key = failure == Failure::Cut && !reader.rest_is_blank();
        match reader.sees_call_end(call_close).await {
            Ok(()) => Ok(()),
            Err(Failure::Cut) if !is_in_key && reader.turn_stopped() => Ok(()),
            Err(Failure::Mismatch) if !is_in_key => Err(Failure::Mismatch),
            Err(_) => Err(Failure::Cut),
        }
    }
}

impl Arguments for Elements {
    fn opening(&self) -> Opening {
        Opening::Start(self.open)
    }

    fn markers(&self) -> Markers {
        Markers::new(self.open, self.close)
    }

    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a> {
        Box::pin(self.read_all(reader, call_close))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let (open, close) = (usual(self.open), usual(self.close));
        let with_flag =
            |flag: &str| open.replace("string=\"{type}\"", &["string=\"", flag, "\""].concat());
        let style = MemberStyle {
            value: frame(&with_flag("false"), close),
            raw_string: Some(frame(&with_flag("true"), close)),
            separator: String::new(),
            nested_json: true,
        };
        ("", ArgumentStyle::Members(style), "")
    }

    fn anticipate(&self, reader: &Reader) {
        reader.anticipate(&[usual(self.open)]);
    }
}
