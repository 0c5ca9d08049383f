//! Quoted strings.

use super::Syntax;
use crate::wit::Target;
use crate::{ByteSet, Failure, Reader};

/// Appends `text` with the escapes that JSON requires and no others.
pub fn escape_into(json: &mut String, mut text: &str) {
    json.reserve(text.len());
    loop {
        let (plain, rest) = text.split_at(ByteSet::JSON_ESCAPED.distance(text.as_bytes()));
        json.push_str(plain);
        let Some(byte) = rest.bytes().next() else {
            return;
        };
        match byte {
            b'\n' => json.push_str("\\n"),
            b'"' => json.push_str("\\\""),
            _ => push_escape(json, byte),
        }
        text = &rest[1..];
    }
}

fn push_escape(json: &mut String, byte: u8) {
    json.push('\\');
    match SHORT_ESCAPES.iter().find(|(_, meaning)| *meaning == byte) {
        Some(&(letter, _)) => json.push(letter.into()),
        None => json.push_str(&format!("u{byte:04x}")),
    }
}

/// The letter after a backslash, and what it stands for, in both JSON and Python.
const SHORT_ESCAPES: [(u8, u8); 7] = [
    (b'n', b'\n'),
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b't', b'\t'),
    (b'r', b'\r'),
    (b'b', 8),
    (b'f', 12),
];
const JSON_ESCAPE_LETTERS: ByteSet = ByteSet::of(b"n\"\\trbf");

/// How a string ends.
#[derive(Clone, Copy)]
pub(super) struct Quote {
    mark: &'static str,
    /// Whether a backslash starts an escape.
    escapes: bool,
}

/// Reads an opening quote, if one is at the position.
pub(super) async fn open(reader: &Reader, syntax: Syntax) -> Result<Option<Quote>, Failure> {
    let start = reader.position();
    let mut first = reader.peek().await?;
    if let Syntax::Gemma(mark) = syntax
        && mark.as_bytes()[0] == first
    {
        let escapes = false;
        return match reader.tag_here(&[mark]).await {
            Ok(_) => Ok(Some(Quote { mark, escapes })),
            Err(Failure::Mismatch) => Ok(None),
            Err(cut) => Err(cut),
        };
    }
    let is_raw = syntax.is_python() && first == b'r';
    if is_raw {
        reader.advance(1);
        first = reader.peek().await.unwrap_or_default();
    }
    let (single, triple) = match first {
        b'"' => ("\"", "\"\"\""),
        b'\'' => ("'", "'''"),
        _ => {
            reader.rewind(start);
            return Ok(None);
        }
    };
    if first == b'\'' {
        syntax.note_slip(reader, "single quotes");
    }
    let is_triple = syntax.is_python() && reader.tag_here(&[triple]).await.is_ok();
    reader.advance(usize::from(!is_triple));
    let (mark, escapes) = (if is_triple { triple } else { single }, !is_raw);
    Ok(Some(Quote { mark, escapes }))
}

/// Reads a quoted string, after any whitespace, and returns its text. Nothing is settled.
pub async fn read_text(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    reader.skip_space().await?;
    let quote = open(reader, syntax).await?.ok_or(Failure::Mismatch)?;
    collect(reader, syntax, quote).await
}

/// Reads the rest of a string and returns its text. Nothing is settled.
pub(super) async fn collect(
    reader: &Reader,
    syntax: Syntax,
    quote: Quote,
) -> Result<String, Failure> {
    // Names and keys mostly arrive whole, and hold no escape.
    let start = reader.position();
    let is_plain = reader.scan(&quote.stops())
        && quote.mark.len() == 1
        && reader.next_byte() == Some(quote.first_byte());
    let mut text = reader.since(start).to_owned();
    if is_plain {
        reader.advance(1);
        return Ok(text);
    }
    while !read_part(reader, syntax, quote, &mut text).await? {}
    Ok(text)
}

/// Adds the next part of a string to `text`. True at its end.
pub(super) async fn read_part(
    reader: &Reader,
    syntax: Syntax,
    quote: Quote,
    text: &mut String,
) -> Result<bool, Failure> {
    let start = reader.position();
    let at_stop = reader.scan(&quote.stops());
    if start < reader.position() {
        text.push_str(&reader.since(start));
        return Ok(false);
    }
    if !at_stop {
        // An encoded object streams as it arrives, while a name or a key is of use only when whole.
        let is_streaming = text.is_empty() && reader.input.borrow().held_bytes() == 0;
        let stops = if is_streaming {
            ByteSet::ALL
        } else {
            quote.stops()
        };
        return reader
            .more_until(stops)
            .await
            .then_some(false)
            .ok_or(Failure::Cut);
    }
    let character = read_special(reader, syntax, quote).await?;
    text.extend(character);
    Ok(character.is_none())
}

