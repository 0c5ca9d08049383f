//! Numbers, `true`, `false` and `null`.

use std::borrow::Cow;

/// A JSON or Python scalar as JSON. A number keeps its digits.
pub(crate) fn to_json(word: &str) -> Option<Cow<'_, str>> {
    Some(match word {
        "true" | "True" => "true".into(),
        "false" | "False" => "false".into(),
        "null" | "None" => "null".into(),
        _ if is_json_number(word) => word.into(),
        _ => python_number(word)?.into(),
    })
}

pub(crate) fn is_json_scalar(word: &str) -> bool {
    matches!(word, "true" | "false" | "null") || is_json_number(word)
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
