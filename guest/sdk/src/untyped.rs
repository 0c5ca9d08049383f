//! Values that are written without quotes or escapes, and typed by the tool's schema.

use crate::json::{self, Members};
use crate::pattern::Patterns;
use crate::wit::Target;
use crate::{ByteSet, Failure, Reader, Types};

/// How much of a value is looked at to tell early that it is a string.
const TELLING_BYTES: usize = 64;
/// The most closing tags that end a call: its own, its wrapper's and a section's.
const MAX_CLOSING_TAGS: usize = 3;

/// XML's named entities, and the numbered ones that escaping functions write for quotes.
pub const ENTITIES: &[(&str, &str)] = &[
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&apos;", "'"),
    ("&#34;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&amp;", "&"),
];

/// `text` with the [`ENTITIES`] decoded.
pub fn decode_entities(text: String) -> String {
    ENTITIES.iter().fold(text, |text, (entity, meaning)| {
        text.replace(entity, meaning)
    })
}

/// The markup around an unquoted value.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    /// Its closing tag.
    pub close: Patterns,
    /// What may legally follow that tag. Before anything else, the tag is part of the value.
    pub next: &'a [&'static str],
    /// The tags that end the call. They also end a value whose own tag is missing, if the turn
    /// stops with them.
    pub call_close: &'a [&'static str],
    /// The tag that opens an argument.
    pub open: Patterns,
    /// The arguments given so far, if a line that opens another declared one also ends the value.
    pub given: Option<&'a Members>,
    /// One newline on each side is padding.
    pub padded: bool,
    /// `None` is null even where the schema also allows a string.
    pub python_null: bool,
    /// Escapes in the value, and what they stand for.
    pub escapes: &'static [(&'static str, &'static str)],
}

enum Ending {
    Closed,
    Unclosed,
}

impl Surroundings<'_> {
    /// Reads a value and its closing tag, and writes it as one of `types`.
    pub async fn read(&self, reader: &Reader, types: Types) -> Result<(), Failure> {
        let mut value = Value::new(reader, types);
        if self.padded && reader.peek().await == Ok(b'\n') {
            reader.advance(1);
            reader.settle();
        }
        let escapes: Vec<&str> = self.escapes.iter().map(|(escape, _)| *escape).collect();
        let tags = [self.close, self.call_close, self.open, &escapes].concat();
        let stops = ByteSet::NONE.and_starts(&tags);
        if let (Some(_), [close, ..], [open, ..]) = (&value.held, self.close, self.open)
            && !types.allows(Types::STRING)
        {
            reader.foresee(["{type}", close, open]);
        }
        // A newline before a tag may turn out to be markup.
        let withheld = ByteSet::of(if self.padded || self.given.is_some() {
            b"\n"
        } else {
            b""
        });
        loop {
            let start = reader.position();
            let at_stop = reader.scan_for(&stops, &tags);
            let stop = reader.position();
            let ends_line = reader
                .since(start)
                .bytes()
                .last()
                .is_some_and(|last| withheld.contains(last));
            let text_end = stop - usize::from(ends_line);
            reader.rewind(text_end);
            value.add_since(start);
            if !at_stop {
                if value.more(stops, withheld, &tags).await {
                    continue;
                }
                reader.advance(stop - text_end);
                value.add_since(text_end);
                value.start_string();
                return Err(Failure::Cut);
            }

            reader.advance(stop - text_end);
            if let Some(ending) = self.ending(reader).await {
                if matches!(ending, Ending::Closed) && ends_line && !self.padded {
                    value.add("\n");
                }
                value.finish(self.python_null);
                return Ok(());
            }
            value.add_since(text_end);
            if let Ok(escape) = reader.tag_here(&escapes).await {
                value.add(self.escapes[escape.index].1);
            } else {
                reader.advance_character();
                value.add_since(stop);
            }
        }
    }

    /// Whether the value ends here. Only its own closing tag is read.
    async fn ending(&self, reader: &Reader) -> Option<Ending> {
        let start = reader.position();
        if let ([close, ..], [open, ..]) = (self.close, self.open) {
            reader.foresee([close, open, ""]);
        }
        if reader.tag_here(self.close).await.is_ok() {
            if !matches!(reader.peek_tag(self.next).await, Err(Failure::Mismatch)) {
                return Some(Ending::Closed);
            }
            reader.rewind(start);
            return None;
        }
        let is_unclosed =
            self.opens_other_argument(reader).await || self.turn_stops_with_call(reader).await;
        reader.rewind(start);
        is_unclosed.then(|| {
            reader.mended("a value without its closing tag");
            Ending::Unclosed
        })
    }

    async fn opens_other_argument(&self, reader: &Reader) -> bool {
        let (Some(given), Some(tool)) = (self.given, reader.tool()) else {
            return false;
        };
        reader.at_line_start()
            && reader
                .peek_tag(self.open)
                .await
                .is_ok_and(|tag| !given.has(&tag.name) && tool.declares(&tag.name))
    }

    async fn turn_stops_with_call(&self, reader: &Reader) -> bool {
        if reader.tag_here(self.call_close).await.is_err() {
            return false;
        }
        let outer: Vec<&str> = reader
            .closers
            .iter()
            .copied()
            .filter(|tag| !self.close.contains(tag))
            .collect();
        for _ in 1..MAX_CLOSING_TAGS {
            if reader.tag(&outer).await.is_err() {
                break;
            }
        }
        reader.skip_space().await.is_err() && reader.turn_stopped()
    }
}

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
            value.start_string();
        }
        value
    }

    /// Decides that it is a string, and writes what is held.
    pub fn start_string(&mut self) {
        if let Some(held) = self.held.take() {
            self.reader.write("\"");
            self.reader.write_escaped(&held);
        }
    }

    /// Adds the input from `start` to the position.
    pub fn add_since(&mut self, start: usize) {
        let Some(held) = &mut self.held else {
            return self.reader.write_since(start, true);
        };
        held.push_str(&self.reader.since(start));
        if !may_be_literal(held, self.types) {
            self.start_string();
        }
    }

    fn add(&mut self, text: &str) {
        match &mut self.held {
            Some(held) => held.push_str(text),
            None => self.reader.write_escaped(text),
        }
    }

    /// Waits for more of it. See [`Reader::more_argument`].
    pub async fn more(&mut self, stops: ByteSet, withheld: ByteSet, tags: &[&str]) -> bool {
        let (reader, target) = (self.reader, Target::RawArgument);
        match &self.held {
            None => reader.more_argument(target, stops, withheld, tags).await,
            Some(held) if self.types.allows(Types::STRING) && held.len() < TELLING_BYTES => {
                reader.more().await
            }
            Some(_) => reader.more_until(stops).await,
        }
    }

    /// Ends it. See [`Surroundings::python_null`].
    pub fn finish(mut self, python_null: bool) {
        let may_be_string = self.types != Types::UNKNOWN && self.types.allows(Types::STRING);
        let literal = self.held.as_ref().and_then(|held| {
            let json = json::literal(held)?;
            let found = json::type_of(&json);
            let is_other_type = found != Types::STRING && self.types.allows(found);
            (!may_be_string || is_other_type && (python_null || held.trim_ascii() != "None"))
                .then_some(json)
        });
        if let Some(json) = literal {
            return self.reader.write(&json);
        }
        self.start_string();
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
