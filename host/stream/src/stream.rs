//! One generation on its way through a parser.

use crate::decoder::Decoder;
use crate::driver::Driver;
use crate::guest::Input;
use crate::pending::SLICE_BYTES;
use crate::{Deltas, Error, FinishReason, Message, Parser};

/// One generation on its way through a parser: push text or token ids, then finish.
///
/// The kinds of push may be mixed, and every way of cutting the input gives the same message. A push
/// that fails releases nothing. Dropping a stream abandons it.
pub struct Stream {
    decoder: Decoder,
    driver: Driver,
}

impl Stream {
    #[inline]
    pub(crate) fn new(driver: Driver, decoder: Decoder) -> Self {
        Self { decoder, driver }
    }

    /// The parser that reads this stream. It stays the same when its plugin is replaced.
    pub fn parser(&self) -> &Parser {
        &self.driver.parser
    }

    /// Reads more text.
    #[inline(always)]
    pub fn push_text<'a>(&'a mut self, text: &'a str) -> Result<Deltas<'a>, Error> {
        if self.decoder.is_empty() {
            return self.driver.push_text(text);
        }
        self.decode_and_push(text.as_bytes())
    }

    /// Reads UTF-8 that may start or end inside a character. What cannot be a character becomes
    /// U+FFFD.
    #[inline]
    pub fn push_bytes<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Deltas<'a>, Error> {
        match str::from_utf8(bytes) {
            Ok(text) => self.push_text(text),
            Err(_) => self.decode_and_push(bytes),
        }
    }

    #[inline(never)]
    fn decode_and_push(&mut self, bytes: &[u8]) -> Result<Deltas<'_>, Error> {
        self.driver.push(self.decoder.decode_bytes(bytes))
    }

    /// Reads one token. The stream must have been opened with a vocabulary.
    #[inline(always)]
    pub fn push_token(&mut self, id: u32) -> Result<Deltas<'_>, Error> {
        self.driver.push(self.decoder.decode_token(id)?)
    }

    /// Reads any number of tokens. The stream must have been opened with a vocabulary.
    #[inline]
    pub fn push_tokens(&mut self, ids: &[u32]) -> Result<Deltas<'_>, Error> {
        match *ids {
            [id] => self.push_token(id),
            _ => self.driver.push(self.decoder.decode_tokens(ids)?),
        }
    }

    /// Ends the stream and releases all that is held. Every call that was started is ended.
    pub fn finish(&mut self, reason: FinishReason) -> Result<Deltas<'_>, Error> {
        self.driver.finish(self.decoder.finish(), reason)
    }

    /// Reads a whole generation on a new stream.
    pub fn parse(mut self, text: &str, reason: FinishReason) -> Result<Message, Error> {
        self.read_whole(text, reason).map_err(|mut error| {
            if let Error::Failed(failure) = &mut error {
                failure.undelivered = text.to_owned();
            }
            error
        })
    }

    fn read_whole(&mut self, mut text: &str, reason: FinishReason) -> Result<Message, Error> {
        let mut message = Message::default();
        // Going slice by slice keeps the stream's buffers small and in the processor's cache.
        while text.len() > SLICE_BYTES || !text.is_empty() && !self.decoder.is_empty() {
            let (slice, rest) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
            message.extend(self.push_text(slice)?);
            text = rest;
        }
        message.extend(match text {
            "" => self.finish(reason)?,
            _ => self.driver.finish(Input::plain(text), reason)?,
        });
        Ok(message)
    }

    /// The input that no delta has accounted for yet, as in [`Failure::undelivered`](crate::Failure).
    pub fn undelivered(&self) -> &str {
        self.driver.undelivered()
    }
}
