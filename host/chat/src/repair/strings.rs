//! Where a string value was meant to end, if the model left out its closing quote or wrote a quote
//! that it did not escape.

use toolsift_stream::{ArgumentStyle, Framing};

use super::json;

/// The most punctuation that is held back at the end of a string, in bytes.
const MAX_HELD_BYTES: usize = 64;

/// How much text before a quote is compared to find that quote in the model's output, in bytes.
const CONTEXT_BYTES: usize = 64;

/// What may stand between the end of a value and the markup after it.
fn is_punctuation(character: char) -> bool {
    character.is_ascii_whitespace() || "}]),\"".contains(character)
}

/// Markup inside a string, which shows that the string should have ended before it.
#[derive(Clone, PartialEq)]
pub(super) enum Markup {
    ClosingTag,
    Key(String),
}

/// The markup that follows a string value in one format.
pub(super) struct Terminators {
    /// The tags that end a call and a value. Empty if the format has none, or is unknown.
    closing_tags: Vec<String>,
    /// Keys as the format writes them, if only a comma and a quotation token delimit them.
    bare_keys: Vec<(String, String)>,
}

impl Terminators {
    pub fn new<'a>(framing: Option<&Framing>, keys: impl Iterator<Item = &'a str>) -> Self {
        let call_close =
            framing.map(|framing| format!("{}{}", framing.call_close, framing.calls_close));
        let (mut closers, mut bare_keys) = (Vec::from_iter(call_close), Vec::new());
        if let Some(ArgumentStyle::Members(style)) = framing.map(|framing| &framing.arguments)
            && let Some(string) = &style.raw_string
        {
            if style.separator.trim() == "," {
                bare_keys.extend(keys.map(|key| (style.value.fill(key, "").open, key.to_owned())));
            } else {
                closers.push(string.close.clone());
            }
        }
        Self {
            closing_tags: closers.iter().filter_map(|text| first_tag(text)).collect(),
            bare_keys,
        }
    }

    /// How much of `inside`, the end of a string so far, belongs to the value whatever follows.
    /// Also gives the markup after that, once all of it is there.
    pub fn certain_length(&self, inside: &str) -> (usize, Option<Markup>) {
        let mut punctuation_start = None;
        for (offset, character) in json::characters(inside) {
            // At the end of a turn, a parser may give half an escape as a backslash.
            if is_punctuation(character) || character == '\\' {
                let start = punctuation_start.get_or_insert(offset);
                if offset - *start > MAX_HELD_BYTES {
                    *start = offset;
                }
                continue;
            }
            let start = punctuation_start.take().unwrap_or(offset);
            if let Some(markup) = self.markup_at(&inside[start..offset], &inside[offset..]) {
                return (start, markup);
            }
        }
        (punctuation_start.unwrap_or(inside.len()), None)
    }

    /// `Some(None)` if `text` may yet turn out to be markup.
    fn markup_at(&self, punctuation: &str, text: &str) -> Option<Option<Markup>> {
        let compare = |written: &str| match text.starts_with(written) {
            true => Some(true),
            false => written.starts_with(text).then_some(false),
        };
        if let Some(is_whole) = self
            .closing_tags
            .iter()
            .filter_map(|tag| compare(tag))
            .max()
        {
            return Some(is_whole.then_some(Markup::ClosingTag));
        }
        if self.closing_tags.is_empty() && punctuation.contains('}') && may_be_last_tag(text) {
            return Some(None);
        }
        let mut keys = self.bare_keys.iter().filter(|_| punctuation.contains(','));
        keys.find_map(|(written, key)| Some(compare(written)?.then(|| Markup::Key(key.clone()))))
    }

    /// Whether `text` is nothing but closing brackets, up to its end or that of the call.
    fn only_closes(&self, text: &str) -> bool {
        let rest = text.trim_start_matches(is_punctuation);
        match self.closing_tags.first() {
            Some(tag) => rest.starts_with(tag.as_str()) || tag.starts_with(rest),
            None => rest.is_empty() || may_be_last_tag(rest),
        }
    }

    /// Whether `text` is the end of a call with nothing after it.
    pub fn only_ends_call(&self, text: &str) -> bool {
        self.only_closes(text)
            && !text
                .trim_matches(is_punctuation)
                .contains(char::is_whitespace)
    }

    /// Whether a quote between `value` and `following` was meant as part of the value.
    pub fn is_text(&self, value: &str, quote: char, following: &str) -> bool {
        if has_open_quotation(value, quote) {
            return true;
        }
        let expects_more = value.ends_with(['(', '[', '{', '=', ',', ':', '+', ' ', '\n'])
            || value.ends_with(&format!("{quote}{quote}"));
        !self.only_closes(following) && (expects_more || !following.starts_with(is_punctuation))
    }
}

fn first_tag(markup: &str) -> Option<String> {
    let word = markup.split(is_punctuation).find(|word| !word.is_empty())?;
    word.split_inclusive('>').next().map(String::from)
}

fn may_be_last_tag(text: &str) -> bool {
    let after_tag = text.split_once('>').map_or("", |(_, after)| after);
    text.starts_with('<')
        && text.len() <= MAX_HELD_BYTES
        && json::characters(after_tag).all(|(_, character)| character.is_whitespace())
}

/// Whether `value` has a `quote` that no other matches.
pub(super) fn has_open_quotation(value: &str, quote: char) -> bool {
    let as_literal = if quote == '"' { "'\"'" } else { "\"'\"" };
    (value.matches(quote).count() - value.matches(as_literal).count()) % 2 == 1
}

/// How much of the punctuation that `rest` starts with closes what `value` opened.
pub(super) fn closers_of(value: &str, rest: &str) -> usize {
    let (mut value, mut length) = (value.to_owned(), 0);
    for (offset, character) in json::characters(rest) {
        let is_open = |opener| value.matches(opener).count() > value.matches(character).count();
        match character {
            '"' if has_open_quotation(&value, '"') => length = offset + 2,
            ')' if is_open('(') => length = offset + 1,
            ']' if is_open('[') => length = offset + 1,
            '}' if is_open('{') => length = offset + 1,
            ',' | ' ' | '\t' | '\r' | '\n' => {}
            _ => break,
        }
        value.push(character);
    }
    length
}

/// Finds the quote in `output` that the parser took for the end of `arguments`, and gives it with
/// the text after it. Escapes differ between the two, so the best match of what precedes it wins.
pub(super) fn find_quote<'a>(arguments: &str, output: &'a str) -> Option<(char, &'a str)> {
    let shared_bytes = |offset: usize| {
        let pairs = output[..offset].bytes().rev().zip(arguments.bytes().rev());
        let shared = pairs.take(CONTEXT_BYTES).take_while(|(a, b)| a == b);
        shared.count()
    };
    let quotes = output.match_indices(['"', '\'']).map(|(offset, _)| offset);
    let best = quotes.max_by_key(|&offset| shared_bytes(offset))?;
    (shared_bytes(best) > 0).then(|| (output.as_bytes()[best].into(), &output[best + 1..]))
}

/// The start of `following` that is surely more of the value. Going on after it saves tokens, and
/// keeps the prompt from ending inside what the model would write as one token.
pub(super) fn plain_start(following: &str, quote: char) -> &str {
    let is_special = |character: char| character.is_control() || "\"\\<".contains(character);
    let end = following.find(|character| character == quote || is_special(character));
    let (plain, rest) = following.split_at(end.unwrap_or(following.len()));
    match rest.starts_with([quote, '\\']) {
        true => plain.trim_end(),
        false => plain.trim_end_matches(is_punctuation),
    }
}
