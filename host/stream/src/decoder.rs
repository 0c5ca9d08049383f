//! Turns bytes and token ids into whole characters and marker tokens.

use std::cell::Cell;
use std::sync::Arc;

use crate::guest::Input;
use crate::markers::MarkerTokens;
use crate::pending::Pending;
use crate::utf8::Utf8Decoder;
use crate::{Error, Vocabulary};

#[derive(Default)]
pub(crate) struct Decoder {
    utf8: Utf8Decoder,
    /// End-of-turn tokens that end the input so far. They are dropped unless more input follows.
    trailing_ids: Vec<u32>,
    /// What the current push decodes to, unless that is its own text or one token's.
    decoded: Pending,
}

/// What a stream needs to read token ids.
pub(crate) struct Tokens {
    vocabulary: Arc<Vocabulary>,
    markers: Arc<MarkerTokens>,
    /// How many were read.
    count: Cell<u64>,
}

impl Tokens {
    pub fn new(vocabulary: Arc<Vocabulary>, markers: Arc<MarkerTokens>) -> Self {
        Self {
            vocabulary,
            markers,
            count: Cell::new(0),
        }
    }

    /// Counts a token that needs no decoding, and lends its text from the vocabulary.
    #[inline(always)]
    pub fn take_plain(&self, id: u32) -> Option<&str> {
        let text = self.vocabulary.plain_text(id)?;
        self.count.update(|count| count + 1);
        Some(text)
    }

    /// Counts `ids` if all of them are in the vocabulary.
    fn admit(&self, ids: &[u32]) -> Result<(), Error> {
        let is_unknown = |&id: &u32| self.vocabulary.bytes(id).is_none();
        if let Some(position) = ids.iter().position(is_unknown) {
            return Err(Error::UnknownToken {
                id: ids[position],
                index: self.count.get() + position as u64,
                size: self.vocabulary.size(),
            });
        }
        self.count.update(|count| count + ids.len() as u64);
        Ok(())
    }

    fn decode(&self, id: u32, utf8: &mut Utf8Decoder, decoded: &mut Pending) {
        if let Some(text) = self.vocabulary.plain_text(id)
            && utf8.is_between_characters()
        {
            decoded.text.push_str(text);
        } else if let Some((marker, text)) = self.markers.find(id) {
            utf8.flush(&mut decoded.text);
            decoded.push_marker(marker, text);
        } else {
            let bytes = self.vocabulary.bytes(id).unwrap_or_default();
            utf8.decode(bytes, &mut decoded.text);
        }
    }
}

impl Decoder {
    /// Whether nothing is left over from earlier pushes, so that text needs no decoding.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.utf8.is_between_characters() && self.trailing_ids.is_empty()
    }

    pub fn decode_bytes(&mut self, tokens: Option<&Tokens>, bytes: &[u8]) -> Input<'_> {
        self.decoded.clear();
        if !bytes.is_empty() {
            if let Some(tokens) = tokens {
                for id in self.trailing_ids.drain(..) {
                    tokens.decode(id, &mut self.utf8, &mut self.decoded);
                }
            }
            self.utf8.decode(bytes, &mut self.decoded.text);
        }
        self.decoded.as_input()
    }

    pub fn decode_tokens(&mut self, tokens: &Tokens, ids: &[u32]) -> Result<Input<'_>, Error> {
        tokens.admit(ids)?;
        let last_kept = ids.iter().rposition(|&id| !tokens.vocabulary.ends_turn(id));
        let (kept, trailing) = ids.split_at(last_kept.map_or(0, |index| index + 1));
        self.decoded.clear();
        if !kept.is_empty() {
            for id in self.trailing_ids.drain(..).chain(kept.iter().copied()) {
                tokens.decode(id, &mut self.utf8, &mut self.decoded);
            }
        }
        self.trailing_ids.extend_from_slice(trailing);
        Ok(self.decoded.as_input())
    }

    /// What is left at the end of the input: U+FFFD for an unfinished character, or nothing.
    pub fn finish(&mut self) -> Input<'_> {
        self.decoded.clear();
        self.trailing_ids.clear();
        self.utf8.flush(&mut self.decoded.text);
        self.decoded.as_input()
    }
}
