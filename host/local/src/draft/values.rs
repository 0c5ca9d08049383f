//! Guesses strings and numbers, which models mostly copy from the conversation.

use serde_json::Value;
use toolsift_schema::Branch;

use super::guess::{Step, Walk};
use super::hints::{Kind, Phrase, PromptHints, stems};

/// Where a value is wanted.
pub(super) struct Slot<'a> {
    pub key: &'a str,
    pub branch: &'a Branch,
    pub hints: &'a PromptHints,
    /// The turn's output so far.
    pub output: &'a str,
}

impl Slot<'_> {
    /// The phrases of these kinds, each weighted by its chance of being this value.
    fn candidates(&self, walk: &Walk, kind_weight: impl Fn(Kind) -> f32) -> Vec<(&str, f32)> {
        let key: Vec<String> = stems(self.key).collect();
        let before_value = &self.output[..self.output.len() - walk.unread.len()];
        let (mut candidates, mut earliness) = (Vec::new(), 1.0);
        for Phrase {
            text,
            kind,
            neighbours,
            asked,
        } in &self.hints.phrases
        {
            let mut weight = kind_weight(*kind) * earliness * if *asked { 1.0 } else { 0.2 };
            if neighbours.iter().any(|stem| key.contains(stem)) {
                weight *= 3.0;
            }
            // Values are mostly used once each, in the order in which they were given.
            if holds_value(before_value, text) || holds_value(&walk.guessed.text, text) {
                weight *= 0.05;
            } else if weight > 0.0 {
                earliness = (earliness * 0.35).max(0.02);
            }
            if weight > 0.0 {
                candidates.push((text.as_str(), weight));
            }
        }
        candidates
    }
}

fn holds_value(text: &str, value: &str) -> bool {
    let is_whole = |(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + value.len()..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(value).any(is_whole)
}

pub(super) fn number(walk: &mut Walk, slot: Slot) -> Step {
    let written = walk.unread;
    if let Some(end) = written.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)) {
        walk.unread = &written[end..];
        return Some(());
    }
    let candidates = slot.candidates(walk, |kind| if kind == Kind::Number { 4.0 } else { 0.0 });
    let mut options: Vec<_> = candidates
        .into_iter()
        .map(|(text, weight)| (text.to_owned(), weight))
        .collect();
    options.retain(|(text, _)| text.starts_with(written));
    if options.is_empty() && !written.is_empty() {
        walk.unread = "";
        walk.note_confidence(0.7);
        return Some(());
    }
    walk.choose(&options, if written.is_empty() { 0.7 } else { 0.1 })
        .map(drop)
}

/// Walks a string's text and its `close`.
pub(super) fn string(walk: &mut Walk, slot: Slot, close: &str) -> Step {
    let written = walk.unread;
    let is_escaped = |end: usize| {
        close == "\""
            && written[..end]
                .bytes()
                .rev()
                .take_while(|&byte| byte == b'\\')
                .count()
                % 2
                == 1
    };
    if let Some((end, _)) = written
        .match_indices(close)
        .find(|&(end, _)| !is_escaped(end))
    {
        walk.unread = &written[end + close.len()..];
        return Some(());
    }
    // The output may end inside a close of several tokens.
    if let Some(length) = (1..close.len())
        .rev()
        .find(|&length| written.as_bytes().ends_with(&close.as_bytes()[..length]))
    {
        walk.unread = "";
        walk.note_confidence(0.8);
        return walk.write(&close[length..]);
    }

    let (candidates, other) = match slot.branch.constants() {
        Some(constants) => {
            let weight = |text| if slot.hints.mentions(text) { 10.0 } else { 1.0 };
            (
                constants
                    .iter()
                    .filter_map(Value::as_str)
                    .map(|text| (text, weight(text)))
                    .collect(),
                0.0,
            )
        }
        None => {
            let candidates = slot.candidates(walk, |kind| match kind {
                Kind::Quoted | Kind::Code => 3.0,
                Kind::Name => 2.5,
                Kind::Number => 0.3,
            });
            (candidates, if written.is_empty() { 1.0 } else { 0.1 })
        }
    };
    let fitting = candidates
        .into_iter()
        .filter(|(text, _)| text.starts_with(written));
    let options: Vec<_> = fitting
        .map(|(text, weight)| (format!("{text}{close}"), weight))
        .collect();
    if options.is_empty() {
        walk.unread = "";
        return continue_copying(walk, written, &slot.hints.context, close);
    }
    walk.choose(&options, other).map(drop)
}

/// Goes on from where the conversation has the last words of `written`, to the end of the clause.
fn continue_copying(walk: &mut Walk, written: &str, context: &str, close: &str) -> Step {
    if written.is_empty() {
        return None;
    }
    let lower_case = (context.to_ascii_lowercase(), written.to_ascii_lowercase());
    let word_starts = written
        .match_indices(' ')
        .map(|(space, _)| space + 1)
        .filter(|&start| start < written.len());
    let found = std::iter::once(0)
        .chain(word_starts)
        .filter(|start| written.len() - start < 80)
        .find_map(|start| {
            let tail = &lower_case.1[start..];
            let mut places = lower_case.0.match_indices(tail);
            let (place, _) =
                places.find(|&(place, _)| !context[..place].ends_with(char::is_alphanumeric))?;
            Some((start, &context[place + tail.len()..]))
        });
    let Some((start, rest)) = found else {
        walk.note_confidence(0.3);
        return walk.write(close);
    };
    if start > 0 {
        walk.note_confidence(0.6);
    }
    let ends_clause = |(end, sign): &(usize, &str)| {
        *sign == "\n" || *sign == "\"" || !rest[end + 1..].starts_with(char::is_alphanumeric)
    };
    let end = rest
        .match_indices(['.', ',', ';', ':', '?', '!', '"', '\n'])
        .find(ends_clause)
        .map_or(rest.len(), |(end, _)| end);
    for (index, word) in rest[..end].split(' ').enumerate() {
        if index > 0 {
            walk.note_confidence(0.72);
            walk.write(" ")?;
        }
        walk.write(word)?;
    }
    walk.note_confidence(0.7);
    walk.write(close)
}
