//! One generation on its way through a parser.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;

use crate::catalog::MarkerTokens;
use crate::characters::Characters;
use crate::checker::Checker;
use crate::delta::Released;
use crate::guest::{Event, Input, Instance, Passed};
use crate::lane::Lane;
use crate::pending::{Pending, SLICE_BYTES};
use crate::{Delta, Deltas, Error, FinishReason, Message, Parser, Vocabulary};

/// One generation on its way through a parser: push text or token ids, then finish.
///
/// The kinds of push may be mixed, and every way of cutting the input gives the same message. A push
/// that fails releases nothing. Dropping a stream abandons it.
pub struct Stream {
    machine: Machine,
    tokens: Option<Tokens>,
    characters: Characters,
    /// Where a push that is not plain text is decoded.
    decoded: Pending,
}

/// What a stream needs to read token ids.
pub(crate) struct Tokens {
    pub vocabulary: Arc<Vocabulary>,
    pub markers: Arc<MarkerTokens>,
    /// How many were read.
    pub count: Cell<u64>,
}

impl Tokens {
    /// Replaces `decoded` with the text and the markers of `ids`.
    fn decode(
        &self,
        ids: &[u32],
        characters: &mut Characters,
        decoded: &mut Pending,
    ) -> Result<(), Error> {
        let vocabulary = &self.vocabulary;
        if let Some(position) = ids.iter().position(|&id| vocabulary.bytes(id).is_none()) {
            let index = self.count.get() + position as u64;
            return Err(Error::UnknownToken {
                id: ids[position],
                index,
                size: vocabulary.size(),
            });
        }
        self.count.set(self.count.get() + ids.len() as u64);
        decoded.clear();
        for &id in ids {
            if let Some(text) = vocabulary.plain_text(id)
                && characters.is_between_characters()
            {
                decoded.text.push_str(text);
            } else if let Some((marker, text)) = self.markers.find(id) {
                characters.flush(&mut decoded.text);
                decoded.push_marker(marker, text);
            } else {
                let bytes = vocabulary.bytes(id).unwrap_or_default();
                characters.decode(bytes, &mut decoded.text);
            }
        }
        Ok(())
    }
}

/// The part of a stream that works on whole characters and marker tokens.
struct Machine {
    parser: Parser,
    /// Absent once the stream has ended.
    instance: Option<Box<dyn Instance>>,
    checker: Checker,
    use_lane: bool,
    lane: Lane,
    pending: Pending,
    released: Released,
}

impl Stream {
    pub(crate) fn new(
        parser: Parser,
        instance: Box<dyn Instance>,
        checker: Checker,
        tokens: Option<Tokens>,
        use_lane: bool,
    ) -> Self {
        let machine = Machine {
            parser,
            instance: Some(instance),
            checker,
            use_lane,
            lane: Lane::Closed,
            pending: Pending::default(),
            released: Released::default(),
        };
        Self {
            machine,
            tokens,
            characters: Characters::default(),
            decoded: Pending::default(),
        }
    }

    /// The parser that reads this stream. It stays the same when its plugin is replaced.
    pub fn parser(&self) -> &Parser {
        &self.machine.parser
    }

    /// Reads more text.
    #[inline(always)]
    pub fn push_text<'a>(&'a mut self, text: &'a str) -> Result<Deltas<'a>, Error> {
        if !self.characters.is_between_characters() {
            self.read_bytes(text.as_bytes())?;
        } else if let Some(kind) = self.machine.pass_unchanged(text) {
            return Ok(Deltas::unchanged(kind, text));
        } else {
            self.machine.read(plain(text))?;
        }
        Ok(self.machine.released.iter())
    }

