//! Starting and ending calls, and deciding from the tool list what is one.

use std::future::poll_fn;
use std::task::Poll;

use super::{Reader, Suspicion, Trust};
use crate::failure::Failure;
use crate::fault::quote;
use crate::pattern::{self, Patterns, usual};
use crate::tools::Tool;
use crate::wit::{CallEnd, DiagnosticKind};
use crate::writer::{Next, Sink, Stage};

/// The longest tool name, in bytes.
const MAX_NAME_BYTES: usize = 256;

impl Reader {
    /// Whether the tool list lets anything be a call.
    pub fn may_call(&self) -> bool {
        !self.tools.are_forbidden()
    }

    /// Whether the form being read also occurs as prose or data, so that only the tool list can
    /// make it a call.
    pub fn is_doubtful(&self) -> bool {
        self.attempt.trust.get() == Trust::Doubtful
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
        self.tools.get(self.writer.borrow().tool)
    }

    pub(crate) fn stage(&self) -> Stage {
        self.writer.borrow().stage
    }

    /// Starts a call and opens its arguments object. What was read is its markup. Fails if the
    /// tool list says that this is no call.
    pub fn start_call(&self, name: &str, id: Option<&str>) -> Result<(), Failure> {
        let tool = self.tools.find(name);
        let is_unknown = tool.is_none() && self.tools.are_listed();
        let is_text = is_unknown && (self.tools.unknown_is_text || self.tools.are_forbidden());
        let is_refused = match self.writer.borrow().sink {
            _ if self.is_doubtful() => tool.is_none(),
            Sink::Nowhere => is_text,
            Sink::Trial(_) => is_unknown,
            Sink::Client | Sink::CatchUp(_) | Sink::Text => false,
        };
        if is_refused || name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(self.expected("the name of an offered tool"));
        }
        self.confirm_call();
        self.attempt.missing_closer.take();

        let mut writer = self.writer.borrow_mut();
        match (is_text, &writer.sink) {
            (true, _) => writer.sink = Sink::Text,
            (false, Sink::Text) => writer.sink = Sink::Client,
            (false, _) => {}
        }
        writer.tool = tool;
        writer.calls_started += usize::from(!is_text);
        let start = self.input.settled.get();
        writer.start_call(
            &mut self.reply.borrow_mut(),
            name,
            id,
            start..self.position(),
        );
        drop(writer);

