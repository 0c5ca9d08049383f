//! Writing calls, and deciding from the tool list what is one.

use std::mem::{replace, take};

use super::forecast::hold_until;
use super::output::{Events, TextKind};
use super::{Failure, Reader};
use crate::wit::{
    CallEnd, CallStart, Diagnostic, DiagnosticKind, EventKind, Pass, Promise, Target,
};
use crate::{ByteSet, Tool, json, pattern};

/// The longest tool name, in bytes.
const MAX_NAME_BYTES: usize = 256;

/// How sure the text read so far makes it that a call follows.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Trust {
    /// The form also occurs as prose or data.
    Doubtful,
    #[default]
    Marked,
    /// A wrapper's marker came first.
    Wrapped,
}

#[derive(Default)]
pub(crate) struct Calls {
    pub(crate) trust: Trust,
    /// Calls to unknown tools are content.
    pub(crate) unknown_is_text: bool,
    /// The call being read is content after all, so whatever is settled goes out verbatim.
    pub(crate) echoing: bool,
    /// Events are kept here while it is open whether they are calls or reasoning.
    pub(crate) deferred: Option<Events>,
    /// Arguments are kept here, and nothing is settled, while they belong to no call.
    pub(crate) captured: Option<String>,
    /// How many of the enclosing values are being dropped.
    pub(crate) muted: usize,
    pub(crate) is_open: bool,
    pub(crate) started: usize,
    pub(crate) mended: Vec<&'static str>,
    tool: Option<usize>,
}

impl Reader {
    /// Whether the form being read also occurs as prose or data, so that only the tool list can
    /// make it a call.
    pub fn is_doubtful(&self) -> bool {
        self.calls.borrow().trust == Trust::Doubtful
    }

    /// The offered tools.
    pub fn tools(&self) -> &[Tool] {
        self.tools.all()
    }

