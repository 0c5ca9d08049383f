//! One job's progress: what to feed the model next, and what to make of its logits.

use std::mem;

use futures::channel::mpsc::UnboundedSender;

use super::{
    backoff::Backoff,
    pages::{Pages, Prefix},
    sampler::Sampler,
};
use crate::{Error, Event, Finish, Guide, Job, Usage, handle::Update, kernels::Span};

pub struct Sequence {
    /// The prompt and what has been generated.
    pub tokens: Vec<u32>,
    /// How many of them are in the cache. While the job runs, at least the last one is not.
    cached: usize,
    pages: Vec<usize>,
    /// The next pass's tokens: some of those that are not cached, then `drafted` guesses.
    input: Vec<u32>,
    drafted: usize,
    max_tokens: usize,
    end_tokens: Vec<u32>,
    sampler: Sampler,
    guide: Option<Box<dyn Guide>>,
    backoff: Backoff,
    pub usage: Usage,
    updates: UnboundedSender<Update>,
}

impl Sequence {
    pub fn new(job: Job, updates: UnboundedSender<Update>) -> Self {
        Self {
            usage: Usage {
                prompt_tokens: job.prompt.len(),
                ..Usage::default()
            },
            tokens: job.prompt,
            cached: 0,
            pages: Vec::new(),
            input: Vec::new(),
            drafted: 0,
            max_tokens: job.max_tokens,
            end_tokens: job.end_tokens,
            sampler: Sampler::new(job.sampling),
            guide: job.guide,
            backoff: Backoff::new(),
            updates,
        }
    }

    /// Whether the job has ended or its reader has gone.
    pub fn is_over(&self) -> bool {
        self.updates.is_closed()
    }

    pub fn is_prefilling(&self) -> bool {
        self.usage.completion_tokens == 0 || self.tokens.len() - self.cached > 1
    }

    pub fn prefix(&self) -> Prefix<'_> {
        Prefix {
            tokens: &self.tokens[..self.cached],
            pages: &self.pages,
        }
    }

    /// Starts or resumes on pages that already hold its first `cached` tokens.
    pub fn start(&mut self, pages: Vec<usize>, cached: usize) {
        self.pages = pages;
        self.cached = cached;
        if self.usage.completion_tokens == 0 {
            self.usage.cached_tokens = cached;
        }
    }

    pub fn release(&mut self, pages: &mut Pages) {
        pages.release(
            &self.tokens[..mem::take(&mut self.cached)],
            mem::take(&mut self.pages),
        );
    }

    /// Chooses the next pass's input: part of the prompt, or the newest token and a draft.
    pub fn plan(&mut self, prefill_rows: usize, draft_rows: usize, vocab_size: usize) {
        let draft = if self.is_prefilling() {
            Vec::new()
        } else {
            self.draft(draft_rows, vocab_size)
        };
        self.drafted = draft.len();
        self.input = self.tokens[self.cached..]
            .iter()
            .copied()
            .take(prefill_rows)
            .chain(draft)
            .collect();
    }

    fn draft(&mut self, rows: usize, vocab_size: usize) -> Vec<u32> {
        // The pass yields one token beyond the draft.
        let limit = rows.min(self.max_tokens - self.usage.completion_tokens - 1);
        let Some(guide) = self.guide.as_mut().filter(|_| limit > 0) else {
            return Vec::new();
        };
        // An end token is never fed to the model, so there is nothing to gain by guessing it.
        let usable =
            |token: &u32| (*token as usize) < vocab_size && !self.end_tokens.contains(token);
        let mut draft = guide
            .draft(limit)
            .into_iter()
            .take(limit)
            .take_while(usable)
            .collect();
        self.backoff.afford(&mut draft);
        draft
    }

    /// Gets pages for the planned input, if there are any.
    pub fn reserve(&mut self, pages: &mut Pages) -> bool {
        pages.extend(&mut self.pages, self.cached + self.input.len())
    }

    pub fn span(&self) -> Span<'_> {
        let reaches_end = self.cached + self.input.len() >= self.tokens.len();
        let scored = if reaches_end { 1 + self.drafted } else { 0 };
        Span {
            tokens: &self.input,
            start: self.cached,
            pages: &self.pages,
            scored,
        }
    }

    /// Takes in the logits of the planned pass, a row for each scored token.
    ///
    /// Every token is sampled exactly as it would be without a draft. The draft only decides whether
    /// the next row of logits, which assumed it, can be used too.
    pub fn advance(&mut self, logits: &mut [f32], vocab_size: usize) {
        let known = self.input.len() - self.drafted;
        self.cached += known;
        self.usage.drafted_tokens += self.drafted;
        for (index, logits) in logits.chunks_exact_mut(vocab_size).enumerate() {
            let guess = self.input.get(known + index).copied();
            match self.generate(logits, guess) {
                Ok(true) => self.cached += 1,
                Ok(false) => break,
                Err(error) => return self.end(Err(error)),
            }
        }
    }

    /// Generates one token, and returns whether the job goes on with it as guessed.
    fn generate(&mut self, logits: &mut [f32], guess: Option<u32>) -> Result<bool, Error> {
        let token = self.sample(logits)?;
        self.usage.completion_tokens += 1;
        if self.end_tokens.contains(&token) {
            self.end(Ok(Finish::EndToken(token)));
            return Ok(false);
        }
        if let Some(guide) = &mut self.guide {
            guide.accept(token).map_err(Error::Guide)?;
        }
        let guessed = guess == Some(token);
        self.usage.accepted_tokens += usize::from(guessed);
        self.backoff.record(token, guessed);
        self.tokens.push(token);
        self.send(Ok(Event::Token(token)));
        if self.usage.completion_tokens == self.max_tokens {
            self.end(Ok(Finish::Length));
        }
        Ok(guessed)
    }

    fn sample(&mut self, logits: &mut [f32]) -> Result<u32, Error> {
        let allowed = match &mut self.guide {
            Some(guide) => {
                guide.observe(logits);
                guide.allowed().map_err(Error::Guide)?
            }
            None => None,
        };
        self.sampler
            .sample(logits, allowed)
            .ok_or_else(|| match allowed {
                Some(_) => Error::Guide("no token is allowed".into()),
                None => Error::device("the model's logits are not finite numbers"),
            })
    }

    pub fn end(&mut self, result: Result<Finish, Error>) {
        self.send(result.map(Event::Finished));
        self.updates.close_channel();
    }

    fn send(&self, event: Result<Event, Error>) {
        // This fails once the reader has gone, which the scheduler notices before the next pass.
        self.updates.unbounded_send((event, self.usage)).ok();
    }
}
