//! Stands between a parser and the client. It lets out only what no repair would have to take back,
//! and stops at the first fault.

use std::mem;
use std::sync::Arc;

use toolsift_api::{Error, ResponseFormat};
use toolsift_stream::{Delta, DiagnosticKind};

use super::call::{CallFault, OpenCall, Restart};
use super::markup::ContentWatcher;
use super::parameters::Parameters;
use super::transcript::Transcript;
use crate::plan::Plan;

/// How much output is read after a syntax error, in bytes. It shows what the model meant.
const LOOKAHEAD_BYTES: usize = 16;

/// Where a gate sends the deltas that it lets out.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Delta<&str>) -> Result<(), Error>;

/// Why a gate has stopped.
#[derive(Clone)]
pub(super) enum Fault {
    /// The open call is wrong.
    Call(CallFault),
    /// The parser gave a call to one of these tools as content.
    Unrecognised(Vec<String>),
}

/// A complete call that the client has.
#[derive(Clone)]
pub(super) struct SentCall {
    pub name: String,
    pub arguments: String,
}

/// The deltas that a repair's parser repeats, since its input starts with what the client has.
#[derive(Default)]
struct Repeated {
    /// Complete calls still to be passed over.
    calls: usize,
    /// Whether the start of the open call is still to come.
    call_start: bool,
    /// The sent arguments of the open call that are still to come, last byte first.
    arguments: Vec<u8>,
    /// The parser gave something else, so its output cannot go on from the client's.
    has_diverged: bool,
}

impl Repeated {
    /// What is new in `delta`.
    fn strip<'a>(&mut self, mut delta: Delta<&'a str>) -> Option<Delta<&'a str>> {
        if self.has_diverged {
            return None;
        }
        match &mut delta {
            Delta::CallEnd { .. } if self.calls > 0 => self.calls -= 1,
            _ if self.calls > 0 => {}
            Delta::CallStart { .. } if self.call_start => self.call_start = false,
            _ if self.call_start => {}
            Delta::Arguments { text, .. } => {
                *text = self.strip_arguments(text)?;
                return Some(delta);
            }
            Delta::CallEnd { .. } if !self.arguments.is_empty() => self.has_diverged = true,
            _ => return Some(delta),
        }
        None
    }

    /// Whitespace may differ, since arguments are written back with the usual spacing.
    fn strip_arguments<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let mut read = 0;
        while let Some(&expected) = self.arguments.last() {
            let byte = *text.as_bytes().get(read)?;
            if byte == expected {
                read += 1;
                self.arguments.pop();
            } else if byte.is_ascii_whitespace() {
                read += 1;
            } else if expected.is_ascii_whitespace() {
                self.arguments.pop();
            } else {
                self.has_diverged = true;
                return None;
            }
        }
        text.get(read..)
    }
}

/// Follows the deltas of one attempt.
pub(crate) struct Gate {
    plan: Arc<Plan>,
    is_constrained: bool,
    /// False once no further repair can be made. Everything then goes out at once.
    is_checking: bool,
    pub(super) transcript: Transcript,
    /// The number of calls that have ended for the client.
    pub(super) ended_calls: usize,
    /// The last of them, as far back as they follow each other with no text between.
    pub(super) run: Vec<SentCall>,
    pub(super) call: Option<OpenCall>,
    /// The open call's diagnostics, which are of no use if it is repaired.
    diagnostics: Vec<Delta>,
    content: ContentWatcher,
    repeated: Repeated,
    /// The fault, and its place in the transcript.
    fault: Option<(Fault, usize)>,
    /// The deltas since then, which go out if there is no repair.
    backlog: Vec<Delta>,
}

impl Gate {
    pub(crate) fn new(plan: Arc<Plan>, is_constrained: bool) -> Self {
        Self {
            plan,
            is_constrained,
            is_checking: true,
            transcript: Transcript::default(),
            ended_calls: 0,
            run: Vec::new(),
            call: None,
            diagnostics: Vec::new(),
            content: ContentWatcher::default(),
            repeated: Repeated::default(),
            fault: None,
            backlog: Vec::new(),
        }
    }

