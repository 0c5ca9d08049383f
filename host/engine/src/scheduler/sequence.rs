//! One job's progress: what to feed the model next, and what to make of its logits.

use std::ops::Range;

use futures::channel::mpsc::UnboundedSender;

use super::{
    backoff::Backoff,
    pages::{Pages, Prefix},
    sampler::Sampler,
};
use crate::{
    Error, Event, Finish, Guide, Job, Logprobs, Usage,
    handle::Update,
    kernels::{Draw, Kernels, Span},
};

/// A draw that was made within a pass, and its token.
pub type Drawn = (Draw, Option<u32>);

pub struct Sequence {
    /// Counts the engine's jobs.
    pub arrival: u64,
    /// The passes that it has waited while a later job ran.
    pub passes_overtaken: usize,
    /// Whether one pass could read all that it had to read when it started.
    pub is_short: bool,
    /// Whether it is waiting for a running job to compute the start that they share.
    pub awaits_prefix: bool,
    has_started: bool,
    cache_salt: Option<String>,
    /// The prompt and what has been generated.
    pub tokens: Vec<u32>,
    /// How many of them are in the cache. While the job runs, at least the last one is not.
    cached: usize,
    pages: Vec<usize>,
    /// The next pass's tokens: some of those that are not cached, then `drafted` guesses.
    input: Vec<u32>,
    drafted: usize,
    /// Where its logits start among those of the next pass.
    pub first_row: usize,
    max_tokens: usize,
    end_tokens: Vec<u32>,
    sampler: Sampler,
    top_logprobs: Option<usize>,
    guide: Option<Box<dyn Guide>>,
    backoff: Backoff,
    pub usage: Usage,
    updates: UnboundedSender<Update>,
}

impl Sequence {
    pub fn new(job: Job, updates: UnboundedSender<Update>) -> Self {
        Self {
            arrival: 0,
            passes_overtaken: 0,
            is_short: false,
            awaits_prefix: false,
            has_started: false,
            sampler: Sampler::new(&job),
            cache_salt: job.cache_salt,
            usage: Usage {
                prompt_tokens: job.prompt.len(),
                ..Usage::default()
            },
            tokens: job.prompt,
            cached: 0,
            pages: Vec::new(),
            input: Vec::new(),
            drafted: 0,
            first_row: 0,
            max_tokens: job.max_tokens,
            end_tokens: job.end_tokens,
            top_logprobs: job.logprobs,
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

    /// Whether it lets later jobs go first. It does so for as many passes as it has tokens.
    pub fn has_patience(&self) -> bool {
        self.passes_overtaken < self.tokens.len()
    }

    /// The positions of the tokens that are not in the cache.
    pub fn unread(&self) -> Range<usize> {
        self.cached..self.tokens.len()
    }

    /// What it has in the cache.
    pub fn prefix(&self) -> Prefix<'_> {
        self.first_tokens(self.cached)
    }

    /// What it will have in the cache after its prompt.
    pub fn whole(&self) -> Prefix<'_> {
        self.first_tokens(self.tokens.len())
    }

