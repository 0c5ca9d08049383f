//! Reading an unquoted value up to the markup that ends it.

use super::ending::{Ending, Tags, Watch};
use super::value::Value;
use crate::byte_set::ByteSet;
use crate::failure::{Failure, Reading};
use crate::json::Members;
use crate::pattern::{Patterns, usual};
use crate::reader::Reader;
use crate::stops::Stops;
use crate::types::Types;

/// The markup around an unquoted value.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    /// Its closing tag.
    pub close: Patterns,
    /// What may follow that tag, besides `open` and `call_close`. Before anything else, the tag is
    /// part of the value.
    pub next: &'a [&'static str],
    /// The tags that end the call. They also end a value whose own tag never comes.
    pub call_close: &'a [&'static str],
    /// The tag that opens an argument. A space or a line break at its end is padding, and so is
    /// then a line break before the closing tag.
    pub open: Patterns,
    /// The arguments so far, this one included. With them, a closing tag that is missing, repeated
    /// or misspelt is mended.
    pub given: Option<&'a Members>,
    /// `None` is null even where the schema also allows a string.
    pub python_null: bool,
    /// Escapes in the value, and what they stand for.
    pub escapes: &'static [(&'static str, &'static str)],
    /// The closing tag is left for the grammar to read.
    pub leaves_close: bool,
}

/// What may stand between a value and the tag after it.
#[derive(Clone, Copy, PartialEq)]
enum LineBreak {
    /// Nothing: all of it is the value.
    None,
    /// One that is markup if the closing tag is missing, as the format has a line for each value.
    BetweenValues,
    Padding,
    CrLfPadding,
}

impl LineBreak {
    /// The length of the line break that `text` ends with, or may start to.
    fn length_after(self, text: &str, is_before_tag: bool) -> usize {
        match (self, text.as_bytes()) {
            (Self::None, _) => 0,
            (Self::CrLfPadding, [.., b'\r', b'\n']) => 2,
            (Self::CrLfPadding, [.., b'\r']) => usize::from(!is_before_tag),
            (_, bytes) => usize::from(matches!(bytes, [.., b'\n'])),
        }
    }

    fn bytes(self) -> ByteSet {
        ByteSet::of(match self {
            Self::None => b"",
            Self::BetweenValues | Self::Padding => b"\n",
            Self::CrLfPadding => b"\r\n",
        })
    }
}

impl Surroundings<'_> {
    /// Reads a value and its closing tag, and writes it as one of `types`.
    #[inline(never)]
    pub fn read<'a>(&'a self, reader: &'a Reader, types: Types) -> Reading<'a> {
        Box::pin(self.read_value(reader, types))
    }

    async fn read_value(&self, reader: &Reader, types: Types) -> Result<(), Failure> {
        let tags = Tags {
            close: self.close,
            next: self.next,
            call_close: self.call_close,
            open: self.open,
            given: self.given.map(|given| (given.last_key(), given)),
        };
        let mut value = Value::new(reader, types);
        let line_break = self.skip_padding(reader).await;
        let (stops, withheld) = (self.stops(reader, &tags), line_break.bytes());
        // A type attribute says only that the value is no raw text, and the schema says more.
        let is_scalar = value.is_held()
            && !tags
                .declared_types(reader)
                .unwrap_or(types)
                .allows(Types::STRING);
        if is_scalar && reader.available() == 0 {
            tags.anticipate(reader, true);
        }
        let mut watch = Watch::new(reader);
        loop {
            let start = reader.position();
            let at_stop = reader.scan_for(&stops, &|text| {
                !self.escapes.is_empty() || tags.may_start(reader, text)
            });
            let stop = reader.position();
            let text_end =
                stop - reader.with_since(start, |text| line_break.length_after(text, at_stop));
            reader.rewind(text_end);
            value.add_since(start);
            if !at_stop && !value.is_held() && reader.available() == 0 {
                tags.anticipate(reader, false);
            }
            if !at_stop && value.more(&stops, &withheld).await {
                continue;
            }
            reader.advance(stop - text_end);
            if !at_stop {
                value.add_since(text_end);
                value.start_string();
                let _ = reader.skip_tag_here(self.close).await;
                return Err(Failure::Cut);
            }
            match tags.ending(reader, &value, &mut watch).await {
                Some(Ending::Closed)
                    if text_end < stop && line_break == LineBreak::BetweenValues =>
                {
                    value.add("\n");
                }
                Some(Ending::Closed | Ending::Unclosed) => {}
                Some(Ending::RepeatedOpener) => {
                    self.skip_padding(reader).await;
                    reader.settle();
                    continue;
                }
                Some(Ending::Unreadable) => {
                    reader.rewind(stop);
                    reader.fault.clear();
                    return Err(reader.expected("the value's whole closing tag"));
                }
                None => {
                    value.add_since(text_end);
                    self.read_text_at_stop(reader, &mut value).await;
                    continue;
                }
            }
            if self.leaves_close {
                reader.rewind(stop);
            }
            value.finish(self.python_null);
            return Ok(());
        }
    }

    /// Settles what the format writes between the opening tag and the value.
    async fn skip_padding(&self, reader: &Reader) -> LineBreak {
        match usual(self.open).as_bytes() {
            [.., b'\n'] => {}
            [.., b' '] if reader.peek().await == Ok(b' ') => {
                reader.advance(1);
                reader.settle();
                return LineBreak::None;
            }
            _ if usual(self.close).len() > 1 && usual(self.close).ends_with('\n') => {
                return LineBreak::BetweenValues;
            }
            _ => return LineBreak::None,
        }
        let first = reader.peek().await;
        if first == Ok(b'>') && reader.sees(&[">{eol}"]).await.is_ok() {
            reader.mended_markup("dropped a repeated `>`");
            reader.advance(1);
        }
        if reader.next_byte() == Some(b'\r') {
            reader.need(2).await;
        }
        let (length, line_break) = reader.with_rest(|rest| match rest.as_bytes() {
            [b'\n', ..] => (1, LineBreak::Padding),
            [b'\r', b'\n', ..] => (2, LineBreak::CrLfPadding),
            _ => (0, LineBreak::Padding),
        });
        reader.advance(length);
        reader.settle();
        line_break
    }

    fn stops(&self, reader: &Reader, tags: &Tags<'_>) -> Stops {
        let mut stops = tags.stops(reader);
        for (escape, _) in self.escapes {
            stops = stops.and_starts(&[escape]);
        }
        stops
    }

    /// Adds the escape or the character at the position to the value.
    async fn read_text_at_stop(&self, reader: &Reader, value: &mut Value<'_>) {
        for &(escape, meaning) in self.escapes {
            if reader.skip_tag_here(&[escape]).await.is_ok() {
                return value.add(meaning);
            }
        }
        let start = reader.position();
        reader.advance_character();
        value.add_since(start);
    }
}
