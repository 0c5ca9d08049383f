//! Quoted strings.

use super::syntax::Syntax;
use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::hold::SCALARS_END;
use crate::json_text::escapes::{Escapes, JSON_ESCAPE_LETTERS, decode_escape, hex};
use crate::reader::Reader;
use crate::stops::Stops;
use crate::wit::Target;

/// How a string ends.
#[derive(Clone, Copy)]
pub(super) struct Quote {
    mark: &'static str,
    /// Whether a backslash starts an escape.
    escapes: bool,
}

impl Quote {
    pub(super) fn first_byte(self) -> u8 {
        self.mark.as_bytes()[0]
    }

    fn stops(self) -> ByteSet {
        ByteSet::of(&[self.first_byte()]).and(if self.escapes { b"\\" } else { b"" })
    }
}

/// Reads an opening quote, if one is at the position.
pub(super) async fn open(reader: &Reader, syntax: Syntax) -> Result<Option<Quote>, Failure> {
    let start = reader.position();
    let mut first = reader.peek().await?;
    if let Syntax::Gemma(mark) = syntax
        && mark.as_bytes()[0] == first
    {
        let escapes = false;
        return match reader.skip_tag_here(&[mark]).await {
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
        syntax.note_slip(reader, "read single quotes as double ones");
    }
    let is_triple = syntax.is_python() && reader.skip_tag_here(&[triple]).await.is_ok();
    reader.advance(usize::from(!is_triple));
    let (mark, escapes) = (if is_triple { triple } else { single }, !is_raw);
    Ok(Some(Quote { mark, escapes }))
}

/// Reads a name or a key as most are: all there, and with no escape. Gemma's keys have no quotes.
pub(super) fn plain_text(reader: &Reader, syntax: Syntax) -> Option<String> {
    const END: ByteSet = ByteSet::of(b"\"\\");
    let is_gemma = matches!(syntax, Syntax::Gemma(_));
    reader.with_rest(|rest| {
        let (text, quotes) = match rest.strip_prefix('"') {
            Some(inside) => {
                let (text, after) = inside.split_at(END.distance(inside.as_bytes()));
                (after.starts_with('"').then_some(text)?, 2)
            }
            None => {
                let end = ByteSet::WORD.complement().distance(rest.as_bytes());
                let (text, after) = rest.split_at(end);
                ((is_gemma && after.starts_with(':')).then_some(text)?, 0)
            }
        };
        // Two quotes may be the start of three.
        (!text.is_empty()).then(|| {
            reader.advance(text.len() + quotes);
            text.to_owned()
        })
    })
}

/// Reads a quoted string, after any whitespace, and returns its text. Nothing is settled.
pub async fn read_text(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    if reader.skip_space().await? == b'"'
        && let Some(text) = plain_text(reader, syntax)
    {
        return Ok(text);
    }
    Box::pin(async move {
        let quote = open(reader, syntax).await?;
        let quote = quote.ok_or_else(|| reader.expected("a string"))?;
        collect(reader, syntax, quote).await
    })
    .await
}

/// Reads the rest of a string and returns its text. Nothing is settled.
pub(super) async fn collect(
    reader: &Reader,
    syntax: Syntax,
    quote: Quote,
) -> Result<String, Failure> {
    let mut text = String::new();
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
        reader.with_since(start, |part| text.push_str(part));
        return Ok(false);
    }
    if !at_stop {
        // An encoded object streams as it arrives, while a name or a key is of use only when whole.
        let is_streaming = text.is_empty() && reader.input.held_bytes() == 0;
        let stops = if is_streaming {
            ByteSet::ALL
        } else {
            quote.stops()
        };
        let has_more = reader.more_until(&stops).await;
        return has_more.then_some(false).ok_or(Failure::Cut);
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
    let mut drive = DriveLetter::new(reader, is_json);
    loop {
        if drive.is_read(reader) {
            if Box::pin(read_windows_path(reader, syntax, quote)).await {
                reader.write("\"");
                return Ok(());
            }
            drive = DriveLetter::Absent;
        }
        let start = reader.position();
        let at_stop = match is_json {
            true => scan_json(reader, quote, keeps_slash),
            false => reader.scan(&stops),
        };
        reader.write_since(start, !is_json);
        if !at_stop {
            let next_key = if syntax == Syntax::Python {
                "{key}="
            } else {
                "\"{key}\":"
            };
            reader.anticipate_until(&[quote.mark, ",", next_key], &SCALARS_END);
            let stops = Stops::at(stops.and(drive.stops()));
            if !reader.more_argument(target, &stops, &ByteSet::NONE).await {
                reader.note_expected_byte(quote.first_byte());
                return Err(Failure::Cut);
            }
        } else if is_json && reader.with_rest(|rest| rest == "\\") && reader.more().await {
            // An escape that was cut in two is scanned again, and so keeps its spelling.
        } else if let Some(character) = read_special(reader, syntax, quote).await? {
            reader.write_escaped(character.encode_utf8(&mut [0; 4]));
        } else {
            reader.write("\"");
            return Ok(());
        }
    }
}

/// Whether a string starts like `C:\`. Its first two bytes go out meanwhile.
#[derive(Clone, Copy, PartialEq)]
enum DriveLetter {
    Absent,
    /// The string starts at this position, and may yet do so.
    Possible(usize),
    /// The letter and the colon end at this position.
    BeforeBackslash(usize),
}

impl DriveLetter {
    fn new(reader: &Reader, has_escapes: bool) -> Self {
        match has_escapes {
            true => Self::Possible(reader.position()),
            false => Self::Absent,
        }
    }

    /// Reads as much of it as has arrived. True if the position is now at its backslash.
    fn is_read(&mut self, reader: &Reader) -> bool {
        while let (Self::Possible(start), Some(next)) = (*self, reader.next_byte()) {
            let here = reader.position();
            let is_letter = here == start
                && next.is_ascii_alphabetic()
                && reader.with_rest(|rest| matches!(rest.as_bytes(), [_] | [_, b':', ..]));
            let is_colon =
                here == start + 1 && next == b':' && reader.previous_byte().is_ascii_alphabetic();
            if !is_letter && !is_colon {
                *self = Self::Absent;
                return false;
            }
            reader.advance(1);
            reader.write_since(here, false);
            if is_colon {
                *self = Self::BeforeBackslash(reader.position());
            }
        }
        *self == Self::BeforeBackslash(reader.position()) && reader.next_byte() == Some(b'\\')
    }

    /// The bytes that the host must not pass on meanwhile.
    fn stops(self) -> &'static [u8] {
        match self {
            Self::Absent => b"",
            Self::Possible(_) => b":",
            Self::BeforeBackslash(_) => b"\\",
        }
    }
}

