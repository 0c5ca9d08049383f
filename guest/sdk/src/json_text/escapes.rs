//! Escapes in strings.

use crate::byte_set::ByteSet;

/// The escapes that a string has besides those of both JSON and Python.
#[derive(Clone, Copy)]
pub(crate) struct Escapes {
    pub(crate) slash: bool,
    pub(crate) apostrophe: bool,
    /// Octal, `\x`, `\U`, `\a`, `\v` and line continuations.
    pub(crate) python: bool,
}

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
pub(crate) const JSON_ESCAPE_LETTERS: ByteSet = ByteSet::of(b"n\"\\trbf");

/// The text that the inside of a JSON string stands for.
pub(crate) fn unescape(mut json: &str) -> Option<String> {
    const JSON: Escapes = Escapes {
        slash: true,
        apostrophe: false,
        python: false,
    };
    let mut text = String::with_capacity(json.len());
    while let Some(backslash) = json.bytes().position(|byte| byte == b'\\') {
        let (character, length) = decode_escape(&json[backslash..], JSON)?;
        text.push_str(&json[..backslash]);
        text.extend(character);
        json = &json[backslash + length..];
    }
    Some(text + json)
}

/// The meaning and the length of the escape that starts `text`. Python's line continuation means
/// no character.
pub(crate) fn decode_escape(text: &str, escapes: Escapes) -> Option<(Option<char>, usize)> {
    let letter = *text.as_bytes().get(1)?;
    let (code, length) = match letter {
        b'/' if escapes.slash => ('/'.into(), 2),
        b'\'' if escapes.apostrophe => ('\''.into(), 2),
        b'u' => match (hex(text, 2, 4)?, text.get(6..8), hex(text, 8, 4)) {
            (high @ 0xd800..0xdc00, Some("\\u"), Some(low @ 0xdc00..0xe000)) => {
                (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
            }
            (unit, ..) => (unit, 6),
        },
        b'\n' if escapes.python => return Some((None, 2)),
        b'a' if escapes.python => (7, 2),
        b'v' if escapes.python => (11, 2),
        b'x' if escapes.python => (hex(text, 2, 2)?, 4),
        b'U' if escapes.python => (hex(text, 2, 8)?, 10),
        b'0'..=b'7' if escapes.python => {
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

pub(crate) fn hex(text: &str, start: usize, length: usize) -> Option<u32> {
    let digits = text
        .get(start..start + length)
        .filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 16).ok()
}
