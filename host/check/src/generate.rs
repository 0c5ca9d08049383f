//! Random input: well-formed turns, text with no markup, and damaged output.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolsift_stream::{ArgumentStyle, FinishReason, Framing, Tool, UnknownTools};

use crate::turn::Turn;
use crate::{Sample, Subject};

pub(crate) const TOOL_NAMES: [&str; 3] = ["find", "find_all", "files.read-v2"];
/// The arguments that each tool takes, and their types.
pub(crate) const PARAMETERS: [(&str, &str); 8] = [
    ("q", "string"),
    ("file_path", "string"),
    ("limit", "integer"),
    ("ratio", "number"),
    ("exact", "boolean"),
    ("cursor", "null"),
    ("tags", "array"),
    ("name", "object"),
];

const WORDS: &[&str] = &[
    "tea", "The", "find", "name", "x", "42", "é", "茶", "🍵", "it's", "a-b", "no.",
];
/// What ordinary text has in common with markup.
const PUNCTUATION: &[&str] = &[
    "1 < 2", "b > a", "<b>", "[1]", "(x)", "{x}", "\"q\"", "`x`", "```", "a|b", "\\d", "&", ",",
    ":", "=", "<", "[", "{",
];
const SPACES: &[&str] = &[" ", " ", " ", "\n", "\n\n", "\t", "\r\n", "  "];
/// Strings that look like other values, or that need care when escaped.
const AWKWARD: &[&str] = &[
    "007", "true", "null", "None", "{}", "[1]", "1.50", "\"", "'", "\\", "\\n", "\\u0041", "\n",
    " ", "\u{0}", "\u{1b}", "\u{2028}", "}", "]", ")", "</",
];
/// What JSON and Python are made of, with their common slips.
const SYNTAX: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    ",",
    ":",
    "=",
    ";",
    "\"",
    "'",
    "\"\"\"",
    "\\",
    "\\\"",
    "\\u",
    "\\ud83d",
    "\\ude00",
    "\\x4",
    "-",
    "1e",
    "0.5",
    "True",
    "null",
    "\"name\": ",
    "\"arguments\": ",
    "\"find\"",
    "{\"q\": ",
    "q=",
    "```",
    "```json\n",
    "&amp;",
    "\n",
    " ",
];

pub(crate) fn tools() -> Arc<[Tool]> {
    let properties: Map<_, _> = PARAMETERS
        .iter()
        .map(|&(key, kind)| (key.to_owned(), json!({"type": kind})))
        .collect();
    let parameters = json!({"type": "object", "properties": properties}).to_string();
    TOOL_NAMES
        .map(|name| Tool::new(name, Some(parameters.clone())))
        .into()
}

/// A call that starts with a space continues a header, so no text can precede it.
pub(crate) fn continues_header(framing: &Framing) -> bool {
    framing.calls_open.is_empty() && framing.call_open.starts_with(' ')
}

/// With no closing text, only the end of the turn ends the arguments.
pub(crate) fn is_open_ended(framing: &Framing) -> bool {
    matches!(framing.arguments, ArgumentStyle::Members(_))
        && framing.call_close.is_empty()
        && framing.calls_close.is_empty()
}

pub(crate) struct Generator<'a> {
    pub subject: &'a Subject,
    pub rng: Rng,
}

