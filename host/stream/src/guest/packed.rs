//! The bytes of a request and a reply. `wit/packed.wit` is the reference.

use super::{
    ByteSet, Event, EventKind, Fault, FinishReason, Input, MarkerAt, Passed, Promise, Span, Target,
};
use crate::DiagnosticKind;

/// The bytes of a request that has no input.
pub const REQUEST_HEADER_BYTES: usize = 15;

const REASONING: u8 = 0;
const CONTENT: u8 = 1;
const CALL_START: u8 = 2;
const ARGUMENTS: u8 = 3;
const CALL_END: u8 = 4;
const DIAGNOSTIC: u8 = 5;
const PASS: u8 = 6;
const HOLD: u8 = 7;
const ERROR: u8 = 8;
const HOLD_AFTER_PASS: u8 = 9;
/// Added to the kind of an event that has a span.
const WITH_SPAN: u8 = 128;

// The cases of each enum, in the order of their numbers.
const ENDINGS: [Option<FinishReason>; 5] = [
    None,
    Some(FinishReason::Stop),
    Some(FinishReason::StopString),
    Some(FinishReason::Length),
    Some(FinishReason::Abort),
];
const IS_COMPLETE: [bool; 2] = [true, false];
const DIAGNOSTIC_KINDS: [DiagnosticKind; 4] = [
    DiagnosticKind::UnknownTool,
    DiagnosticKind::Mended,
    DiagnosticKind::Unreadable,
    DiagnosticKind::Other,
];
const TARGETS: [Target; 4] = [
    Target::Reasoning,
    Target::Content,
    Target::RawArgument,
    Target::JsonArgument,
];

/// One push, or the finish.
pub(crate) struct Request<'a> {
    /// Absent for a push.
    pub finish: Option<FinishReason>,
    /// Start a new stream first, with the settings of the last `open`.
    pub restart: bool,
    pub passed: Option<Passed>,
    pub input: Input<'a>,
}

impl<'a> Request<'a> {
    /// Replaces the contents of `bytes`.
    #[inline]
    pub fn write(&self, bytes: &mut Vec<u8>) {
        let Input {
            text,
            offset,
            markers,
        } = self.input;
        let mut header = [0; REQUEST_HEADER_BYTES];
        header[0] = case_number(&ENDINGS, &self.finish);
        header[1] = u8::from(self.restart);
        if let Some(passed) = self.passed {
            header[2..10].copy_from_slice(&passed.bytes.to_le_bytes());
            header[10] = passed.last_byte;
        }
        header[11..].copy_from_slice(&(markers.len() as u32).to_le_bytes());
        bytes.clear();
        bytes.extend_from_slice(&header);
        for at in markers {
            bytes.extend_from_slice(&((at.start - offset) as u32).to_le_bytes());
            bytes.extend_from_slice(&at.marker.to_le_bytes());
        }
        bytes.extend_from_slice(text.as_bytes());
    }

    /// Reads what [`write`](Self::write) wrote. `marker_bytes` has the length of each marker token,
    /// and `markers` is a buffer for their places.
    pub fn read(
        bytes: &'a [u8],
        marker_bytes: &[usize],
        markers: &'a mut Vec<MarkerAt>,
    ) -> Result<Self, Malformed> {
        let mut cursor = Cursor(bytes);
        let finish = cursor.case(&ENDINGS)?;
        let restart = cursor.case(&[false, true])?;
        let passed = Passed {
            bytes: cursor.u64()?,
            last_byte: cursor.u8()?,
        };
        markers.clear();
        for _ in 0..cursor.u32()? {
            let start = cursor.u32()? as usize;
            let marker = cursor.u32()?;
            let length = marker_bytes.get(marker as usize);
            let end = start + length.ok_or(Malformed::UnknownCase)?;
            markers.push(MarkerAt { start, end, marker });
        }
        let input = Input {
            text: str::from_utf8(cursor.0).map_err(|_| Malformed::NotUtf8)?,
            offset: 0,
            markers,
        };
        Ok(Self {
            finish,
            restart,
            passed: (passed.bytes > 0).then_some(passed),
            input,
        })
    }
}

/// A reply that is being read. Nothing in it is trusted.
pub(crate) struct Reply<'a>(Cursor<'a>);

/// One record of a reply. Only the last may be a promise or an error.
pub(crate) enum Record<'a> {
    Event(Event<&'a str>),
    Promise(Promise<&'a str>),
    /// The stop bytes and the expected text of a hold that starts where the next promise, a pass, ends.
    HoldAfterPass(ByteSet, &'a str),
    Error(&'a str),
}

impl<'a> Reply<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Cursor(bytes))
    }

    /// The next record, or `None` at the end.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'a>>, Malformed> {
        let cursor = &mut self.0;
        let Ok(kind) = cursor.u8() else {
            return Ok(None);
        };
        let last = match kind {
            PASS => Record::Promise(Promise::Pass {
                target: cursor.case(&TARGETS)?,
                stop_bytes: cursor.byte_set()?,
                withheld_bytes: cursor.byte_set()?,
                second_bytes: cursor.byte_set()?,
            }),
            HOLD => Record::Promise(Promise::Hold {
                stop_bytes: cursor.byte_set()?,
                expected: cursor.text()?,
            }),
            HOLD_AFTER_PASS => {
                return Ok(Some(Record::HoldAfterPass(
                    cursor.byte_set()?,
                    cursor.text()?,
                )));
            }
            ERROR => Record::Error(cursor.text()?),
            _ => return Ok(Some(Record::Event(cursor.event(kind)?))),
        };
        match cursor.0 {
            [] => Ok(Some(last)),
            _ => Err(Malformed::PastTheEnd),
        }
    }
}

