//! Arguments whose values the format types itself.

use super::{Markers, Reading};
use crate::json::{self, Members, Syntax};
use crate::reader::SCALARS_END;
use crate::wit::{ArgumentStyle, Frame, MemberStyle};
use crate::{Failure, Reader};

/// One way to write the arguments of a [`Named`](super::Named) call.
pub trait Arguments {
    /// The patterns it looks for. An opener after a header makes the call certain.
    fn markers(&self) -> Markers;

    /// Reads the arguments and writes them as the members of an object. `call_close` is the tags
    /// that may end the call; they are left unread.
    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a>;

    /// The text before the arguments, their style, and the text after them.
    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str);

    /// Tells the reader what probably comes first, once the call has started. See [`Reader::foresee`].
    fn foresee(&self, _reader: &Reader) {}
}

pub(super) fn frame(open: impl Into<String>, close: &str) -> Frame {
    Frame {
        open: open.into(),
        close: close.into(),
    }
}

/// A JSON object, or a string that holds one.
pub struct JsonObject;

impl Arguments for JsonObject {
    fn markers(&self) -> Markers {
        Markers::new(&["{", "\"{"], &[])
    }

    fn read<'a>(&'a self, reader: &'a Reader, _: &'a [&'static str]) -> Reading<'a> {
        json::read_arguments(reader, Syntax::Json)
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        ("", ArgumentStyle::Json, "")
    }

    fn foresee(&self, reader: &Reader) {
        reader.foresee_until(["{\"{key}\":", "", ""], &SCALARS_END);
    }
}

/// Gemma's object, whose strings stand between two of this marker.
pub struct GemmaObject(pub &'static str);

impl Arguments for GemmaObject {
    fn markers(&self) -> Markers {
        Markers {
            inner: vec![self.0],
            ..Markers::new(&["{"], &[])
        }
    }

    fn read<'a>(&'a self, reader: &'a Reader, _: &'a [&'static str]) -> Reading<'a> {
        json::read_members(reader, Syntax::Gemma(self.0))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let raw_string = Some(frame(["{key}:", self.0].concat(), self.0));
        let style = MemberStyle {
            value: frame("{key}:", ""),
            raw_string,
            separator: ",".into(),
            nested_json: false,
        };
        ("{", ArgumentStyle::Members(style), "}")
    }
}

/// Python's keyword arguments, in parentheses.
pub struct Keywords;

impl Keywords {
    async fn read_all(reader: &Reader) -> Result<(), Failure> {
        reader.expect(b'(').await?;
        let mut members = Members::default();
        loop {
            reader.foresee_until(
                [if members.is_empty() { "" } else { "," }, "{key}=", ""],
                &SCALARS_END,
            );
            if !members.is_empty() && reader.skip_space().await? != b')' {
                reader.expect(b',').await?;
            }
            reader.settle();
            if reader.skip_space().await? == b')' {
                reader.advance(1);
                return Ok(());
            }
            members.key(reader, reader.tag(&["{id}="]).await?.detail);
            json::read_value(reader, Syntax::Python).await?;
            members.end_value(reader);
        }
    }
}

impl Arguments for Keywords {
    fn markers(&self) -> Markers {
        Markers::new(&["({id}=", "( )"], &[])
    }

    fn read<'a>(&'a self, reader: &'a Reader, _: &'a [&'static str]) -> Reading<'a> {
        Box::pin(Self::read_all(reader))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let style = MemberStyle {
            value: frame("{key}=", ""),
            raw_string: None,
            separator: ", ".into(),
            nested_json: true,
        };
        ("(", ArgumentStyle::Members(style), ")")
    }
}