    /// What it could take from the cache. The last token's logits are needed, so that is left out.
    pub fn reusable(&self) -> Prefix<'_> {
        self.first_tokens(self.tokens.len() - 1)
    }

    fn first_tokens(&self, count: usize) -> Prefix<'_> {
        Prefix {
            salt: self.cache_salt.as_deref(),
            tokens: &self.tokens[..count],
            pages: &self.pages,
        }
    }

    /// Starts or resumes on pages that already hold its first `cached` tokens.
    pub fn start(&mut self, pages: Vec<usize>, cached: usize) {
        self.pages = pages;
        self.cached = cached;
        if !self.has_started {
            self.has_started = true;
            self.usage.cached_tokens = cached;
        }
    }

    pub fn release(&mut self, pages: &mut Pages) {
        pages.release(self.prefix());
        self.cached = 0;
        self.pages.clear();
    }

    /// Chooses the next pass's input: `rows` of the prompt, or the newest token and a draft.
    pub fn plan(&mut self, rows: usize, draft_rows: usize, vocab_size: usize) {
        let draft = if self.is_prefilling() {
            Vec::new()
        } else {
            self.draft(draft_rows, vocab_size)
        };
        self.drafted = draft.len();
        self.input = self.tokens[self.cached..]
            .iter()
            .copied()
            .take(rows)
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

    /// Adds the draws that can be made within the planned pass, before its logits exist.
    ///
    /// Only the first token's mask is known by then, since a guide cannot roll back. The tokens
    /// after it are drawn without one, and drawn again if their mask turns out to matter.
    pub fn draw_ahead(&mut self, draws: &mut Vec<Draw>) {
        let scored = self.span().scored;
        // A draw changes the logits, so those that are to be read must be read first.
        if scored == 0 || self.needs_logits() {
            return;
        }
        match self.next_draw(self.first_row) {
            Ok(draw) => draws.push(draw),
            Err(error) => return self.end(Err(error)),
        }
        if !self.sampler.adjusts_logits() {
            let unmasked = |ahead| self.sampler.draw(self.first_row + ahead, ahead, None);
            draws.extend((1..scored).map(unmasked));
        }
    }

    fn needs_logits(&self) -> bool {
        self.top_logprobs.is_some()
            || self
                .guide
                .as_ref()
                .is_some_and(|guide| guide.needs_logits())
    }

    fn next_draw(&mut self, row: usize) -> Result<Draw, Error> {
        let allowed = match &mut self.guide {
            Some(guide) => guide.allowed().map_err(Error::Guide)?,
            None => None,
        };
        Ok(self.sampler.draw(row, 0, allowed))
    }

    /// Generates tokens from the pass that has run. Fails only if the device does.
    ///
    /// Every token is sampled exactly as it would be without a draft. The draft only decides whether
    /// the next row of logits, which assumed it, can be used too.
    pub async fn advance(
        &mut self,
        kernels: &mut dyn Kernels,
        drawn: &[Drawn],
    ) -> Result<(), Error> {
        let scored = self.span().scored;
        let known = self.input.len() - self.drafted;
        self.cached += known;
        self.usage.drafted_tokens += self.drafted;
        for index in 0..scored {
            if self.is_over() {
                break;
            }
            let guess = self.input.get(known + index).copied();
            let row = self.first_row + index;
            let logits = self.observe(row, kernels).await?;
            let token = self.sample(row, kernels, drawn).await?;
            match token.and_then(|token| self.generate(token, guess, &logits)) {
                Ok(true) => self.cached += 1,
                Ok(false) => break,
                Err(error) => self.end(Err(error)),
            }
        }
        Ok(())
    }

    /// Reads a row of logits if they are needed, and shows them to the guide.
    async fn observe(&mut self, row: usize, kernels: &mut dyn Kernels) -> Result<Vec<f32>, Error> {
        if !self.needs_logits() {
            return Ok(Vec::new());
        }
        let logits = kernels.read_logits(row).await?;
        if let Some(guide) = self.guide.as_mut().filter(|guide| guide.needs_logits()) {
            guide.observe(&logits);
        }
        Ok(logits)
    }

    /// The outer error is the device's, and the inner one ends only this job.
    async fn sample(
        &mut self,
        row: usize,
        kernels: &mut dyn Kernels,
        drawn: &[Drawn],
    ) -> Result<Result<u32, Error>, Error> {
        let ahead = drawn.iter().find(|(draw, _)| draw.row == row);
        if let Some((draw, token)) = ahead.filter(|_| row == self.first_row) {
            return Ok(token.ok_or_else(|| no_token(draw)));
        }
        let draw = match self.next_draw(row) {
            Ok(draw) => draw,
            Err(error) => return Ok(Err(error)),
        };
        let token = match ahead {
            Some(&(_, Some(token))) if draw.mask_keeps(token) => Some(token),
            _ => kernels.sample(&draw).await?,
        };
        Ok(token.ok_or_else(|| no_token(&draw)))
    }

    /// Takes one token, and returns whether the job goes on with it as guessed.
    fn generate(&mut self, token: u32, guess: Option<u32>, logits: &[f32]) -> Result<bool, Error> {
        self.sampler.accept(token);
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
        let logprobs = self
            .top_logprobs
            .map(|top| Logprobs::new(logits, token, top));
        self.send(Ok(Event::Token(token)), logprobs);
        if self.usage.completion_tokens == self.max_tokens {
            self.end(Ok(Finish::Length));
        }
        Ok(guessed)
    }

    pub fn end(&mut self, result: Result<Finish, Error>) {
        self.send(result.map(Event::Finished), None);
        self.updates.close_channel();
    }

    fn send(&self, event: Result<Event, Error>, logprobs: Option<Logprobs>) {
        let update = Update {
            event,
            usage: self.usage,
            logprobs,
        };
        // This fails once the reader has gone, which the scheduler notices before the next pass.
        self.updates.unbounded_send(update).ok();
    }
}

fn no_token(draw: &Draw) -> Error {
    match draw.allowed {
        Some(_) => Error::Guide("no token is allowed".into()),
        None => Error::device("the model's logits are not finite numbers"),
    }
}
