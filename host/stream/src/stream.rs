//! One generation on its way through a parser.

use std::mem;
use std::sync::Arc;

use crate::catalog::MarkerTokens;
use crate::characters::Characters;
use crate::checker::Checker;
use crate::delta::Released;
use crate::guest::{Event, Input, Instance, Passed};
use crate::lane::Lane;
use crate::pending::{Pending, SLICE_BYTES};
use crate::{Deltas, Error, FinishReason, Message, Parser, Vocabulary};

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
    pub count: u64,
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
    #[inline]
    pub fn push_text(&mut self, text: &str) -> Result<Deltas<'_>, Error> {
        if !self.characters.is_between_characters() {
            return self.push_bytes(text.as_bytes());
        }
        self.machine.push(plain(text))
    }

    /// Reads UTF-8 that may start or end inside a character. What cannot be a character becomes
    /// U+FFFD.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<Deltas<'_>, Error> {
        self.decoded.clear();
        self.characters.decode(bytes, &mut self.decoded.text);
        self.machine.push(self.decoded.as_input())
    }

    /// Reads one token. The stream must have been opened with a vocabulary.
    #[inline]
    pub fn push_token(&mut self, id: u32) -> Result<Deltas<'_>, Error> {
        if let Some(tokens) = &mut self.tokens
            && let Some(text) = tokens.vocabulary.plain_text(id)
            && self.characters.is_between_characters()
        {
            tokens.count += 1;
            return self.machine.push(plain(text));
        }
        self.push_tokens(&[id])
    }

    /// Reads any number of tokens. The stream must have been opened with a vocabulary.
    pub fn push_tokens(&mut self, ids: &[u32]) -> Result<Deltas<'_>, Error> {
        let tokens = self.tokens.as_mut().ok_or(Error::NoVocabulary)?;
        let vocabulary = &tokens.vocabulary;
        if let Some(position) = ids.iter().position(|&id| vocabulary.bytes(id).is_none()) {
            let index = tokens.count + position as u64;
            return Err(Error::UnknownToken {
                id: ids[position],
                index,
                size: vocabulary.size(),
            });
        }
        tokens.count += ids.len() as u64;
        self.decoded.clear();
        for &id in ids {
            if let Some(text) = vocabulary.plain_text(id)
                && self.characters.is_between_characters()
            {
                self.decoded.text.push_str(text);
            } else if let Some((marker, text)) = tokens.markers.find(id) {
                self.characters.flush(&mut self.decoded.text);
                self.decoded.push_marker(marker, text);
            } else {
                let bytes = vocabulary.bytes(id).unwrap_or_default();
                self.characters.decode(bytes, &mut self.decoded.text);
            }
        }
        self.machine.push(self.decoded.as_input())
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
            match self.machine.push(plain(slice)) {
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
    #[inline]
    fn push(&mut self, input: Input<'_>) -> Result<Deltas<'_>, Error> {
        self.released.clear();
        if !self
            .lane
            .serve(input, &mut self.pending, &mut self.released)
        {
            self.push_to_guest(input)?;
        }
        Ok(self.released.iter())
    }

    fn push_to_guest(&mut self, input: Input<'_>) -> Result<(), Error> {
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