        if !is_text {
            self.markup();
        }
        if is_unknown {
            let message = quote(name) + " is not an offered tool";
            self.diagnose_at(start, DiagnosticKind::UnknownTool, &message);
        }
        self.write("{");
        self.writer.borrow_mut().next = Next::FirstKey;
        Ok(())
    }

    /// Ends the arguments. The call is complete unless what follows shows that they ended too early.
    pub fn end_call(&self) {
        self.unwrap_arguments();
        self.settle();
        self.writer.borrow_mut().stage = Stage::Unconfirmed(self.position());
    }

    /// Takes back [`end_call`](Self::end_call), because more arguments follow.
    pub(crate) fn reopen_call(&self) {
        self.writer.borrow_mut().stage = Stage::Open;
    }

    /// Completes a call whose arguments have ended.
    pub(crate) fn confirm_call(&self) {
        let writer = &mut *self.writer.borrow_mut();
        if let Stage::Unconfirmed(_) = writer.stage {
            let (reply, end) = (&mut *self.reply.borrow_mut(), self.input.settled.get());
            writer.add_arguments(reply, "}", end..end);
            writer.end_call(reply, CallEnd::Complete, end);
        }
    }

    /// Ends the call as one that must not be run.
    pub(crate) fn abandon_call(&self) {
        self.release_arguments();
        let mut writer = self.writer.borrow_mut();
        let reply = &mut self.reply.borrow_mut();
        writer.end_call(reply, CallEnd::Incomplete, self.input.settled.get());
    }

    /// Whether one of the call's `closers` comes next, or one of its wrapper's.
    pub async fn sees_call_end(&self, closers: &[&'static str]) -> Result<(), Failure> {
        let Err(failure) = self.sees(closers).await else {
            return Ok(());
        };
        match self.sees(self.attempt.wrapper_closers.get()).await {
            Err(Failure::Mismatch) => Err(failure),
            outcome => outcome.map(drop),
        }
    }

    /// Settles a closing tag that is due after a call, or what the end of the input left of it.
    pub async fn close(&self, patterns: &[&'static str]) -> bool {
        match self.skip_tag(patterns).await {
            // A bracket is as likely to be the one that is out of place.
            Ok(index) if !patterns[index].bytes().any(|b| b.is_ascii_alphabetic()) => self.settle(),
            Ok(_) => self.closed(),
            Err(Failure::Cut) => {
                // A tag may be a stop token, which the parser is not given.
                if !patterns.iter().any(|closer| pattern::is_tag(closer)) {
                    self.spoil_trial();
                }
                self.settle_rest();
            }
            Err(Failure::Mismatch) => return false,
        }
        true
    }

    /// Settles what was read as a tag that closes a call or its wrapper, which completes the call.
    pub fn closed(&self) {
        if let [missing, ..] = self.attempt.missing_closer.take() {
            self.added_closer(missing);
        }
        self.settle();
        if let (Stage::Unconfirmed(end), Some(hold)) = (self.stage(), self.lexicon.next_call) {
            self.expect_from(end, hold);
        }
        self.confirm_call();
        if let Sink::Trial(transcript) = &mut self.writer.borrow_mut().sink {
            transcript.close(self.position());
        }
    }

    /// Whether what comes next looks like more of the arguments that have just ended.
    pub(crate) async fn sees_leftover(&self) -> bool {
        let marks = self.sees(&["}", "]", ")", "\"", "'", ","]).await;
        marks.is_ok() && self.sees(&self.lexicon.openers).await.is_err()
    }

    /// Says that one of `closers` was due at the position, and did not come.
    pub fn missed_closer(&self, closers: Patterns) {
        if !usual(closers).is_empty() {
            self.attempt.missing_closer.set(closers);
        }
    }

    pub(crate) fn added_closer(&self, closer: &str) {
        let change = ["added the missing ", &quote(closer.trim_ascii())].concat();
        let offset = self.input.settled.get();
        self.writer.borrow_mut().note_mend(offset, change.into());
        self.spoil_trial();
    }

    /// Notes what was changed to mend a slip in spelling. It is reported at the end of the call.
    pub fn mended(&self, change: &'static str) {
        let mut writer = self.writer.borrow_mut();
        writer.note_mend(self.position(), change.into());
    }

    /// As [`mended`](Self::mended), for a delimiter. No other is mended in the same call.
    pub fn mended_markup(&self, change: &'static str) {
        self.mended(change);
        self.spoil_trial();
    }

    /// Says that the markup is not as it should be, so that no mend may lead to this reading.
    pub(crate) fn spoil_trial(&self) {
        if let Sink::Trial(transcript) = &mut self.writer.borrow_mut().sink {
            transcript.spoil();
        }
    }

    /// Has a mend looked for, although the grammar could read on. It goes on only if there is none.
    pub(crate) fn suspect(&self, suspicion: Suspicion) -> impl Future<Output = ()> {
        let mut is_due = matches!(self.writer.borrow().sink, Sink::Client | Sink::Trial(_));
        poll_fn(move |_| {
            if !std::mem::take(&mut is_due) {
                return Poll::Ready(());
            }
            self.attempt.suspicion.set(Some(suspicion));
            Poll::Pending
        })
    }

    /// Reports something at the position that the client may want to know.
    pub fn diagnose(&self, kind: DiagnosticKind, message: String) {
        self.diagnose_at(self.position(), kind, &message);
    }

    pub(crate) fn diagnose_at(&self, offset: usize, kind: DiagnosticKind, message: &str) {
        if let Sink::Client | Sink::Text = self.writer.borrow().sink {
            self.reply.borrow_mut().diagnostic(kind, message, offset);
        }
    }

    /// Settles what was read as part of a call.
    pub fn settle(&self) {
        let writer = self.writer.borrow();
        if writer.is_capturing() {
            return;
        }
        self.fault.clear();
        match writer.sink {
            Sink::Text => self.text(),
            _ => self.input.settled.set(self.position()),
        }
    }
}
