//! The requests and replies of `wit/packed.wit`. Events are written in this form as they happen,
//! and the typed functions of the interface decode them.

use std::ops::Range;

use crate::byte_set::ByteSet;
use crate::bytes::append;
use crate::input::ORIGIN;
use crate::stops::Stops;
use crate::wit::{
    self, CallEnd, DiagnosticKind, EventKind, FinishReason, Output, Passed, Promise, Target,
};

/// The kinds of record that are only text, and so may be joined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TextKind {
    Reasoning = 0,
    Content = 1,
    Arguments = 3,
}

/// When a hold promise comes into force.
#[derive(Clone, Copy)]
pub(crate) enum HoldStart {
    Now,
    /// When the pass promise that is written next no longer covers the input.
    AfterPass,
}

const CALL_START: u8 = 2;
const CALL_END: u8 = 4;
const DIAGNOSTIC: u8 = 5;
const PASS: u8 = 6;
const HOLD: u8 = 7;
const ERROR: u8 = 8;
const HOLD_AFTER_PASS: u8 = 9;
const WITH_SPAN: u8 = 128;

const FINISH_REASONS: [FinishReason; 4] = [
    FinishReason::Stop,
    FinishReason::StopString,
    FinishReason::Length,
    FinishReason::Abort,
];
const TARGETS: [Target; 4] = [
    Target::Reasoning,
    Target::Content,
    Target::RawArgument,
    Target::JsonArgument,
];
const DIAGNOSTIC_KINDS: [DiagnosticKind; 4] = [
    DiagnosticKind::UnknownTool,
    DiagnosticKind::Mended,
    DiagnosticKind::Unreadable,
    DiagnosticKind::Other,
];

/// A reply that is being written.
#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: bool,
    /// The last record, if it is text: its kind, and the index at which that text starts.
    open_text: Option<(TextKind, usize)>,
    /// Where the last span ends. A mend moves the input before it, so later spans are kept past this.
    span_end: usize,
}

impl Reply {
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.open_text = None;
    }

    pub(crate) fn reset(&mut self) {
        self.clear();
        self.bytes.shrink_to(16 << 10);
        self.span_end = 0;
    }

    fn start_record(&mut self, kind: u8, source: Option<Range<usize>>) {
        self.open_text = None;
        let Some(source) = source else {
            return self.bytes.push(kind);
        };
        self.bytes.push(kind + WITH_SPAN);
        append(&mut self.bytes, &offset_bytes(source.start));
        append(&mut self.bytes, &offset_bytes(source.end));
    }

    fn start_event(&mut self, kind: u8, source: Range<usize>) {
        let span = self.spans.then(|| {
            let start = source.start.max(self.span_end);
            self.span_end = source.end.max(start);
            start..self.span_end
        });
        self.start_record(kind, span);
    }

    fn add_text(&mut self, text: &str) {
        append(&mut self.bytes, &(text.len() as u32).to_le_bytes());
        append(&mut self.bytes, text.as_bytes());
    }

    fn add_set(&mut self, set: &ByteSet) {
        let mut bytes = [0; 32];
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(set.words()) {
            *chunk = word.to_le_bytes();
        }
        append(&mut self.bytes, &bytes);
    }

    /// Adds text that came from `source`, to the last record if it runs on.
    pub(crate) fn text(&mut self, kind: TextKind, text: &str, source: Range<usize>) {
        let runs_on = !self.spans || source.start <= self.span_end;
        match self.open_text {
            Some((open, start)) if open == kind && runs_on => {
                append(&mut self.bytes, text.as_bytes());
                let length = (self.bytes.len() - start) as u32;
                if let Some(field) = self.bytes[..start].last_chunk_mut() {
                    *field = length.to_le_bytes();
                }
                if self.spans {
                    self.span_end = self.span_end.max(source.end);
                    self.bytes[start - 12..start - 4].copy_from_slice(&offset_bytes(self.span_end));
                }
            }
            _ => {
                self.start_event(kind as u8, source);
                self.add_text(text);
                self.open_text = Some((kind, self.bytes.len() - text.len()));
            }
        }
    }

    pub(crate) fn call_start(&mut self, name: &str, id: Option<&str>, source: Range<usize>) {
        self.start_event(CALL_START, source);
        self.add_text(name);
        self.add_text(id.unwrap_or_default());
    }

    pub(crate) fn call_end(&mut self, end: CallEnd, source: Range<usize>) {
        self.start_event(CALL_END, source);
        self.bytes.push(end as u8);
    }

    pub(crate) fn diagnostic(&mut self, kind: DiagnosticKind, message: &str, offset: usize) {
        self.start_record(DIAGNOSTIC, Some(offset..offset));
        self.bytes.push(kind as u8);
        self.add_text(message);
    }

    /// Promises that text goes to `target` until one of `stops`, less any `withheld` bytes at its end.
    pub(crate) fn pass(&mut self, target: Target, stops: &Stops, withheld: &ByteSet) {
        self.start_record(PASS, None);
        self.bytes.push(target as u8);
        self.add_set(&stops.bytes);
        self.add_set(&withheld.or(stops.bytes).without(stops.alone));
        self.add_set(&stops.seconds);
    }

    pub(crate) fn hold(&mut self, expected: &str, stops: &ByteSet, start: HoldStart) {
        let kind = match start {
            HoldStart::Now => HOLD,
            HoldStart::AfterPass => HOLD_AFTER_PASS,
        };
        self.start_record(kind, None);
        self.add_set(stops);
        self.add_text(expected);
    }

    /// Makes an error all of the reply.
    pub(crate) fn error(&mut self, message: &str) {
        self.clear();
        self.start_record(ERROR, None);
        self.add_text(message);
    }
}