    /// The gate of the next attempt, whose parser starts at this one's run of calls.
    pub(super) fn successor(&self, restart: &Restart, is_constrained: bool, is_last: bool) -> Self {
        let framing = self.plan.format.framing.as_deref();
        let sent = self.call.as_ref().map_or("", OpenCall::sent_json);
        let mut content = self.content.clone();
        content.release();
        Self {
            is_checking: !is_last,
            ended_calls: self.ended_calls,
            run: self.run.clone(),
            call: self
                .call
                .as_ref()
                .map(|call| call.rewound(restart, framing, is_constrained)),
            content,
            repeated: Repeated {
                calls: self.run.len(),
                call_start: self.call.is_some(),
                arguments: sent.bytes().rev().collect(),
                has_diverged: false,
            },
            ..Self::new(self.plan.clone(), is_constrained)
        }
    }

    /// Records the parser's next input, which is one added token if `id` is given.
    pub(crate) fn record(&mut self, bytes: &[u8], id: Option<u32>) {
        self.transcript.push(bytes, id);
    }

    /// The number of the turn's calls that precede its latest run of calls.
    pub(super) fn calls_before_run(&self) -> usize {
        self.ended_calls - self.run.len()
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref().map(|(fault, _)| fault)
    }

    /// Whether there is a fault that a repair could now be made from.
    pub(crate) fn wants_repair(&self, is_over: bool) -> bool {
        match &self.fault {
            Some((Fault::Call(CallFault::Syntax), place)) => {
                is_over || self.transcript.len() >= place + LOOKAHEAD_BYTES
            }
            other => other.is_some(),
        }
    }

    /// The index of the open call, if it has stopped at a value that a strict tool does not take.
    pub(crate) fn unfit_strict_call(&self) -> Option<usize> {
        let name = &self.call.as_ref()?.name;
        let has_wrong_value = matches!(self.fault, Some((Fault::Call(CallFault::Value { .. }), _)));
        let mut tools = self.plan.request.tools.iter();
        let is_strict = tools.any(|tool| tool.strict && tool.name == *name);
        (has_wrong_value && is_strict).then_some(self.ended_calls)
    }

    /// Whether the parser has not given back what the client has, so that the turn cannot go on.
    pub(crate) fn has_diverged(&self) -> bool {
        self.repeated.has_diverged
    }

    /// Whether a repair's prefill has been read as it was meant.
    pub(crate) fn can_go_on(&self) -> bool {
        !self.has_diverged() && self.fault.is_none()
    }

    /// Reads the parser's next delta.
    pub(crate) fn read(&mut self, delta: Delta<&str>, sink: Sink) -> Result<(), Error> {
        match self.repeated.strip(delta) {
            Some(delta) => self.read_new(delta, sink),
            None => Ok(()),
        }
    }

    fn read_new(&mut self, mut delta: Delta<&str>, sink: Sink) -> Result<(), Error> {
        if self.fault.is_none() && !matches!(delta, Delta::Content(_) | Delta::Diagnostic { .. }) {
            self.end_content(sink)?;
        }
        if self.fault.is_some() {
            self.backlog.push(delta.into_owned());
            return Ok(());
        }
        if let Delta::CallStart { index, .. } | Delta::CallEnd { index, .. } = &mut delta {
            *index = self.ended_calls;
        }
        match delta {
            Delta::Reasoning(text) => self.send_text(text, Delta::Reasoning(text), sink),
            Delta::Content(text) => self.read_content(text, sink),
            Delta::CallStart { name, .. } => {
                let parameters = Parameters::new(&self.plan, name);
                let framing = self.plan.format.framing.as_deref();
                self.call = Some(OpenCall::new(
                    name,
                    parameters,
                    framing,
                    self.is_constrained,
                ));
                sink(delta)
            }
            Delta::Arguments { text, .. } => self.read_arguments(text, sink),
            Delta::CallEnd { complete, .. } => self.end_call(delta, complete, sink),
            Delta::Diagnostic { .. } if self.call.is_some() => {
                self.diagnostics.push(delta.into_owned());
                Ok(())
            }
            Delta::Diagnostic { kind, .. } => {
                if kind == DiagnosticKind::Unreadable {
                    self.content.expect_broken_call();
                }
                sink(delta)
            }
        }
    }

