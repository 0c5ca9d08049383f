//! Reads the `chunks` of a line of JSON.
//!
//! A line may hold many thousands of chunks of a few bytes, and a general JSON reader spends three
//! times as long on each as the parser does. So this list alone is read here. The rest of the line
//! is left to `serde_json`, and so is saying what is wrong with a line.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The chunks of one line. Its buffers serve the next line too.
#[derive(Default)]
pub struct Chunks {
    chunks: Vec<Chunk>,
    /// The chunks that had escapes, end to end.
    unescaped: String,
}

struct Chunk {
    /// Into the line, or into `unescaped`.
    bytes: Range<u32>,
    had_escapes: bool,
}

impl Chunks {
    /// Reads the line's chunks, and returns the line with an empty list in their place. It returns
    /// `None`, and has no chunks, unless the line is an object with a list of strings as `chunks`.
    pub fn extract(&mut self, line: &str) -> Option<String> {
        self.chunks.clear();
        self.unescaped.clear();
        u32::try_from(line.len()).ok()?;
        let mut cursor = Cursor { line, position: 0 };
        cursor.find_chunks()?;
        let start = cursor.position;
        if self.read_items(&mut cursor).is_none() {
            self.chunks.clear();
            return None;
        }
        Some([&line[..start], "]", &line[cursor.position..]].concat())
    }

    /// `line` is the one that they were extracted from.
    pub fn iter<'a>(&'a self, line: &'a str) -> impl Iterator<Item = &'a str> {
        self.chunks.iter().map(move |chunk| {
            let source = if chunk.had_escapes {
                &self.unescaped
            } else {
                line
            };
            &source[chunk.bytes.start as usize..chunk.bytes.end as usize]
        })
    }

    fn read_items(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        if cursor.take(b']').is_some() {
            return Some(());
        }
        cursor.take(b'"')?;
        loop {
            let start = cursor.position;
            cursor.skip_plain_text();
            let chunk = if cursor.rest().first() == Some(&b'"') {
                Chunk {
                    bytes: start as u32..cursor.position as u32,
                    had_escapes: false,
                }
            } else {
                self.read_escaped(cursor, start)?
            };
            self.chunks.push(chunk);
            if cursor.rest().starts_with(b"\",\"") {
                cursor.position += 3;
                continue;
            }
            cursor.position += 1;
            if cursor.take(b',').is_none() {
                return cursor.take(b']');
            }
            cursor.take(b'"')?;
        }
    }

    /// Reads the string whose text begins at `start`, up to its closing quote.
    fn read_escaped(&mut self, cursor: &mut Cursor<'_>, start: usize) -> Option<Chunk> {
        let first = self.unescaped.len();
        let mut plain = start;
        loop {
            self.unescaped
                .push_str(&cursor.line[plain..cursor.position]);
            self.unescaped.push(match *cursor.rest() {
                [b'"', ..] => break,
                [b'\\', b'n', ..] => '\n',
                [b'\\', b't', ..] => '\t',
                [b'\\', same @ (b'"' | b'\\'), ..] => char::from(same),
                // Rarer escapes, and faults.
                _ => {
                    cursor.position = start - 1;
                    self.unescaped.truncate(first);
                    self.unescaped.push_str(&cursor.value::<String>()?);
                    cursor.position -= 1;
                    break;
                }
            });
            cursor.position += 2;
            plain = cursor.position;
            cursor.skip_plain_text();
        }
        Some(Chunk {
            bytes: first as u32..self.unescaped.len() as u32,
            had_escapes: true,
        })
    }
}

struct Cursor<'a> {
    line: &'a str,
    position: usize,
}

impl<'a> Cursor<'a> {
    /// Moves past the `[` of the object's `chunks`.
    fn find_chunks(&mut self) -> Option<()> {
        self.take(b'{')?;
        loop {
            let key = self.value::<&str>()?;
            self.take(b':')?;
            match key {
                "chunks" => return self.take(b'['),
                "text" | "token_ids" => return None,
                _ => self.value::<IgnoredAny>()?,
            };
            self.take(b',')?;
        }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.line.as_bytes()[self.position..]
    }

    /// Moves past any whitespace and then `byte`, if that is next.
    #[inline]
    fn take(&mut self, byte: u8) -> Option<()> {
        let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n');
        self.position += self.rest().iter().take_while(is_space).count();
        (self.rest().first() == Some(&byte)).then(|| self.position += 1)
    }

    /// Moves to the next quote, backslash or control character.
    #[inline]
    fn skip_plain_text(&mut self) {
        self.position += toolsift::json::plain_prefix(self.rest());
    }

    fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values =
            serde_json::Deserializer::from_str(&self.line[self.position..]).into_iter();
        let value = values.next()?.ok()?;
        self.position += values.byte_offset();
        Some(value)
    }
}