fn offset_bytes(offset: usize) -> [u8; 8] {
    (offset.saturating_sub(ORIGIN) as u64).to_le_bytes()
}

/// The unread part of a request or a reply.
struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    fn long(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn one_of<T: Copy>(&mut self, cases: &[T]) -> Option<T> {
        cases.get(usize::from(self.byte()?)).copied()
    }

    /// A count, and that many items of `item_bytes` each.
    fn counted(&mut self, item_bytes: usize) -> Option<&'a [u8]> {
        let count = u32::from_le_bytes(self.array()?) as usize;
        self.0.split_off(..count.checked_mul(item_bytes)?)
    }

    fn text(&mut self) -> Option<String> {
        str::from_utf8(self.counted(1)?).ok().map(String::from)
    }

    fn set(&mut self) -> Option<wit::ByteSet> {
        Some((self.long()?, self.long()?, self.long()?, self.long()?))
    }
}

/// Reads the input of a request as UTF-8.
pub(crate) type AsText = fn(&[u8]) -> Option<&str>;

/// A request to push or to finish.
pub(crate) struct Request<'a> {
    pub(crate) finish: Option<FinishReason>,
    pub(crate) restarts: bool,
    pub(crate) passed: Passed,
    markers: &'a [[u8; 8]],
    pub(crate) text: &'a str,
}

impl<'a> Request<'a> {
    pub(crate) fn decode(request: &'a [u8], as_text: AsText) -> Option<Self> {
        let mut unread = Unread(request);
        Some(Self {
            finish: match unread.byte()?.checked_sub(1) {
                Some(reason) => Some(*FINISH_REASONS.get(usize::from(reason))?),
                None => None,
            },
            restarts: unread.byte()? == 1,
            passed: Passed {
                bytes: unread.long()?,
                last_byte: unread.byte()?,
            },
            markers: unread.counted(8)?.as_chunks().0,
            text: as_text(unread.0)?,
        })
    }

    /// Where the marker tokens start in the text.
    pub(crate) fn token_indexes(&self) -> impl Iterator<Item = usize> {
        let index = |&[a, b, c, d, ..]: &[u8; 8]| u32::from_le_bytes([a, b, c, d]) as usize;
        self.markers.iter().map(index)
    }
}

/// A reply that holds no error, as the typed functions return it.
pub(crate) fn decode_reply(reply: &[u8]) -> Option<Output> {
    let mut unread = Unread(reply);
    let mut output = Output {
        events: Vec::new(),
        promise: None,
    };
    while let Some(kind) = unread.byte() {
        let span = match kind >= WITH_SPAN {
            true => Some(wit::Span {
                start: unread.long()?,
                end: unread.long()?,
            }),
            false => None,
        };
        match kind % WITH_SPAN {
            PASS => {
                output.promise = Some(Promise::Pass(wit::Pass {
                    target: unread.one_of(&TARGETS)?,
                    stop_bytes: unread.set()?,
                    withheld_bytes: unread.set()?,
                    second_bytes: unread.set()?,
                }));
            }
            // The typed functions have no such promise, so the pass after it takes its place.
            HOLD | HOLD_AFTER_PASS => {
                output.promise = Some(Promise::Hold(wit::Hold {
                    stop_bytes: unread.set()?,
                    expected: unread.text()?,
                }));
            }
            kind => {
                let kind = decode_event(kind, &mut unread)?;
                output.events.push(wit::Event { kind, span });
            }
        }
    }
    Some(output)
}

fn decode_event(kind: u8, unread: &mut Unread<'_>) -> Option<EventKind> {
    Some(match kind {
        CALL_START => EventKind::CallStart(wit::CallStart {
            name: unread.text()?,
            id: Some(unread.text()?).filter(|id| !id.is_empty()),
        }),
        CALL_END => EventKind::CallEnd(unread.one_of(&[CallEnd::Complete, CallEnd::Incomplete])?),
        DIAGNOSTIC => EventKind::Diagnostic(wit::Diagnostic {
            kind: unread.one_of(&DIAGNOSTIC_KINDS)?,
            message: unread.text()?,
        }),
        _ if kind == TextKind::Reasoning as u8 => EventKind::Reasoning(unread.text()?),
        _ if kind == TextKind::Content as u8 => EventKind::Content(unread.text()?),
        _ => EventKind::Arguments(unread.text()?),
    })
}
