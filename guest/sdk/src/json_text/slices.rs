//! Walks JSON text that is known to be valid, without building anything.

use std::borrow::Cow;

use super::escapes::unescape;
use super::scalar::is_json_scalar;
use crate::byte_set::ByteSet;

/// The length of the value that starts `json`.
fn value_length(json: &[u8]) -> usize {
    const STRING_STOPS: ByteSet = ByteSet::of(b"\"\\");
    let (mut length, mut depth) = (0, 0_usize);
    while let Some(&byte) = json.get(length) {
        match byte {
            b',' | b':' | b']' | b'}' if depth == 0 => break,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => loop {
                length += 1;
                length += STRING_STOPS.distance(json.get(length..).unwrap_or_default());
                if json.get(length) != Some(&b'\\') {
                    break;
                }
                length += 1;
            },
            _ => {}
        }
        length += 1;
    }
    length
}

/// The values between the commas and colons of the container that `json` is, if it starts with `open`.
fn parts(json: &str, open: char) -> impl Iterator<Item = &str> {
    let mut rest = json
        .trim_ascii_start()
        .strip_prefix(open)
        .unwrap_or_default();
    std::iter::from_fn(move || {
        let (part, after) = rest.split_at_checked(value_length(rest.as_bytes()))?;
        rest = after.get(1..).unwrap_or_default();
        Some(part.trim_ascii()).filter(|part| !part.is_empty())
    })
}

/// The items of an array, as JSON. Any other value has none.
pub fn items(json: &str) -> impl Iterator<Item = &str> {
    parts(json, '[')
}

/// The keys of an object, and its values as JSON. Any other value has none.
pub fn members(json: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut parts = parts(json, '{');
    std::iter::from_fn(move || Some((string(parts.next()?)?, parts.next()?)))
}

/// An object's value for `key`, as JSON.
pub fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json)
        .find(|(found, _)| found == key)
        .map(|(_, value)| value)
}

/// The text of a string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    if text.bytes().any(|byte| byte == b'\\') {
        unescape(text).map(Cow::Owned)
    } else {
        Some(text.into())
    }
}

/// Whether any text, not only valid JSON, is one JSON value.
pub(crate) fn is_json(text: &str) -> bool {
    is_value(text.trim_ascii(), super::MAX_DEPTH - 1)
}

fn is_value(text: &str, depth: usize) -> bool {
    let (is_object, mut rest) = match text.as_bytes() {
        [b'{', .., b'}'] => (true, &text[1..text.len() - 1]),
        [b'[', .., b']'] => (false, &text[1..text.len() - 1]),
        [b'"', ..] => return is_string(text),
        _ => return is_json_scalar(text),
    };
    if depth == 0 || rest.trim_ascii().is_empty() {
        return depth > 0;
    }
    let mut is_key = is_object;
    while let Some((part, after)) = rest.split_at_checked(value_length(rest.as_bytes())) {
        let (part, next) = (part.trim_ascii(), after.bytes().next());
        match (is_key, next) {
            (true, Some(b':')) if is_string(part) => {}
            (false, Some(b',')) if is_value(part, depth - 1) => {}
            (false, None) => return is_value(part, depth - 1),
            _ => break,
        }
        (is_key, rest) = (is_object && !is_key, &after[1..]);
    }
    false
}

fn is_string(text: &str) -> bool {
    let mut is_escaped = false;
    let mut may_stand_inside = |byte: u8| {
        let is_plain = is_escaped || byte != b'"';
        is_escaped = !is_escaped && byte == b'\\';
        is_plain && byte >= b' '
    };
    string(text).is_some() && text[1..text.len() - 1].bytes().all(&mut may_stand_inside)
}
