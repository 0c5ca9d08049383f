//! What the model has written, kept so that a repair can go on from any part of it.

use std::borrow::Cow;
use std::ops::Range;

use toolsift_stream::Framing;
use toolsift_template::{Format, Guard, fixed_start};

use crate::unit::Unit;

/// How much of the last reasoning or content is kept to find its end in the output, in bytes.
const TEXT_TAIL_BYTES: usize = 128;

/// The input of one attempt's parser.
#[derive(Default)]
pub(super) struct Transcript {
    bytes: Vec<u8>,
    /// Where added tokens lie in `bytes`.
    tokens: Vec<(Range<usize>, u32)>,
    /// The end of the reasoning or content that went out last.
    text_tail: String,
    /// The length of `bytes` at that moment.
    text_sent_at: usize,
}

impl Transcript {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Adds `bytes`, which are one added token if `id` is given.
    pub fn push(&mut self, bytes: &[u8], id: Option<u32>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.tokens
            .extend(id.map(|id| (start..self.bytes.len(), id)));
    }

    /// Notes that reasoning or content has gone out.
    pub fn note_text(&mut self, text: &str) {
        self.text_tail.push_str(text);
        if self.text_tail.len() > 2 * TEXT_TAIL_BYTES {
            let excess = self.text_tail.len() - TEXT_TAIL_BYTES;
            self.text_tail
                .drain(..self.text_tail.floor_char_boundary(excess));
        }
        if !text.trim().is_empty() {
            self.text_sent_at = self.bytes.len();
        }
    }

    pub fn text_from(&self, start: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[start..])
    }

    /// Where the calls after the last reasoning or content start.
    pub fn start_of_calls(&self, format: &Format, framing: Option<&Framing>) -> usize {
        let text_end = self.end_of_text();
        let rest = self.text_from(text_end);
        let opening = framing.and_then(|framing| {
            let opening = format!("{}{}", framing.calls_open, fixed_start(&framing.call_open));
            rest.find(
                opening
                    .split_whitespace()
                    .next()?
                    .split_inclusive('>')
                    .next()?,
            )
        });
        // The model used some other opening, so only reasoning markers can be passed over.
        let after_markers = || {
            let pairs = format.reasoning.iter();
            let markers = pairs.flat_map(|pair| [pair.open.trim(), pair.close.trim()]);
            let skip = |text: &'_ str, marker: &str| {
                let text = text.trim_start();
                text.strip_prefix(marker).unwrap_or(text).len()
            };
            let left = markers.fold(rest.len(), |left, marker| {
                skip(&rest[rest.len() - left..], marker)
            });
            rest.len() - rest[rest.len() - left..].trim_start().len()
        };
        (text_end + opening.unwrap_or_else(after_markers)).min(self.bytes.len())
    }

    /// Text is a verbatim part of the output, but markup may lie inside its tail. So shorter and
    /// shorter ends of that are looked for.
    fn end_of_text(&self) -> usize {
        let mut tail = self.text_tail.trim_end().as_bytes();
        while !tail.is_empty() {
            let mut windows = self.bytes[..self.text_sent_at].windows(tail.len());
            if let Some(start) = windows.rposition(|window| window == tail) {
                return start + tail.len();
            }
            tail = &tail[tail.len().div_ceil(2)..];
        }
        self.text_sent_at
    }

    /// The output from `start` on, a byte or an added token at a time, each with its end.
    pub fn units_from(&self, start: usize) -> impl Iterator<Item = (Unit<'_>, usize)> {
        let mut tokens = self
            .tokens
            .iter()
            .skip_while(move |(token, _)| token.start < start)
            .peekable();
        let mut offset = start;
        std::iter::from_fn(move || {
            let (unit, end) = match tokens.next_if(|(token, _)| token.start == offset) {
                Some((token, id)) => (Unit::Token(*id), token.end),
                None => (Unit::Bytes(self.bytes.get(offset..=offset)?), offset + 1),
            };
            offset = end;
            Some((unit, end))
        })
    }

    /// `range` as text for a prompt. With a guard, only what was an added token becomes one again.
    pub fn prompt_text(&self, range: Range<usize>, guard: Option<&Guard>) -> String {
        let text = |range: Range<usize>| String::from_utf8_lossy(&self.bytes[range]);
        let Some(guard) = guard else {
            return text(range).into();
        };
        let (mut prompt, mut copied) = (String::new(), range.start);
        for (token, _) in &self.tokens {
            if range.start <= token.start && token.end <= range.end {
                prompt += &guard.text(&text(copied..token.start));
                prompt += &text(token.clone());
                copied = token.end;
            }
        }
        prompt + &guard.text(&text(copied..range.end))
    }
}