    /// The offered tool of this name.
    pub fn offered(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.tools.find(name))
    }

    /// The tool of the open call, if it was offered.
    pub fn tool(&self) -> Option<&Tool> {
        self.tools.get(self.calls.borrow().tool)
    }

    /// Starts a call and opens its arguments object. What was read is its markup. Fails if the
    /// tool list says that this is no call.
    pub fn start_call(&self, name: &str, id: Option<&str>) -> Result<(), Failure> {
        let tool = self.tools.find(name);
        let is_unknown = tool.is_none() && self.tools.are_listed();
        let mut calls = self.calls.borrow_mut();
        let is_text = is_unknown && (calls.unknown_is_text || self.tools.are_forbidden());
        let is_refused =
            tool.is_none() && calls.trust == Trust::Doubtful || is_text && calls.deferred.is_some();
        if is_refused || name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(Failure::Mismatch);
        }
        (calls.tool, calls.is_open, calls.echoing) = (tool, true, is_text);
        calls.started += usize::from(!is_text);
        let is_live = !is_text && calls.deferred.is_none();
        drop(calls);

        self.emit(EventKind::CallStart(CallStart {
            name: name.to_owned(),
            id: id.map(str::to_owned),
        }));
        if is_live {
            self.markup();
        }
        if is_unknown {
            self.diagnose(
                DiagnosticKind::UnknownTool,
                format!("`{name}` is not an offered tool"),
            );
        }
        self.write("{");
        Ok(())
    }

    /// Closes the arguments object, which completes the call.
    pub fn end_call(&self) {
        self.write("}");
        self.close_call(CallEnd::Complete);
        if let Some(outline) = &self.next_call {
            self.foresee_outline(outline.clone());
        }
    }

    pub(crate) fn close_call(&self, end: CallEnd) {
        let mended = take(&mut self.calls.borrow_mut().mended);
        for slip in mended {
            self.diagnose(DiagnosticKind::Mended, slip.to_owned());
        }
        self.emit(EventKind::CallEnd(end));
        let mut calls = self.calls.borrow_mut();
        (calls.is_open, calls.muted) = (false, 0);
    }

    /// Notes a slip that was mended. It is reported once, at the end of the call.
    pub fn mended(&self, slip: &'static str) {
        let mended = &mut self.calls.borrow_mut().mended;
        if !mended.contains(&slip) {
            mended.push(slip);
        }
    }

    /// Reports something that the client may want to know.
    pub fn diagnose(&self, kind: DiagnosticKind, message: String) {
        let position = self.position();
        let event = EventKind::Diagnostic(Diagnostic { kind, message });
        self.with_events(|events| events.push(event, position..position));
    }

    fn emit(&self, event: EventKind) {
        let input = self.input.borrow();
        if !self.calls.borrow().echoing {
            self.with_events(|events| events.push(event, input.settled..input.position));
        }
    }

    fn with_events(&self, add: impl FnOnce(&mut Events)) {
        match &mut self.calls.borrow_mut().deferred {
            Some(deferred) => add(deferred),
            None => add(&mut self.events.borrow_mut()),
        }
    }

    /// Settles what was read as part of a call.
    pub fn settle(&self) {
        let calls = self.calls.borrow();
        if calls.captured.is_some() {
            return;
        }
        if calls.echoing {
            return self.text();
        }
        let mut input = self.input.borrow_mut();
        input.settled = input.position;
    }

    /// Adds JSON to the arguments, and settles what was read.
    pub fn write(&self, json: &str) {
        if !json.is_empty() {
            self.with_arguments(&mut |arguments| arguments.push_str(json));
        }
        self.settle();
    }

    /// Adds `text` to the JSON string that is open in the arguments, and settles what was read.
    pub fn write_escaped(&self, text: &str) {
        if !text.is_empty() {
            self.with_arguments(&mut |arguments| json::escape_into(arguments, text));
        }
        self.settle();
    }

    /// As [`write`](Self::write) or [`write_escaped`](Self::write_escaped), for the input from
    /// `start` to the position.
    pub fn write_since(&self, start: usize, escape: bool) {
        if start < self.position() {
            let add = if escape {
                json::escape_into
            } else {
                String::push_str
            };
            self.with_arguments(&mut |arguments| add(arguments, &self.since(start)));
            self.settle();
        }
    }

    fn with_arguments(&self, add: &mut dyn FnMut(&mut String)) {
        let calls = &mut *self.calls.borrow_mut();
        let input = self.input.borrow();
        let source = input.settled..input.position;
        match (&mut calls.captured, &mut calls.deferred) {
            _ if calls.muted > 0 => {}
            (Some(captured), _) => add(captured),
            _ if calls.echoing => {}
            (_, Some(deferred)) => add(deferred.text(TextKind::Arguments, source)),
            _ => add(self.events.borrow_mut().text(TextKind::Arguments, source)),
        }
    }

    /// Runs `reading` with nothing emitted or settled, and returns the JSON that it wrote.
    pub async fn capture(
        &self,
        reading: impl Future<Output = Result<(), Failure>>,
    ) -> Result<String, Failure> {
        let outer = self.calls.borrow_mut().captured.replace(String::new());
        let muted = take(&mut self.calls.borrow_mut().muted);
        let outcome = reading.await;
        let mut calls = self.calls.borrow_mut();
        calls.muted = muted;
        let captured = replace(&mut calls.captured, outer);
        outcome.map(|()| captured.unwrap_or_default())
    }

    /// Waits for more of a string argument. Until one of `stops` arrives, the host may add the
    /// text to the string itself, less any `withheld` bytes at its end. If `tags` start with `<`,
    /// that byte stops only where one of them may start.
    pub fn more_argument(
        &self,
        target: Target,
        stops: ByteSet,
        withheld: ByteSet,
        tags: &[&str],
    ) -> impl Future<Output = bool> + use<'_> {
        let calls = self.calls.borrow();
        if calls.muted > 0 || calls.captured.is_some() || calls.deferred.is_some() {
            let stops = match target {
                Target::JsonArgument => stops.and(b"\""),
                _ => stops,
            };
            return self.wait(Some(hold_until(stops)));
        }
        let second_bytes = pattern::after_bracket(tags);
        let bracket: &[u8] = if second_bytes == ByteSet::NONE {
            b""
        } else {
            b"<"
        };
        let pass = Pass {
            target,
            stop_bytes: stops.to_wit(),
            withheld_bytes: withheld.without(stops).and(bracket).to_wit(),
            second_bytes: second_bytes.to_wit(),
        };
        let is_clear = !calls.echoing && self.input.borrow().held_bytes() == 0;
        self.wait(is_clear.then_some(Promise::Pass(pass)))
    }
}