impl<'a> Generator<'a> {
    fn pick<'t, T>(&mut self, items: &'t [T]) -> &'t T {
        &items[self.rng.usize(..items.len())]
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn marker(&mut self) -> &'a str {
        self.rng
            .choice(&self.subject.markers)
            .map_or("", String::as_str)
    }

    fn words(&mut self, lists: &[&[&'static str]]) -> String {
        let mut parts = vec![*self.pick(WORDS)];
        for _ in 0..self.rng.usize(..8) {
            let list = self.pick(lists);
            parts.extend([self.pick(SPACES), self.pick(list)]);
        }
        parts.concat()
    }

    /// Words without punctuation.
    pub fn prose(&mut self) -> String {
        self.words(&[WORDS])
    }

    /// Text that holds no markup.
    pub fn plain_text(&mut self) -> Turn {
        let mut before = self.words(&[WORDS, PUNCTUATION, PUNCTUATION]);
        // Where the prompt opens the call, a tool's name at the very start is markup.
        if TOOL_NAMES
            .iter()
            .any(|name| before.trim_start().starts_with(name))
        {
            before.insert_str(0, "To ");
        }
        Turn {
            before,
            ..Turn::default()
        }
    }

    /// A turn that the dialect can write, and that has one reading.
    pub fn turn(&mut self) -> Turn {
        let dialect = self.subject.parser.dialect();
        loop {
            let mut turn = Turn::default();
            if !dialect.reasoning.is_empty() && self.rng.bool() {
                turn.reasoning = self.words(&[WORDS, WORDS, PUNCTUATION]);
                turn.reasoning_open = self.one_in(3);
            }
            if let Some(framing) = &dialect.framing {
                let count = if framing.parallel {
                    self.rng.usize(1..=3)
                } else {
                    1
                };
                turn.calls = (0..count)
                    .map(|_| (*self.pick(&TOOL_NAMES), self.arguments(framing)))
                    .collect();
            }
            if !dialect.framing.as_ref().is_some_and(continues_header) && self.rng.bool() {
                turn.before = self.prose();
            }
            if self.one_in(4) && !dialect.framing.as_ref().is_some_and(is_open_ended) {
                turn.after = self.prose();
            }
            if turn.is_unambiguous(dialect, &self.subject.markers) {
                return turn;
            }
        }
    }

    fn arguments(&mut self, framing: &Framing) -> Map<String, Value> {
        let nests =
            !matches!(&framing.arguments, ArgumentStyle::Members(style) if !style.nested_json);
        let mut parameters = PARAMETERS.to_vec();
        parameters.retain(|(_, kind)| nests || !["array", "object"].contains(kind));
        self.rng.shuffle(&mut parameters);
        parameters.truncate(self.rng.usize(..5));
        parameters
            .into_iter()
            .map(|(key, kind)| (key.to_owned(), self.value(kind, 0)))
            .collect()
    }

    fn value(&mut self, kind: &str, depth: usize) -> Value {
        let size = if depth < 3 { self.rng.usize(..4) } else { 0 };
        match kind {
            "string" => (0..self.rng.usize(..5))
                .map(|_| self.string_part())
                .collect::<String>()
                .into(),
            "integer" => (self.rng.i64(..) >> self.rng.u32(..64)).into(),
            "number" => (f64::from(self.rng.i32(..)) * self.pick(&[0.25, 1e-12, 1e20])).into(),
            "boolean" => self.rng.bool().into(),
            "array" => (0..size).map(|_| self.any_value(depth + 1)).collect(),
            "object" => (0..size)
                .map(|_| (self.string_part(), self.any_value(depth + 1)))
                .collect(),
            _ => Value::Null,
        }
    }

    fn any_value(&mut self, depth: usize) -> Value {
        let (_, kind) = self.pick(&PARAMETERS);
        self.value(kind, depth)
    }

    fn string_part(&mut self) -> String {
        match self.rng.usize(..5) {
            0 => format!("a{}b", self.marker()),
            1 => self.words(&[WORDS, PUNCTUATION]),
            _ => (*self.pick(AWKWARD)).to_owned(),
        }
    }

    /// A piece of the dialect's markup, of a value's syntax or of prose, perhaps cut short.
    fn fragment(&mut self) -> String {
        let markup = self
            .rng
            .choice(&self.subject.markup)
            .map_or("", String::as_str);
        let fragment = match self.rng.usize(..8) {
            0..3 => markup,
            3 => self.marker(),
            4 => self.pick(WORDS),
            5 => return self.rng.char(..).into(),
            _ => self.pick(SYNTAX),
        };
        let end = if self.one_in(8) {
            self.place_in(fragment)
        } else {
            fragment.len()
        };
        fragment[..end].to_owned()
    }

    fn place_in(&mut self, text: &str) -> usize {
        text.floor_char_boundary(self.rng.usize(..=text.len()))
    }

    /// Fragments in no order.
    pub fn arbitrary(&mut self) -> Sample {
        let text = (0..self.rng.usize(..24)).map(|_| self.fragment()).collect();
        self.with_any_settings(self.subject.sample(text))
    }

    /// A case or a well-formed turn, with parts cut off, removed, repeated or put in.
    pub fn damaged(&mut self) -> Sample {
        let mut sample = match self
            .rng
            .choice(&self.subject.cases)
            .filter(|_| self.rng.bool())
        {
            Some(case) => case.sample.clone(),
            None => self.subject.turn_sample(&self.turn()),
        };
        let mut text = sample.text();
        for _ in 0..self.rng.usize(1..4) {
            let start = self.place_in(&text);
            let reach = 1 << self.rng.usize(..7);
            let end = text.ceil_char_boundary(start + self.rng.usize(1..=reach));
            match self.rng.usize(..5) {
                0 => text.truncate(start),
                1 => text.replace_range(start..end, ""),
                2 => {
                    let copy = text[start..end].to_owned();
                    text.insert_str(self.place_in(&text), &copy);
                }
                3 => text.replace_range(start..end, &self.fragment()),
                _ => text.insert_str(start, &self.fragment()),
            }
        }
        sample.chunks = vec![text];
        self.with_any_settings(sample)
    }

    fn with_any_settings(&mut self, sample: Sample) -> Sample {
        let mut sample = sample.cut_at_random(&mut self.rng);
        let options = &mut sample.options;
        match self.rng.usize(..10) {
            0 => options.tools = None,
            1 => options.tools = Some(Arc::default()),
            2 => options.unknown_tools = Some(UnknownTools::Text),
            3 => options.reasoning_open = true,
            4 => {
                let style = self
                    .rng
                    .choice(&self.subject.parser.description().reasoning_styles);
                options.reasoning_style = style.map(|style| style.name.clone());
            }
            _ => {}
        }
        options.vocabulary = self.one_in(3).then(|| self.subject.vocabulary());
        if self.one_in(3) {
            sample.finish = *self.pick(&[
                FinishReason::Length,
                FinishReason::StopString,
                FinishReason::Abort,
            ]);
        }
        sample
    }
}