/// Reads the rest of a string, and writes it to the arguments as it arrives.
pub(super) async fn stream(reader: &Reader, syntax: Syntax, quote: Quote) -> Result<(), Failure> {
    // With escapes, most of the text is the inside of a JSON string as it stands. Only `\/` differs.
    let (is_json, keeps_slash) = (quote.escapes, syntax == Syntax::Python);
    let (target, stops) = match (is_json, quote.first_byte()) {
        (false, mark) => (Target::RawArgument, ByteSet::of(&[mark])),
        (true, b'"') => (Target::JsonArgument, ByteSet::NONE),
        (true, mark) => (Target::JsonArgument, ByteSet::of(&[mark])),
    };
    let stops = stops.and(if is_json && keeps_slash { b"/" } else { b"" });
    reader.write("\"");
    loop {
        let start = reader.position();
        let at_stop = if is_json {
            scan_json(reader, quote, keeps_slash)
        } else {
            reader.scan_for(&stops, &[quote.mark])
        };
        reader.write_since(start, !is_json);
        if !at_stop {
            if !reader
                .more_argument(target, stops, ByteSet::NONE, &[quote.mark])
                .await
            {
                return Err(Failure::Cut);
            }
        } else if is_json && &*reader.rest() == "\\" && reader.more().await {
            // An escape that was cut in two is scanned again, and so keeps its spelling.
        } else if let Some(character) = read_special(reader, syntax, quote).await? {
            reader.write_escaped(character.encode_utf8(&mut [0; 4]));
        } else {
            reader.write("\"");
            return Ok(());
        }
    }
}

impl Quote {
    pub(super) fn first_byte(self) -> u8 {
        self.mark.as_bytes()[0]
    }

    fn stops(self) -> ByteSet {
        ByteSet::of(&[self.first_byte()]).and(if self.escapes { b"\\" } else { b"" })
    }
}

/// Moves past text that is the inside of a JSON string as it stands. True if something else follows.
fn scan_json(reader: &Reader, quote: Quote, keeps_slash: bool) -> bool {
    let stops = ByteSet::JSON_ESCAPED.and(&[quote.first_byte()]);
    let rest = reader.rest();
    let (bytes, mut length) = (rest.as_bytes(), 0);
    let at_stop = loop {
        length += stops.distance(&bytes[length..]);
        match bytes[length..] {
            [b'\\', letter, ..] if JSON_ESCAPE_LETTERS.contains(letter) => length += 2,
            [b'\\', b'/', ..] if !keeps_slash => length += 2,
            _ => break length < bytes.len(),
        }
    };
    drop(rest);
    reader.advance(length);
    at_stop
}

/// Reads a character that scanning stopped at, or the closing quote, for which it returns `None`.
async fn read_special(
    reader: &Reader,
    syntax: Syntax,
    quote: Quote,
) -> Result<Option<char>, Failure> {
    loop {
        let first = reader.peek().await?;
        if first == b'\\' && quote.escapes {
            match read_escape(reader, syntax, quote).await {
                Some(character) => return Ok(Some(character)),
                None => continue,
            }
        }
        if quote.mark.as_bytes() == [first] {
            reader.advance(1);
            return Ok(None);
        }
        if reader.tag_here(&[quote.mark]).await.is_ok() {
            return Ok(None);
        }
        if first < b' ' {
            syntax.note_slip(reader, "a raw control character in a string");
        }
        return Ok(reader.advance_character());
    }
}

/// Reads the escape at the position. `None` is Python's line continuation, which stands for nothing.
async fn read_escape(reader: &Reader, syntax: Syntax, quote: Quote) -> Option<char> {
    reader.need(2).await;
    let letter = reader.rest().as_bytes().get(1).copied().unwrap_or_default();
    let longest = match letter {
        b'u' => 6,
        b'U' if syntax.is_python() => 10,
        b'x' | b'0'..=b'7' if syntax.is_python() => 4,
        _ => 2,
    };
    reader.need(longest).await;
    if letter == b'u'
        && hex(&reader.rest(), 2, 4).is_some_and(|unit| (0xd800..0xdc00).contains(&unit))
    {
        reader.need(12).await;
    }
    let escape = decode_escape(&reader.rest(), letter, syntax, quote);
    let (character, length) = escape.unwrap_or_else(|| {
        syntax.note_slip(reader, "an unknown escape");
        (Some('\\'), 1)
    });
    reader.advance(length);
    character
}

/// The meaning and the length of the escape that starts `text`.
fn decode_escape(
    text: &str,
    letter: u8,
    syntax: Syntax,
    quote: Quote,
) -> Option<(Option<char>, usize)> {
    let (code, length) = match letter {
        b'/' if syntax != Syntax::Python => ('/'.into(), 2),
        b'\'' if syntax.is_python() || quote.mark == "'" => ('\''.into(), 2),
        b'u' => match (hex(text, 2, 4)?, text.get(6..8), hex(text, 8, 4)) {
            (high @ 0xd800..0xdc00, Some("\\u"), Some(low @ 0xdc00..0xe000)) => {
                (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
            }
            (unit, ..) => (unit, 6),
        },
        b'\n' if syntax.is_python() => return Some((None, 2)),
        b'a' if syntax.is_python() => (7, 2),
        b'v' if syntax.is_python() => (11, 2),
        b'x' if syntax.is_python() => (hex(text, 2, 2)?, 4),
        b'U' if syntax.is_python() => (hex(text, 2, 8)?, 10),
        b'0'..=b'7' if syntax.is_python() => {
            let digits = text[1..]
                .bytes()
                .take(3)
                .take_while(|digit| (b'0'..=b'7').contains(digit))
                .count();
            (u32::from_str_radix(&text[1..=digits], 8).ok()?, 1 + digits)
        }
        _ => {
            let (_, meaning) = SHORT_ESCAPES.iter().find(|(short, _)| *short == letter)?;
            (u32::from(*meaning), 2)
        }
    };
    Some((Some(char::from_u32(code)?), length))
}

fn hex(text: &str, start: usize, length: usize) -> Option<u32> {
    let digits = text
        .get(start..start + length)
        .filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 16).ok()
}
