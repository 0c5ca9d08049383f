//! Takes whole characters and marker tokens, serves them on the lane or sends them to the guest, and
//! collects the deltas.

use std::mem;

use crate::checker::Checker;
use crate::delta::DeltaBuffer;
use crate::guest::{Fault, Input, Passed, Promise, Record};
use crate::lane::Lane;
use crate::pending::{Pending, SLICE_BYTES};
use crate::session::Session;
use crate::{Deltas, Error, FinishReason, Parser};

pub(crate) struct Driver {
    pub parser: Parser,
    /// Absent once the stream has ended.
    session: Option<Session>,
    checker: Checker,
    use_lane: bool,
    lane: Lane,
    pending: Pending,
    released: DeltaBuffer,
}

impl Driver {
    #[inline]
    pub fn new(parser: Parser, session: Session, checker: Checker, use_lane: bool) -> Self {
        let mut lane = Lane::default();
        if use_lane && let Some(promise) = session.first_promise() {
            lane.open(promise, &checker);
        }
        Self {
            parser,
            session: Some(session),
            checker,
            use_lane,
            lane,
            pending: Pending::new(),
            released: DeltaBuffer::new(),
        }
    }

    /// Reads text that has no marker token. Most tokens go out as they are, without being copied.
    #[inline(always)]
    pub fn push_text<'a>(&'a mut self, text: &'a str) -> Result<Deltas<'a>, Error> {
        if let Some(kind) = self.lane.pass_unchanged(text, &self.pending) {
            return Ok(Deltas::unchanged(kind, text));
        }
        self.read_text(text)?;
        Ok(self.released.iter())
    }

    /// A copy of [`read`](Self::read) from which all that concerns markers drops out.
    #[inline(never)]
    fn read_text(&mut self, text: &str) -> Result<(), Error> {
        self.read(Input::plain(text))
    }

    /// Reads any input.
    #[inline]
    pub fn push<'a>(&'a mut self, input: Input<'a>) -> Result<Deltas<'a>, Error> {
        if input.markers.is_empty() {
            return self.push_text(input.text);
        }
        self.read(input)?;
        Ok(self.released.iter())
    }

    /// The deltas of the last [`read`](Self::read).
    #[inline(always)]
    pub fn released(&self) -> Deltas<'_> {
        self.released.iter()
    }

    #[inline(always)]
    pub fn read(&mut self, input: Input<'_>) -> Result<(), Error> {
        self.released.clear();
        if self
            .lane
            .serve(input, &mut self.pending, &mut self.released)
        {
            return Ok(());
        }
        self.send(input, None)
    }

    /// Reads the last input and ends the stream.
    pub fn finish(&mut self, input: Input<'_>, reason: FinishReason) -> Result<Deltas<'_>, Error> {
        self.released.clear();
        self.use_lane = false;
        self.send(input, Some(reason))?;
        if self.checker.is_in_call() {
            return Err(self.fail("it finished without ending the open call".into()));
        }
        self.pending.clear();
        if let Some(session) = self.session.take() {
            self.parser.recycle(session);
        }
        Ok(self.released.iter())
    }

    pub fn undelivered(&self) -> &str {
        self.pending.undelivered()
    }

    /// Sends all that the host has kept and then `input` to the guest, a slice at a time.
    #[inline(never)]
    fn send(&mut self, input: Input<'_>, finish: Option<FinishReason>) -> Result<(), Error> {
        if self.session.is_none() {
            return Err(Error::Finished);
        }
        self.pending.append(input);
        if self.pending.unsent_bytes() == 0 && finish.is_none() {
            return Ok(());
        }
        let mut passed = self.lane.close();
        loop {
            let is_last = self.pending.unsent_bytes() <= SLICE_BYTES;
            self.send_slice(passed.take(), finish.filter(|_| is_last))
                .map_err(|fault| self.fail(fault.to_string()))?;
            if finish.is_some() && is_last {
                return Ok(());
            } else if finish.is_none() && self.pending.unsent_bytes() == 0 {
                self.pending.commit();
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn send_slice(
        &mut self,
        passed: Option<Passed>,
        finish: Option<FinishReason>,
    ) -> Result<(), Fault> {
        let session = self.session.as_mut().expect("the stream has not ended");
        let id_rule = &self.parser.dialect().call_id;
        let first_delta = self.released.deltas.len();
        let slice = self.pending.take_slice();
        let slice_bytes = slice.text.len();
        self.checker.count_input(passed, slice_bytes);

        let mut reply = session.exchange(passed, slice, finish)?;
        let mut holds_nothing = false;
        while let Some(record) = reply.next_record()? {
            match record {
                Record::Event(event) => (self.checker)
                    .accept(event, id_rule, &mut self.released)
                    .map_err(Fault::Trapped)?,
                Record::Promise(promise) => {
                    holds_nothing = matches!(promise, Promise::Pass { .. });
                    if self.use_lane && self.pending.unsent_bytes() == 0 {
                        self.lane.open(&promise, &self.checker);
                    }
                }
                Record::HoldAfterPass(stop_bytes, expected) => {
                    self.lane.hold_after_pass(stop_bytes, expected);
                }
                Record::Error(message) => return Err(Fault::Reported(message.to_owned())),
            }
        }
        if holds_nothing {
            session.instance().note_nothing_held();
            self.pending.account_for_all();
        } else {
            let deltas = self.released.iter_from(first_delta);
            self.pending.account_for(deltas, slice_bytes);
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, cause: String) -> Error {
        self.session = None;
        self.lane.close();
        let pending = mem::take(&mut self.pending);
        self.parser.failure(cause, pending.undelivered())
    }
}