/// Reads the rest of a string that starts with a drive letter, if it holds an unknown escape. The
/// model then escaped no backslash, so `\n` and `\t` are no control characters either.
async fn read_windows_path(reader: &Reader, syntax: Syntax, quote: Quote) -> bool {
    let start = reader.position();
    let mut has_unknown_escape = false;
    let mut path = String::new();
    loop {
        let part = reader.position();
        if reader.skip_until(&quote.stops()).await.is_err() {
            break;
        }
        reader.with_since(part, |part| path.push_str(part));
        if reader.skip_tag_here(&[quote.mark]).await.is_ok() {
            if !has_unknown_escape {
                break;
            }
            reader.mended("kept every backslash of a Windows path");
            reader.add_escaped(&path);
            return true;
        }
        let backslash = reader.position();
        let escape = peek_escape(reader, syntax, quote).await;
        reader.advance_character();
        // A backslash may end a path, and then it escapes no quote.
        let escapes_quote = reader.skip_tag_here(&[quote.mark]).await.is_ok()
            && !(has_unknown_escape && reader.sees(&[",", "}", "]", ")"]).await.is_ok());
        if escapes_quote {
            path.push_str(quote.mark);
            continue;
        }
        reader.rewind(backslash + 1);
        if escape == Some((Some('\\'), 2)) {
            reader.advance(1);
        }
        has_unknown_escape |= escape.is_none() && reader.with_since(backslash, |text| text == "\\");
        reader.with_since(backslash, |text| path.push_str(text));
    }
    reader.rewind(start);
    false
}

/// Moves past text that is the inside of a JSON string as it stands. True if something else follows.
fn scan_json(reader: &Reader, quote: Quote, keeps_slash: bool) -> bool {
    let stops = ByteSet::JSON_ESCAPED.and(&[quote.first_byte()]);
    reader.scan_by(|bytes| {
        let mut length = 0;
        loop {
            length += stops.distance(&bytes[length..]);
            match bytes[length..] {
                [b'\\', letter, ..] if JSON_ESCAPE_LETTERS.contains(letter) => length += 2,
                [b'\\', b'/', ..] if !keeps_slash => length += 2,
                _ => return length,
            }
        }
    })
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
            let escape = peek_escape(reader, syntax, quote).await;
            let (character, length) = escape.unwrap_or_else(|| {
                syntax.note_slip(reader, "kept the backslash of an unknown escape");
                (Some('\\'), 1)
            });
            reader.advance(length);
            match character {
                Some(_) => return Ok(character),
                None => continue,
            }
        }
        if quote.mark.as_bytes() == [first] {
            reader.advance(1);
            return Ok(None);
        }
        if first == quote.first_byte() && reader.skip_tag_here(&[quote.mark]).await.is_ok() {
            return Ok(None);
        }
        if first < b' ' {
            syntax.note_slip(reader, "escaped a raw control character in a string");
        }
        return Ok(reader.advance_character());
    }
}

/// The meaning and the length of the escape at the position, once enough of it has arrived.
async fn peek_escape(
    reader: &Reader,
    syntax: Syntax,
    quote: Quote,
) -> Option<(Option<char>, usize)> {
    let escapes = Escapes {
        slash: syntax != Syntax::Python,
        apostrophe: syntax.is_python() || quote.mark == "'",
        python: syntax.is_python(),
    };
    while reader.with_rest(|rest| rest.len() < longest_escape(rest, escapes)) && reader.more().await
    {
    }
    reader.with_rest(|rest| decode_escape(rest, escapes))
}

/// How long the escape that `text` starts with may turn out to be.
fn longest_escape(text: &str, escapes: Escapes) -> usize {
    match text.as_bytes().get(1) {
        Some(b'u') if hex(text, 2, 4).is_some_and(|unit| (0xd800..0xdc00).contains(&unit)) => 12,
        Some(b'u') => 6,
        Some(b'U') if escapes.python => 10,
        Some(b'x' | b'0'..=b'7') if escapes.python => 4,
        _ => 2,
    }
}
