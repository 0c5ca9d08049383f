//! Arguments whose values the format types itself.

use super::form::Markers;
use crate::failure::{Failure, Reading};
use crate::hold::SCALARS_END;
use crate::json::{self, Members, Syntax};
use crate::pattern::{self, Patterns};
use crate::reader::Reader;
use crate::wit::{ArgumentStyle, Frame, MemberStyle};

/// What shows that arguments come next.
#[derive(Clone, Copy)]
pub enum Opening {
    /// One of these patterns.
    Whole(Patterns),
    /// The text before the first slot of one of these.
    Start(Patterns),
}

/// One way to write the arguments of a [`Named`](super::Named) call.
pub trait Arguments {
    /// What it starts with. After a header, that makes the call certain.
    fn opening(&self) -> Opening;

    /// The patterns it looks for.
    fn markers(&self) -> Markers {
        let (Opening::Whole(openers) | Opening::Start(openers)) = self.opening();
        Markers::new(openers, &[])
    }

    /// Reads the arguments and writes them as the members of an object. `call_close` is the call's
    /// closing tags, which are left unread.
    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a>;

    /// The text before the arguments, their style, and the text after them.
    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str);

    /// Tells the reader what probably comes first, once the call has started. See [`Reader::anticipate`].
    fn anticipate(&self, _reader: &Reader) {}
}

pub(super) fn frame(open: &str, close: &str) -> Frame {
    Frame {
        open: pattern::written(open),
        close: pattern::written(close),
    }
}

/// A JSON object, or a string that holds one.
pub struct JsonObject;

impl Arguments for JsonObject {
    fn opening(&self) -> Opening {
        Opening::Whole(&["{", "\"{"])
    }

    fn read<'a>(&'a self, reader: &'a Reader, _: &'a [&'static str]) -> Reading<'a> {
        json::read_arguments(reader, Syntax::Json)
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        ("", ArgumentStyle::Json, "")
    }

    fn anticipate(&self, reader: &Reader) {
        reader.anticipate_until(&["{\"{key}\":"], &SCALARS_END);
    }
}

/// Gemma's object, whose strings stand between two of this marker.
pub struct GemmaObject(pub &'static str);

impl Arguments for GemmaObject {
    fn opening(&self) -> Opening {
        Opening::Whole(&["{"])
    }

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
        let raw_string = Some(frame(&["{key}:", self.0].concat(), self.0));
        let style = MemberStyle {
            value: frame("{key}:", ""),
            raw_string,
            separator: ",".into(),
            nested_json: false,
        };
        ("{", ArgumentStyle::Members(style), "}")
    }
}

/// The members of a [`GemmaObject`], in parentheses.
pub struct GemmaParentheses(pub &'static str);

impl Arguments for GemmaParentheses {
    fn opening(&self) -> Opening {
        Opening::Whole(&["({id}=<", "({id}:"])
    }

    fn read<'a>(&'a self, reader: &'a Reader, _: &'a [&'static str]) -> Reading<'a> {
        json::read_members_in(reader, Syntax::Gemma(self.0), *b"()")
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        ("(", GemmaObject(self.0).framing().1, ")")
    }
}

/// Python's keyword arguments, in parentheses.
pub struct Keywords;

impl Keywords {
    async fn read_all(reader: &Reader) -> Result<(), Failure> {
        reader.expect(b'(').await?;
        let mut members = Members::default();
        loop {
            reader.anticipate_until(
                &[if members.is_empty() { "" } else { "," }, "{key}="],
                &SCALARS_END,
            );
            if !members.is_empty() && reader.skip_space().await? != b')' {
                reader.note_expected_byte(b')');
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
    fn opening(&self) -> Opening {
        Opening::Whole(&["({id}=", "( )"])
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
