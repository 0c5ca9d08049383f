//! One generation on its way through a parser.

use crate::decoder::{Decoder, Tokens};
use crate::driver::Driver;
use crate::guest::Input;
use crate::pending::SLICE_BYTES;
use crate::{Deltas, Error, FinishReason, Message, Parser};

/// One generation on its way through a parser: push text or token ids, then finish.
///
/// The kinds of push may be mixed, and every way of cutting the input gives the same message. A push
/// that fails releases nothing. Dropping a stream abandons it.
pub struct Stream {
    tokens: Option<Tokens>,
    decoder: Decoder,
    driver: Driver,
}

impl Stream {
    #[inline]
    pub(crate) fn new(driver: Driver, tokens: Option<Tokens>) -> Self {
        Self {
            tokens,
            decoder: Decoder::default(),
            driver,
        }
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
        self.read_bytes(text.as_bytes())?;
        Ok(self.driver.released())
    }

    /// Reads UTF-8 that may start or end inside a character. What cannot be a character becomes
    /// U+FFFD.
    #[inline]
    pub fn push_bytes<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Deltas<'a>, Error> {
        match str::from_utf8(bytes) {
            Ok(text) => self.push_text(text),
            Err(_) => self.read_bytes(bytes).map(|()| self.driver.released()),
        }
    }

    #[inline(never)]
    fn read_bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let input = self.decoder.decode_bytes(self.tokens.as_ref(), bytes);
        self.driver.read(input)
    }

    /// Reads one token. The stream must have been opened with a vocabulary.
    #[inline(always)]
    pub fn push_token(&mut self, id: u32) -> Result<Deltas<'_>, Error> {
        let tokens = self.tokens.as_ref();
        if self.decoder.is_empty()
            && let Some(text) = tokens.and_then(|tokens| tokens.take_plain(id))
        {
            return self.driver.push_text(text);
        }
        let tokens = tokens.ok_or(Error::NoVocabulary)?;
        self.driver
            .read(self.decoder.decode_tokens(tokens, &[id])?)?;
        Ok(self.driver.released())
    }

    /// Reads any number of tokens. The stream must have been opened with a vocabulary.
    #[inline]
    pub fn push_tokens(&mut self, ids: &[u32]) -> Result<Deltas<'_>, Error> {
        if let [id] = *ids {
            return self.push_token(id);
        }
        let tokens = self.tokens.as_ref().ok_or(Error::NoVocabulary)?;
        self.driver.push(self.decoder.decode_tokens(tokens, ids)?)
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
