//! Numbers, `true`, `false` and `null`.

use std::borrow::Cow;

use super::Syntax;
use crate::{ByteSet, Failure, Reader, Types};

const WORD_END: ByteSet = ByteSet::SPACE.and(b",:{}[]()<\"'");
/// Gemma's unquoted strings may hold spaces, colons and brackets.
const PHRASE_END: ByteSet = ByteSet::of(b",{}]<\n");

/// Reads a value that has no brackets or quotes.
pub(super) async fn read(reader: &Reader, syntax: Syntax) -> Result<(), Failure> {
    let start = reader.position();
    let is_gemma = matches!(syntax, Syntax::Gemma(_));
    let ending = reader
        .skip_until(if is_gemma { &PHRASE_END } else { &WORD_END })
        .await;
    let word = reader.since(start).trim_ascii_end().to_owned();
    match to_json(&word) {
        Some(json) => {
            if json != word {
                syntax.note_slip(reader, "a value spelt as in Python");
            }
            reader.write(&json);
            Ok(())
        }
        None if ending.is_err() || is_gemma && !word.is_empty() => {
            reader.write("\"");
            reader.write_escaped(&word);
            ending?;
            reader.mended("a string without quotes");
            reader.write("\"");
            Ok(())
        }
        None => Err(Failure::Mismatch),
    }
}

/// A JSON or Python scalar as JSON. A number keeps its digits.
pub(super) fn to_json(word: &str) -> Option<Cow<'_, str>> {
    Some(match word {
        "true" | "True" => "true".into(),
        "false" | "False" => "false".into(),
        "null" | "None" => "null".into(),
        _ if is_json_number(word) => word.into(),
        _ => python_number(word)?.into(),
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_json_number(word: &str) -> bool {
    if is_digits(word) {
        return word == "0" || !word.starts_with('0');
    }
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    is_digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && is_digits(fraction)
        && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}

/// Python also writes `+1`, `.5`, `5.`, `1_000` and `0xff`.
fn python_number(word: &str) -> Option<String> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let sign = if word.starts_with('-') { "-" } else { "" };
    let is_grouped =
        |group: &str| group.starts_with(|first: char| first.is_ascii_hexdigit() || first == '.');
    if !unsigned.split('_').all(is_grouped) || !unsigned.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, _)| digits.starts_with(prefix));
    let json = match (radix, digits.split_once('.')) {
        (Some((_, radix)), _) if digits.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            format!("{sign}{}", u64::from_str_radix(&digits[2..], radix).ok()?)
        }
        (_, Some(("", fraction))) => format!("{sign}0.{fraction}"),
        (_, Some((whole, ""))) => format!("{sign}{whole}.0"),
        _ => format!("{sign}{digits}"),
    };
    is_json_number(&json).then_some(json)
}

/// The type of a JSON value.
pub(crate) fn type_of(json: &str) -> Types {
    match json.bytes().next() {
        Some(b'"') => Types::STRING,
        Some(b'[') => Types::ARRAY,
        Some(b'{') => Types::OBJECT,
        Some(b't' | b'f') => Types::BOOLEAN,
        Some(b'n') => Types::NULL,
        _ if json.contains(['.', 'e', 'E']) => Types::FRACTION,
        _ => Types::INTEGER,
    }
}
