//! A turn that a model could have written, and its text in a dialect.

use serde_json::{Map, Value};
use toolsift_stream::{ArgumentStyle, Dialect, Frame, Framing};

use crate::case::{Expected, ExpectedCall};
use crate::markers;
use crate::shrink::{Candidates, Shrink, shorter_texts, with_parts_removed};

#[derive(Clone, Debug, Default)]
pub(crate) struct Turn {
    pub reasoning: String,
    /// The prompt wrote the marker that opens the reasoning.
    pub reasoning_open: bool,
    pub before: String,
    pub calls: Vec<(&'static str, Map<String, Value>)>,
    pub after: String,
}

impl Turn {
    pub fn render(&self, dialect: &Dialect) -> String {
        let mut parts = Vec::new();
        // A dialect with no opening marker starts every turn inside a block.
        let is_due =
            |open: &str| self.reasoning_open || !self.reasoning.is_empty() || open.is_empty();
        if let Some(block) = dialect
            .reasoning
            .first()
            .filter(|block| is_due(&block.open))
        {
            let open = if self.reasoning_open { "" } else { &block.open };
            parts.extend([open, &self.reasoning, &block.close]);
        }
        parts.concat() + &self.render_content(dialect)
    }

    /// All that follows the reasoning.
    pub fn render_content(&self, dialect: &Dialect) -> String {
        let mut parts = Vec::new();
        let calls: Vec<_> = self
            .calls
            .iter()
            .map(|(name, arguments)| (*name, arguments))
            .collect();
        let calls = dialect
            .framing
            .as_ref()
            .map(|framing| framing.render(&calls))
            .unwrap_or_default();
        for part in [&self.before, &calls, &self.after] {
            if !part.is_empty() {
                parts.extend([part.as_str(), "\n"]);
            }
        }
        parts.pop_if(|last| *last == "\n");
        parts.concat()
    }

    pub fn expected(&self) -> Expected {
        let call = |(name, arguments): &(&str, Map<String, Value>)| ExpectedCall {
            name: (*name).to_owned(),
            arguments: arguments.clone(),
            incomplete: false,
        };
        Expected {
            reasoning: self.reasoning.clone(),
            content: [self.before.as_str(), &self.after].join("\n"),
            tool_calls: self.calls.iter().map(call).collect(),
        }
    }

    /// Whether its text can be read in one way only. An unescaped string may hold markup between
    /// two letters, where nothing legal can follow it, but never its own quotation mark or a
    /// [`plain_terminator`]. Where a line holds the string, spaces at its ends may be padding.
    pub fn is_unambiguous(&self, dialect: &Dialect, markers: &[String]) -> bool {
        let Some((Frame { open, close }, _)) = dialect.framing.as_ref().and_then(raw_string_frame)
        else {
            return true;
        };
        let terminator = plain_terminator(dialect);
        let fits_terminator = |text: &str| match terminator {
            Some("\n") => text == text.trim() && !text.contains(['\r', '\n']),
            Some(terminator) => !text.contains(terminator),
            None => true,
        };
        let is_letter = |character: char| character.is_ascii_alphabetic();
        let is_safe = |text: &str| {
            let mut found = markers
                .iter()
                .flat_map(|marker| text.match_indices(marker.as_str()));
            fits_terminator(text)
                && !(open.ends_with(close) && text.contains(close))
                && found.all(|(at, marker)| {
                    text[..at].ends_with(is_letter)
                        && text[at + marker.len()..].starts_with(is_letter)
                })
        };
        let values = self
            .calls
            .iter()
            .flat_map(|(_, arguments)| arguments.values());
        values.filter_map(Value::as_str).all(is_safe)
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut turn = self.clone();
        change(&mut turn);
        turn
    }
}

/// The frame of an unescaped string, and the separator of two arguments.
pub(crate) fn raw_string_frame(framing: &Framing) -> Option<(&Frame, &str)> {
    match &framing.arguments {
        ArgumentStyle::Members(style) => Some((style.raw_string.as_ref()?, &style.separator)),
        ArgumentStyle::Json => None,
    }
}

/// What ends an unescaped string if that is no tag but ordinary text: `"\n"` in a format of
/// `key: value` lines, or punctuation.
pub(crate) fn plain_terminator(dialect: &Dialect) -> Option<&str> {
    let (frame, separator) = raw_string_frame(dialect.framing.as_ref()?)?;
    let mut following = [frame.close.as_str(), separator].into_iter();
    let end = following.find(|text| !text.is_empty())?;
    match end.trim() {
        "" if end.contains('\n') => Some("\n"),
        "" => Some(end),
        visible => markers::find([visible]).is_empty().then_some(visible),
    }
}

impl Shrink for Turn {
    fn smaller(&self) -> Candidates<'_, Self> {
        let unprompted = self
            .reasoning_open
            .then(|| self.changed(|turn| turn.reasoning_open = false));
        let fewer_calls = with_parts_removed(self.calls.clone())
            .map(|calls| self.changed(|turn| turn.calls = calls));
        let shorter_prose = (shorter_texts(&self.reasoning)
            .map(|text| self.changed(|turn| turn.reasoning = text)))
        .chain(shorter_texts(&self.before).map(|text| self.changed(|turn| turn.before = text)))
        .chain(shorter_texts(&self.after).map(|text| self.changed(|turn| turn.after = text)));
        let smaller_calls =
            self.calls
                .iter()
                .enumerate()
                .flat_map(move |(index, (_, arguments))| {
                    smaller_objects(arguments)
                        .map(move |arguments| self.changed(|turn| turn.calls[index].1 = arguments))
                });
        Box::new(
            unprompted
                .into_iter()
                .chain(fewer_calls)
                .chain(shorter_prose)
                .chain(smaller_calls),
        )
    }
}

fn smaller_objects(object: &Map<String, Value>) -> Candidates<'_, Map<String, Value>> {
    let fewer = with_parts_removed(object.clone().into_iter().collect()).map(Map::from_iter);
    let simpler = object.iter().flat_map(move |(key, value)| {
        smaller_values(value).map(move |value| {
            let mut object = object.clone();
            object[key] = value;
            object
        })
    });
    Box::new(fewer.chain(simpler))
}

/// Smaller values of the same type, which the tool's schema still describes.
fn smaller_values(value: &Value) -> Candidates<'_, Value> {
    match value {
        Value::String(text) => Box::new(shorter_texts(text).map(Value::from)),
        Value::Array(items) => Box::new(with_parts_removed(items.clone()).map(Value::from)),
        Value::Object(object) => Box::new(smaller_objects(object).map(Value::from)),
        _ => Box::new(std::iter::empty()),
    }
}
