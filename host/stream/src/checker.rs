//! Turns a guest's events into deltas, trusting none of them.

use crate::call_ids::CallIds;
use crate::delta::DeltaBuffer;
use crate::guest::{Event, EventKind, Passed, Target};
use crate::json::ObjectValidator;
use crate::{CallIdRule, CallStatus, Delta, DiagnosticKind, Span};

const MAX_NAME_BYTES: usize = 1024;
/// Escaping makes text up to six times longer, and a call of a few bytes makes several events.
const OUTPUT_PER_INPUT_BYTE: u64 = 64;
/// What an event counts for besides its text, so that empty ones cannot flood.
const EVENT_BYTES: u64 = 32;

/// The state of one stream's output. Its errors say which rule the guest broke.
pub(crate) struct Checker {
    ids: CallIds,
    calls_allowed: bool,
    spans: bool,
    ended_calls: usize,
    in_call: bool,
    /// The open call, or one that would start now, has a `mended` diagnostic.
    mended: bool,
    /// The open call has an `unreadable` diagnostic.
    unreadable: bool,
    arguments: ObjectValidator,
    /// The input so far, whether the guest or the lane read it.
    input_bytes: u64,
    output_left: u64,
}

impl Checker {
    pub fn new(ids: CallIds, calls_allowed: bool, spans: bool, output_allowance: u64) -> Self {
        Self {
            ids,
            calls_allowed,
            spans,
            ended_calls: 0,
            in_call: false,
            mended: false,
            unreadable: false,
            arguments: ObjectValidator::default(),
            input_bytes: 0,
            output_left: output_allowance,
        }
    }

    /// The index of the open call.
    #[inline]
    pub fn call_index(&self) -> usize {
        self.ended_calls
    }

    pub fn is_in_call(&self) -> bool {
        self.in_call
    }

    /// Whether text sent to `target` now would keep the output valid.
    pub fn admits(&self, target: Target) -> bool {
        match target {
            Target::Reasoning | Target::Content => !self.in_call,
            Target::RawArgument | Target::JsonArgument => {
                self.in_call && self.arguments.is_in_string()
            }
        }
    }

    /// Notes the input of a call to the guest, and what the lane served before it.
    #[inline]
    pub fn count_input(&mut self, passed: Option<Passed>, bytes: usize) {
        if let Some(passed) = passed {
            self.input_bytes += passed.bytes;
            self.mended &= self.in_call;
        }
        self.input_bytes += bytes as u64;
        self.output_left = self
            .output_left
            .saturating_add(bytes as u64 * OUTPUT_PER_INPUT_BYTE);
    }

    #[inline]
    pub fn accept(
        &mut self,
        event: Event<&str>,
        id_rule: &CallIdRule,
        released: &mut DeltaBuffer,
    ) -> Result<(), String> {
        self.charge(&event.kind)?;
        let index = self.ended_calls;
        match event.kind {
            EventKind::Reasoning(_) | EventKind::Content(_) | EventKind::CallStart { .. }
                if self.in_call =>
            {
                return Err("it sent an event out of order: the open call has not ended".into());
            }
            EventKind::Arguments(_) | EventKind::CallEnd { .. } if !self.in_call => {
                return Err("it sent an event out of order: no call is open".into());
            }
            EventKind::Reasoning(text) => {
                self.mended &= text.is_empty();
                release_text(released, text, Delta::Reasoning);
            }
            EventKind::Content(text) => {
                self.mended &= text.is_empty();
                release_text(released, text, Delta::Content);
            }
            EventKind::CallStart { name, id } => self.start_call(name, id, id_rule, released)?,
            EventKind::Arguments(text) => {
                // Clients may run a call as soon as its arguments parse, so the final `}` waits.
                let text = (self.arguments.read(text))
                    .map_err(|why| format!("its arguments are not a JSON object: {why}"))?;
                release_text(released, text, |text| Delta::Arguments { index, text });
            }
            EventKind::CallEnd { complete } => self.end_call(complete, released)?,
            EventKind::Diagnostic { kind, message } => {
                self.mended |= kind == DiagnosticKind::Mended;
                self.unreadable |= kind == DiagnosticKind::Unreadable && self.in_call;
                let place = event.span.map_or(self.input_bytes, |span| span.start);
                let message = released.store(message);
                released.deltas.push(Delta::Diagnostic {
                    kind,
                    message,
                    offset: place.min(self.input_bytes),
                });
            }
        }
        if self.spans {
            self.check_span(event.span)?;
            released.spans.resize(released.deltas.len(), event.span);
        }
        Ok(())
    }

    /// Counts the event against the limit on output.
    #[inline]
    fn charge(&mut self, event: &EventKind<&str>) -> Result<(), String> {
        let bytes = match event {
            EventKind::Reasoning(text) | EventKind::Content(text) | EventKind::Arguments(text) => {
                text.len()
            }
            EventKind::CallStart { name, id } => name.len() + id.map_or(0, str::len),
            EventKind::CallEnd { .. } => 0,
            EventKind::Diagnostic { message, .. } => message.len(),
        };
        self.output_left = (self.output_left.checked_sub(bytes as u64 + EVENT_BYTES))
            .ok_or("it exceeded the output limit of a stream")?;
        Ok(())
    }

    fn check_span(&self, span: Option<Span>) -> Result<(), String> {
        match span {
            Some(Span { start, end }) if start > end || end > self.input_bytes => Err(format!(
                "it gave the span {start}..{end}, which is not in the input"
            )),
            _ => Ok(()),
        }
    }

    fn start_call(
        &mut self,
        name: &str,
        id: Option<&str>,
        id_rule: &CallIdRule,
        released: &mut DeltaBuffer,
    ) -> Result<(), String> {
        if !self.calls_allowed {
            return Err("it started a call although the list of tools is empty".into());
        }
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(format!(
                "it started a call whose name is not 1 to {MAX_NAME_BYTES} bytes long"
            ));
        }
        self.in_call = true;
        self.arguments.reset();
        let id = released.store(self.ids.assign(id_rule, name, id));
        let (index, name) = (self.ended_calls, released.store(name));
        released.deltas.push(Delta::CallStart { index, id, name });
        Ok(())
    }

    fn end_call(&mut self, complete: bool, released: &mut DeltaBuffer) -> Result<(), String> {
        let index = self.ended_calls;
        if complete {
            if !self.arguments.is_closed() {
                return Err(
                    "it completed a call whose arguments are not a whole JSON object".into(),
                );
            }
            release_text(released, "}", |text| Delta::Arguments { index, text });
        }
        let status = match complete {
            true if self.mended => CallStatus::Mended,
            true => CallStatus::Complete,
            false if self.unreadable => CallStatus::Unreadable,
            false => CallStatus::CutOff,
        };
        released.deltas.push(Delta::CallEnd {
            index,
            complete,
            status,
        });
        self.in_call = false;
        self.mended = false;
        self.unreadable = false;
        self.ended_calls += 1;
        Ok(())
    }
}

type Stored = std::ops::Range<usize>;

#[inline]
fn release_text(
    released: &mut DeltaBuffer,
    text: &str,
    delta: impl FnOnce(Stored) -> Delta<Stored>,
) {
    if !text.is_empty() {
        let stored = released.store(text);
        released.deltas.push(delta(stored));
    }
}
