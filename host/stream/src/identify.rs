//! Finds the parsers that read a given output.

use std::cmp::Reverse;

use crate::{Catalog, DiagnosticKind, Error, Message, Options, Parser};

/// What one parser makes of an output.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The parser.
    pub parser: Parser,
    /// What it found.
    pub message: Message,
}

impl Reading {
    /// Orders the readings of one output across catalogs. Of two, the lesser is the better.
    pub fn rank(&self) -> [i64; 4] {
        let fit = Fit::of(&self.message);
        [
            -(fit.complete_calls.0 as i64),
            -(fit.started_calls.0 as i64),
            fit.text_bytes as i64,
            fit.problems as i64,
        ]
    }
}

/// How well a parser reads an output. Of two, the lesser is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    complete_calls: Reverse<usize>,
    started_calls: Reverse<usize>,
    /// Reasoning and content, whitespace aside. Markup that the parser does not know ends up there.
    text_bytes: usize,
    /// What had to be mended, or could not be read.
    problems: usize,
}

impl Fit {
    fn of(message: &Message) -> Self {
        let calls = &message.tool_calls;
        let diagnostics = message.diagnostics.iter();
        Self {
            complete_calls: Reverse(calls.iter().filter(|call| call.complete).count()),
            started_calls: Reverse(calls.len()),
            text_bytes: visible_bytes(&message.reasoning) + visible_bytes(&message.content),
            problems: diagnostics
                .filter(|diagnostic| diagnostic.kind != DiagnosticKind::UnknownTool)
                .count(),
        }
    }
}

fn visible_bytes(text: &str) -> usize {
    let bytes = text.bytes();
    bytes.filter(|byte| !byte.is_ascii_whitespace()).count()
}

impl Catalog {
    /// The parsers that read `output` best, plugins included: those that find the most calls, then
    /// leave the least markup in the text, then mend the least. Fallback parsers come last. The list
    /// is empty if no parser finds a call or any other markup.
    ///
    /// A parser that refuses `options` or fails on `output` does not read it. Any other error, such
    /// as the limit on open streams, is returned.
    pub fn identify(&self, output: &str, options: &Options) -> Result<Vec<Reading>, Error> {
        let as_plain_text = Fit::of(&Message {
            content: output.to_owned(),
            ..Message::default()
        });
        let mut best = as_plain_text;
        let mut readings = Vec::new();
        for parser in self.parsers() {
            let message = match parser.parse(output, options) {
                Ok(message) => message,
                Err(
                    Error::Refused { .. } | Error::UnknownReasoningStyle { .. } | Error::Failed(_),
                ) => continue,
                Err(error) => return Err(error),
            };
            let fit = Fit::of(&message);
            if fit < best {
                best = fit;
                readings.clear();
            }
            if fit == best && fit != as_plain_text {
                let parser = parser.clone();
                readings.push(Reading { parser, message });
            }
        }
        readings.sort_by_key(|reading| reading.parser.dialect().fallback);
        Ok(readings)
    }
}
