//! Guesses the next tokens, for the engine to verify in one forward pass.
//!
//! Inside a call the guess follows the format and the tool's schema, with values taken from the
//! conversation. Elsewhere it repeats what followed the same few tokens before.

mod calls;
mod guess;
mod hints;
mod repeats;
mod values;

use std::sync::Arc;

use toolsift_chat::DraftContext;
use toolsift_stream::Vocabulary;
use toolsift_template::{Encoder, Model};

use self::calls::CallPredictor;
use self::guess::Guess;
use self::repeats::Repeats;

/// A token is drafted if its chance of being accepted is worth its row in the forward pass. The
/// first few rows are almost free, since such a small pass is bound by memory.
const CHEAP_TOKENS: usize = 3;
const CHEAP_MIN_PROBABILITY: f32 = 0.05;
const MIN_PROBABILITY: f32 = 0.25;

/// How much of the output is read again for each draft. Past it, only repeats are drafted.
const WINDOW_BYTES: usize = 4096;

/// Follows one output and guesses how it goes on.
pub struct Drafter {
    encoder: Encoder,
    vocabulary: Arc<Vocabulary>,
    predictor: CallPredictor,
    repeats: Repeats,
    output: Vec<u8>,
    /// The length of the last token in `output`.
    last_token: usize,
}

impl Drafter {
    /// There is none for a model without a tokenizer.
    pub fn new(model: &Model, context: DraftContext, prompt: &[u32]) -> Option<Self> {
        Some(Self {
            encoder: model.encoder()?.clone(),
            vocabulary: model.vocabulary().clone(),
            predictor: CallPredictor::new(context.request, context.schemas, context.framing),
            repeats: Repeats::new(prompt),
            output: context.written.into_bytes(),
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
        let guessed = self.predictor.continuation(&window)?;
        let last_token =
            &window[window.floor_char_boundary(window.len().saturating_sub(self.last_token))..];
        self.encode(last_token, &guessed)
    }

    /// Encodes a guess as it would be in its place, after `last_token`, and cuts it where it gets
    /// too unlikely. If the two would share a token, the model was not about to write this.
    fn encode(&self, last_token: &str, guessed: &Guess) -> Option<Vec<u32>> {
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
                guessed.probability_of_first(end)
                    >= if index < CHEAP_TOKENS {
                        CHEAP_MIN_PROBABILITY
                    } else {
                        MIN_PROBABILITY
                    }
            });
        Some(worthwhile.map(|(_, token)| token).collect())
    }
}