    fn read_content(&mut self, text: &str, sink: Sink) -> Result<(), Error> {
        let is_free_text = self.plan.request.response_format == ResponseFormat::Text;
        if !self.is_checking || !is_free_text || self.content.pass(text) {
            return self.send_content(text, sink);
        }
        let mut released = String::new();
        let tools = self.content.push(text, &self.plan, &mut released);
        self.stop_at(tools.map(Fault::Unrecognised));
        self.send_content(&released, sink)
    }

    /// Decides on any content that is held, since no more follows it.
    pub(crate) fn end_content(&mut self, sink: Sink) -> Result<(), Error> {
        if self.fault.is_some() {
            return Ok(());
        }
        let mut released = String::new();
        let tools = self.content.finish(&self.plan, &mut released);
        self.stop_at(tools.map(Fault::Unrecognised));
        self.send_content(&released, sink)
    }

    fn send_content(&mut self, text: &str, sink: Sink) -> Result<(), Error> {
        self.send_text(text, Delta::Content(text), sink)
    }

    fn send_text(&mut self, text: &str, delta: Delta<&str>, sink: Sink) -> Result<(), Error> {
        if text.is_empty() {
            return Ok(());
        }
        if !text.trim().is_empty() {
            self.run.clear();
        }
        self.transcript.note_text(text);
        sink(delta)
    }

    fn read_arguments(&mut self, text: &str, sink: Sink) -> Result<(), Error> {
        let Some(call) = &mut self.call else {
            return Ok(());
        };
        if !self.is_checking {
            call.push_unchecked(text);
            return send_arguments(self.ended_calls, call.release_all(), sink);
        }
        let fault = call.push(text).err();
        send_arguments(self.ended_calls, call.release_confirmed(), sink)?;
        self.stop_at(fault.map(Fault::Call));
        Ok(())
    }

    fn end_call(&mut self, end: Delta<&str>, complete: bool, sink: Sink) -> Result<(), Error> {
        let fault = match &self.call {
            Some(call) if self.is_checking && complete => call.check_whole().err(),
            Some(_) if self.is_checking => Some(CallFault::Syntax),
            _ => None,
        };
        if fault.is_some() {
            self.stop_at(fault.map(Fault::Call));
            self.backlog.push(end.into_owned());
            return Ok(());
        }
        self.release_call(sink)?;
        if let Some(call) = self.call.take() {
            self.run.push(SentCall {
                name: call.name.clone(),
                arguments: call.into_json(),
            });
        }
        self.ended_calls += 1;
        sink(end)
    }

    fn release_call(&mut self, sink: Sink) -> Result<(), Error> {
        for diagnostic in mem::take(&mut self.diagnostics) {
            sink(diagnostic.as_ref())?;
        }
        match &mut self.call {
            Some(call) => send_arguments(self.ended_calls, call.release_all(), sink),
            None => Ok(()),
        }
    }

    fn stop_at(&mut self, fault: Option<Fault>) {
        self.fault = fault.map(|fault| (fault, self.place_of_fault()));
    }

    /// A parser may have read well past the place that it names, which then needs no more lookahead.
    fn place_of_fault(&self) -> usize {
        let named = self.diagnostics.iter().rev().find_map(|delta| match delta {
            Delta::Diagnostic {
                kind: DiagnosticKind::Unreadable,
                offset,
                ..
            } => usize::try_from(*offset).ok(),
            _ => None,
        });
        named.unwrap_or(usize::MAX).min(self.transcript.len())
    }

    /// Lets out all that is held, and all that follows, as the parser gave it.
    pub(crate) fn give_up(&mut self, sink: Sink) -> Result<(), Error> {
        (self.is_checking, self.fault) = (false, None);
        let held = self.content.release();
        self.send_content(&held, sink)?;
        self.release_call(sink)?;
        for delta in mem::take(&mut self.backlog) {
            self.read_new(delta.as_ref(), sink)?;
        }
        Ok(())
    }
}

fn send_arguments(index: usize, text: &str, sink: Sink) -> Result<(), Error> {
    match text {
        "" => Ok(()),
        _ => sink(Delta::Arguments { index, text }),
    }
}
