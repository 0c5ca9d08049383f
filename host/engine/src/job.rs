//! What a caller asks of the engine, and what it gets back.

use std::collections::BTreeMap;

use crate::Error;

/// One request to continue a prompt.
pub struct Job {
    /// The prompt's token ids. At least one.
    pub prompt: Vec<u32>,
    /// How each token is chosen.
    pub sampling: Sampling,
    /// The most tokens to generate, an end token included. Clamped to what the context has left.
    pub max_tokens: usize,
    /// Tokens that end the job.
    pub end_tokens: Vec<u32>,
    /// Constrains and drafts the output.
    pub guide: Option<Box<dyn Guide>>,
    /// Added to these tokens' logits, before any penalty. Each is from -100 to 100.
    pub logit_bias: BTreeMap<u32, f32>,
    /// Asks for [`Generation::logprobs`](crate::Generation::logprobs), with this many of the
    /// likeliest tokens. A GPU then reads back the logits of every token.
    pub logprobs: Option<usize>,
    /// Only jobs with the same salt share cached prefixes, so that others cannot tell from the
    /// usage or the time taken what this prompt holds.
    pub cache_salt: Option<String>,
}

impl Job {
    /// A greedy, unguided job that runs until the context is full.
    pub fn new(prompt: Vec<u32>) -> Self {
        Self {
            prompt,
            sampling: Sampling::default(),
            max_tokens: usize::MAX,
            end_tokens: Vec::new(),
            guide: None,
            logit_bias: BTreeMap::new(),
            logprobs: None,
            cache_salt: None,
        }
    }
}

/// How a token is chosen from the logits. The default is greedy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// Divides the logits. Zero picks the likeliest token.
    pub temperature: f32,
    /// Keeps the fewest likeliest tokens whose probabilities reach this sum. One keeps all.
    pub top_p: f32,
    /// Keeps this many likeliest tokens, before `top_p` applies. Zero keeps all.
    pub top_k: usize,
    /// Keeps the tokens that are at least this share as likely as the likeliest, before `top_k`
    /// applies. Zero keeps all.
    pub min_p: f32,
    /// Divides the positive logit, and multiplies the negative one, of every token in the prompt or
    /// the output. From 0.01 to 100, and one changes nothing.
    pub repetition_penalty: f32,
    /// Subtracted from the logit of every token that the job has generated.
    pub presence_penalty: f32,
    /// Subtracted from a token's logit once for each time that the job has generated it.
    pub frequency_penalty: f32,
    /// The same seed gives the same tokens. The engine has no other source of randomness.
    pub seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            temperature: 0.0,
            top_p: 1.0,
            top_k: 0,
            min_p: 0.0,
            repetition_penalty: 1.0,
            presence_penalty: 0.0,
            frequency_penalty: 0.0,
            seed: 0,
        }
    }
}

impl Sampling {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let problem = if !(0.0..f32::INFINITY).contains(&self.temperature) {
            "temperature must be a finite number, zero or more"
        } else if !(0.0..=1.0).contains(&self.top_p) {
            "top_p must be between 0 and 1"
        } else if !(0.0..=1.0).contains(&self.min_p) {
            "min_p must be between 0 and 1"
        } else if !(0.01..=100.0).contains(&self.repetition_penalty) {
            "repetition_penalty must be between 0.01 and 100"
        } else if !(self.presence_penalty.is_finite() && self.frequency_penalty.is_finite()) {
            "presence_penalty and frequency_penalty must be finite numbers"
        } else {
            return Ok(());
        };
        Err(Error::InvalidJob(problem.into()))
    }
}

/// Hooks for constrained and speculative decoding, which follow one job's output.
///
/// For each token the engine calls [`allowed`](Self::allowed), samples, then calls
/// [`accept`](Self::accept). An accepted token is final, so a guide never has to roll back.
/// An error ends the job with [`Error::Guide`].
pub trait Guide: Send {
    /// Receives the model's logits for the next token, before masks and penalties.
    fn observe(&mut self, _logits: &[f32]) {}

    /// Whether to call [`observe`](Self::observe). A guide that has no use for it should say no:
    /// on a GPU, reading the logits back slows down every token.
    fn needs_logits(&self) -> bool {
        true
    }

    /// The tokens that may come next, or `None` for any: token `t` is bit `t % 32` of word
    /// `t / 32`. Tokens past the last word are not allowed.
    fn allowed(&mut self) -> Result<Option<&[u32]>, String> {
        Ok(None)
    }

    /// Takes note of the token that was chosen. End tokens are not passed here.
    fn accept(&mut self, token: u32) -> Result<(), String>;

    /// Guesses up to `limit` tokens that follow those accepted, leaving the guide's state as it is.
    ///
    /// Guesses change the speed, not how tokens are chosen. This is called before each forward pass after
    /// the prompt's, also while the engine has backed off and only watches for a right guess.
    fn draft(&mut self, _limit: usize) -> Vec<u32> {
        Vec::new()
    }
}

/// An item of a [`Generation`](crate::Generation).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The next token. Never an end token.
    Token(u32),
    /// The last item of a job that did not fail.
    Finished(Finish),
}

/// Why a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// The model wrote this one of the job's end tokens.
    EndToken(u32),
    /// The job reached `max_tokens` or the end of the context.
    Length,
}

/// What a job has cost so far, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The length of the prompt.
    pub prompt_tokens: usize,
    /// Prompt tokens that were found in the cache.
    pub cached_tokens: usize,
    /// Generated tokens, an end token included.
    pub completion_tokens: usize,
    /// Drafted tokens that went through the model.
    pub drafted_tokens: usize,
    /// Drafted tokens that the model agreed with.
    pub accepted_tokens: usize,
}