    /// Reads UTF-8 that may start or end inside a character. What cannot be a character becomes
    /// U+FFFD.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<Deltas<'_>, Error> {
        self.read_bytes(bytes)?;
        Ok(self.machine.released.iter())
    }

    fn read_bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.decoded.clear();
        self.characters.decode(bytes, &mut self.decoded.text);
        self.machine.read(self.decoded.as_input())
    }

    /// Reads one token. The stream must have been opened with a vocabulary.
    #[inline(always)]
    pub fn push_token(&mut self, id: u32) -> Result<Deltas<'_>, Error> {
        let Self {
            machine,
            tokens,
            characters,
            decoded,
        } = self;
        let Some(tokens) = tokens else {
            return Err(Error::NoVocabulary);
        };
        if let Some(text) = tokens.vocabulary.plain_text(id)
            && characters.is_between_characters()
            && let Some(kind) = machine.pass_unchanged(text)
        {
            tokens.count.set(tokens.count.get() + 1);
            return Ok(Deltas::unchanged(kind, text));
        }
        tokens.decode(&[id], characters, decoded)?;
        machine.read(decoded.as_input())?;
        Ok(machine.released.iter())
    }

    /// Reads any number of tokens. The stream must have been opened with a vocabulary.
    pub fn push_tokens(&mut self, ids: &[u32]) -> Result<Deltas<'_>, Error> {
        let tokens = self.tokens.as_ref().ok_or(Error::NoVocabulary)?;
        tokens.decode(ids, &mut self.characters, &mut self.decoded)?;
        self.machine.read(self.decoded.as_input())?;
        Ok(self.machine.released.iter())
    }

    /// Ends the stream and releases all that is held. Every call that was started is ended.
    pub fn finish(&mut self, reason: FinishReason) -> Result<Deltas<'_>, Error> {
        self.characters.flush(&mut self.machine.pending.text);
        self.machine.finish(reason)
    }

    /// Reads a whole generation on a new stream.
    pub fn parse(mut self, text: &str, reason: FinishReason) -> Result<Message, Error> {
        self.characters.flush(&mut self.machine.pending.text);
        let mut message = Message::default();
        let mut rest = text;
        let outcome = loop {
            // Going slice by slice keeps the stream's buffers small and in the processor's cache.
            let (slice, after) = rest.split_at(rest.floor_char_boundary(SLICE_BYTES));
            rest = after;
            if rest.is_empty() {
                self.machine.pending.text.push_str(slice);
                break self
                    .machine
                    .finish(reason)
                    .map(|deltas| message.extend(deltas));
            }
            match self.push_text(slice) {
                Ok(deltas) => message.extend(deltas),
                Err(error) => break Err(error),
            }
        };
        match outcome {
            Ok(()) => Ok(message),
            Err(Error::Failed(mut failure)) => {
                failure.undelivered = text.to_owned();
                Err(Error::Failed(failure))
            }
            Err(error) => Err(error),
        }
    }

    /// The input that no delta has accounted for yet, as in [`Failure::undelivered`](crate::Failure).
    pub fn undelivered(&self) -> &str {
        self.machine.pending.undelivered()
    }
}

#[inline]
fn plain(text: &str) -> Input<'_> {
    Input {
        text,
        offset: 0,
        markers: &[],
    }
}

impl Machine {
    #[inline(always)]
    fn pass_unchanged(&mut self, text: &str) -> Option<Delta<()>> {
        self.lane.pass_unchanged(text, &self.pending)
    }

    /// Leaves the deltas in `released`.
    fn read(&mut self, input: Input<'_>) -> Result<(), Error> {
        self.released.clear();
        if self
            .lane
            .serve(input, &mut self.pending, &mut self.released)
        {
            return Ok(());
        }
        let mut instance = self.instance.take().ok_or(Error::Finished)?;
        self.pending.append(input);
        let mut passed = self.lane.close();
        self.send(&mut *instance, &mut passed, 0)
            .map_err(|cause| self.fail(cause))?;
        self.pending.commit();
        self.instance = Some(instance);
        Ok(())
    }

    fn finish(&mut self, reason: FinishReason) -> Result<Deltas<'_>, Error> {
        self.released.clear();
        let mut instance = self.instance.take().ok_or(Error::Finished)?;
        self.send_last(&mut *instance, reason)
            .map_err(|cause| self.fail(cause))?;
        self.pending.clear();
        Ok(self.released.iter())
    }

    /// Sends slices to the guest until at most `keep` bytes are unsent.
    fn send(
        &mut self,
        instance: &mut dyn Instance,
        passed: &mut Option<Passed>,
        keep: usize,
    ) -> Result<(), String> {
        while self.pending.unsent_bytes() > keep {
            let slice = self.pending.take_slice();
            let slice_bytes = slice.text.len();
            self.checker.count_input(slice_bytes);
            let output = instance
                .push(passed.take(), slice)
                .map_err(|fault| fault.to_string())?;
            self.pending.explain(&output, slice_bytes);
            self.accept(output.events)?;
            if self.use_lane && self.pending.unsent_bytes() == 0 {
                self.lane = Lane::new(output.promise, &self.checker);
            }
        }
        Ok(())
    }

    fn send_last(
        &mut self,
        instance: &mut dyn Instance,
        reason: FinishReason,
    ) -> Result<(), String> {
        self.use_lane = false;
        let mut passed = self.lane.close();
        self.send(instance, &mut passed, SLICE_BYTES)?;
        let slice = self.pending.take_slice();
        self.checker.count_input(slice.text.len());
        let events = instance
            .finish(passed, slice, reason)
            .map_err(|fault| fault.to_string())?;
        self.accept(events)?;
        if self.checker.is_in_call() {
            return Err("it finished without ending the open call".into());
        }
        Ok(())
    }

    fn accept(&mut self, events: Vec<Event>) -> Result<(), String> {
        (events.into_iter()).try_for_each(|event| self.checker.accept(event, &mut self.released))
    }

    #[cold]
    fn fail(&mut self, cause: String) -> Error {
        let pending = mem::take(&mut self.pending);
        self.parser.failure(cause, pending.undelivered())
    }
}
