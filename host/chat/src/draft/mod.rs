//! Guesses the next tokens, for the engine to verify in one forward pass.
//!
//! Inside a call the guess follows the format and the tool's schema, with values taken from the
//! conversation. Elsewhere it repeats what followed the same few tokens before.

mod calls;
mod clues;
mod guess;
mod repeats;
mod values;

use std::sync::Arc;

use toolsift_stream::{Framing, Vocabulary};

use self::calls::Forecast;
use self::guess::Guessed;
use self::repeats::Repeats;
use crate::encoder::Encoder;
use crate::{Model, Request};

/// A token is drafted if the odds of getting that far pay for its row in the forward pass. The
/// first few rows cost next to nothing, as a pass of so few is bound by reading the weights.
const CHEAP_TOKENS: usize = 3;
const CHEAP_ODDS: f32 = 0.05;
const ODDS: f32 = 0.25;

/// How much of the output is read again for each draft. Past it, only repeats are drafted.
const WINDOW_BYTES: usize = 4096;

/// What a turn's output is likely to be made of.
#[derive(Clone, Debug)]
pub struct Outline {
    pub(crate) request: Arc<Request>,
    pub(crate) framing: Option<Arc<Framing>>,
    /// Output that the prompt already holds.
    pub(crate) written: String,
}

/// Follows one output and guesses how it goes on.
pub struct Drafter {
    encoder: Encoder,
    vocabulary: Arc<Vocabulary>,
    forecast: Forecast,
    repeats: Repeats,
    output: Vec<u8>,
    /// The length of the last token in `output`.
    last_token: usize,
}

impl Drafter {
    /// There is none for a model without a tokenizer.
    pub fn new(model: &Model, outline: Outline, prompt: &[u32]) -> Option<Self> {
        Some(Self {
            encoder: model.encoder.clone()?,
            vocabulary: model.vocabulary.clone(),
            forecast: Forecast::new(outline.request, outline.framing),
            repeats: Repeats::new(prompt),
            output: outline.written.into_bytes(),
            last_token: 0,
        })
    }

    /// Takes note of the token that the model chose.
    pub fn accept(&mut self, token: u32) {
        let bytes = self.vocabulary.bytes(token).unwrap_or_default();
        self.output.extend_from_slice(bytes);
        self.last_token = bytes.len();
        self.repeats.push(token);
    }

    /// Guesses up to `limit` tokens that come next.
    pub fn draft(&self, limit: usize) -> Vec<u32> {
        let mut tokens = self.draft_from_format().unwrap_or_default();
        let repeated = self.repeats.continuation();
        if tokens.len() <= CHEAP_TOKENS && repeated.len() > tokens.len() {
            tokens = repeated.into();
        }
        tokens.truncate(limit);
        tokens
    }

    fn draft_from_format(&self) -> Option<Vec<u32>> {
        let window =
            String::from_utf8_lossy(&self.output[self.output.len().saturating_sub(WINDOW_BYTES)..]);
        let guessed = self.forecast.continuation(&window)?;
        let last_token =
            &window[window.floor_char_boundary(window.len().saturating_sub(self.last_token))..];
        self.encode(last_token, &guessed)
    }

    /// Encodes a guess as it would be in its place, after `last_token`, and cuts it where it gets
    /// too unlikely. If the two would share a token, the model was not about to write this.
    fn encode(&self, last_token: &str, guessed: &Guessed) -> Option<Vec<u32>> {
        let mut tokens = self
            .encoder
            .encode(&format!("{last_token}{}", guessed.text))
            .ok()?;
        let length = |token: u32| self.vocabulary.bytes(token).map_or(0, <[u8]>::len);
        let (mut start, mut covered) = (tokens.len(), 0);
        while covered < guessed.text.len() {
            start = start.checked_sub(1)?;
            covered += length(tokens[start]);
        }
        if covered > guessed.text.len() {
            return None;
        }
        let mut end = 0;
        let worthwhile = tokens
            .drain(start..)
            .enumerate()
            .take_while(|&(index, token)| {
                end += length(token);
                guessed.odds_through(end)
                    >= if index < CHEAP_TOKENS {
                        CHEAP_ODDS
                    } else {
                        ODDS
                    }
            });
        Some(worthwhile.map(|(_, token)| token).collect())
    }
}