/// Why some bytes are no request or reply.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("a record is cut short")]
    CutShort,
    #[error("a record or an enum has an unknown number")]
    UnknownCase,
    #[error("a text is not UTF-8")]
    NotUtf8,
    #[error("a promise or an error is not the last record")]
    PastTheEnd,
}

impl From<Malformed> for Fault {
    #[cold]
    fn from(malformed: Malformed) -> Self {
        Self::Trapped(format!("its packed reply is malformed: {malformed}"))
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn event(&mut self, kind: u8) -> Result<Event<&'a str>, Malformed> {
        let span = match kind & WITH_SPAN {
            0 => None,
            _ => Some(Span {
                start: self.u64()?,
                end: self.u64()?,
            }),
        };
        let kind = match kind & !WITH_SPAN {
            REASONING => EventKind::Reasoning(self.text()?),
            CONTENT => EventKind::Content(self.text()?),
            CALL_START => EventKind::CallStart {
                name: self.text()?,
                id: Some(self.text()?).filter(|id| !id.is_empty()),
            },
            ARGUMENTS => EventKind::Arguments(self.text()?),
            CALL_END => EventKind::CallEnd {
                complete: self.case(&IS_COMPLETE)?,
            },
            DIAGNOSTIC => EventKind::Diagnostic {
                kind: self.case(&DIAGNOSTIC_KINDS)?,
                message: self.text()?,
            },
            _ => return Err(Malformed::UnknownCase),
        };
        Ok(Event { kind, span })
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Malformed::CutShort)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline(always)]
    fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline(always)]
    fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline(always)]
    fn case<T: Copy>(&mut self, cases: &[T]) -> Result<T, Malformed> {
        let case = cases.get(usize::from(self.u8()?));
        case.copied().ok_or(Malformed::UnknownCase)
    }

    #[inline(always)]
    fn byte_set(&mut self) -> Result<ByteSet, Malformed> {
        Ok(ByteSet([
            self.u64()?,
            self.u64()?,
            self.u64()?,
            self.u64()?,
        ]))
    }

    #[inline(always)]
    fn text(&mut self) -> Result<&'a str, Malformed> {
        let length = self.u32()? as usize;
        let (text, rest) = self.0.split_at_checked(length).ok_or(Malformed::CutShort)?;
        self.0 = rest;
        str::from_utf8(text).map_err(|_| Malformed::NotUtf8)
    }
}

/// Appends an event's record to a reply.
pub(super) fn write_event(reply: &mut Vec<u8>, event: &Event) {
    let start = reply.len();
    reply.push(0);
    if let Some(span) = event.span {
        reply[start] = WITH_SPAN;
        write_words(reply, &[span.start, span.end]);
    }
    let (kind, last_text) = match &event.kind {
        EventKind::Reasoning(text) => (REASONING, Some(text.as_str())),
        EventKind::Content(text) => (CONTENT, Some(text.as_str())),
        EventKind::CallStart { name, id } => {
            write_text(reply, name);
            (CALL_START, Some(id.as_deref().unwrap_or_default()))
        }
        EventKind::Arguments(text) => (ARGUMENTS, Some(text.as_str())),
        EventKind::CallEnd { complete } => {
            reply.push(case_number(&IS_COMPLETE, complete));
            (CALL_END, None)
        }
        EventKind::Diagnostic { kind, message } => {
            reply.push(case_number(&DIAGNOSTIC_KINDS, kind));
            (DIAGNOSTIC, Some(message.as_str()))
        }
    };
    reply[start] |= kind;
    if let Some(text) = last_text {
        write_text(reply, text);
    }
}

/// Appends a promise's record to a reply.
pub(super) fn write_promise(reply: &mut Vec<u8>, promise: &Promise) {
    match promise {
        Promise::Pass {
            target,
            stop_bytes,
            withheld_bytes,
            second_bytes,
        } => {
            reply.extend([PASS, case_number(&TARGETS, target)]);
            for set in [stop_bytes, withheld_bytes, second_bytes] {
                write_words(reply, &set.0);
            }
        }
        Promise::Hold {
            expected,
            stop_bytes,
        } => {
            reply.push(HOLD);
            write_words(reply, &stop_bytes.0);
            write_text(reply, expected);
        }
    }
}

fn write_words(reply: &mut Vec<u8>, words: &[u64]) {
    for word in words {
        reply.extend_from_slice(&word.to_le_bytes());
    }
}

fn write_text(reply: &mut Vec<u8>, text: &str) {
    reply.extend_from_slice(&(text.len() as u32).to_le_bytes());
    reply.extend_from_slice(text.as_bytes());
}

#[inline]
fn case_number<T: PartialEq>(cases: &[T], case: &T) -> u8 {
    let number = cases.iter().position(|known| known == case);
    number.expect("each list has every case") as u8
}
