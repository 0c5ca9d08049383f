//! Continuous batching: each forward pass advances every running job.

mod backoff;
mod pages;
mod sampler;
mod sequence;

use std::{collections::VecDeque, sync::Arc};

use futures::{
    StreamExt,
    channel::mpsc::{self, UnboundedReceiver},
};
pub use sequence::Sequence;

use self::pages::{Pages, common_length};
use crate::{
    Error, Handle, Info,
    kernels::{PAGE_TOKENS, Span},
    model::Model,
};

/// Jobs that share a pass. Beyond this the CPU is bound by arithmetic and gains no throughput.
const MAX_RUNNING: usize = 16;
/// Rows for the decoding jobs and their drafts together, so drafts give way as the load rises.
const DECODE_ROWS: usize = 24;

/// A loaded model and its jobs. It makes progress only while it is stepped, run or spawned.
pub struct Engine {
    handle: Handle,
    scheduler: Scheduler,
}

impl Engine {
    pub(crate) fn new(model: Model, info: Info) -> Self {
        let (jobs, arrivals) = mpsc::unbounded();
        let scheduler = Scheduler {
            model,
            vocab_size: info.vocab_size,
            pages: Pages::new(info.context_length),
            arrivals,
            waiting: VecDeque::new(),
            running: Vec::new(),
        };
        Self {
            handle: Handle {
                info: Arc::new(info),
                jobs,
            },
            scheduler,
        }
    }

    /// A way to submit jobs.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs one forward pass. Returns false, having done nothing, if there is no job.
    pub async fn step(&mut self) -> bool {
        self.scheduler.step().await
    }

    /// Serves jobs until all are done and every [`Handle`] has been dropped.
    pub async fn run(self) {
        let Self {
            handle,
            mut scheduler,
        } = self;
        drop(handle);
        loop {
            while scheduler.step().await {}
            match scheduler.arrivals.next().await {
                Some(sequence) => scheduler.waiting.push_back(sequence),
                None => return,
            }
        }
    }
}

struct Scheduler {
    model: Model,
    vocab_size: usize,
    pages: Pages,
    arrivals: UnboundedReceiver<Sequence>,
    waiting: VecDeque<Sequence>,
    /// The oldest first.
    running: Vec<Sequence>,
}

impl Scheduler {
    async fn step(&mut self) -> bool {
        while let Ok(sequence) = self.arrivals.try_recv() {
            self.waiting.push_back(sequence);
        }
        self.waiting.retain(|sequence| !sequence.is_over());
        for mut sequence in self.running.extract_if(.., |sequence| sequence.is_over()) {
            sequence.release(&mut self.pages);
        }
        if self.running.is_empty() && self.waiting.is_empty() {
            return false;
        }
        if let Err(error) = self.advance().await {
            // The device may have lost any page, so nothing that was cached can be trusted.
            for mut sequence in self.running.drain(..) {
                sequence.end(Err(error.clone()));
            }
            self.pages.clear();
        }
        true
    }

    async fn advance(&mut self) -> Result<(), Error> {
        while self.admit_next()? {}
        self.plan();
        self.model.kernels.reserve_pages(self.pages.in_use())?;

        let spans: Vec<Span<'_>> = self.running.iter().map(Sequence::span).collect();
        let mut logits = self.model.forward(&spans).await?;

        let mut rest = &mut logits[..];
        for sequence in &mut self.running {
            let (own, others) = rest.split_at_mut(sequence.span().scored * self.vocab_size);
            sequence.advance(own, self.vocab_size);
            rest = others;
        }
        Ok(())
    }

    /// Starts the first waiting job on the longest prefix that is cached, if it can start now.
    fn admit_next(&mut self) -> Result<bool, Error> {
        let Some(next) = self
            .waiting
            .front()
            .filter(|_| self.running.len() < MAX_RUNNING)
        else {
            return Ok(false);
        };
        // The last token always goes through the model, because its logits are needed.
        let reusable = &next.tokens[..next.tokens.len() - 1];
        let reuse = self
            .pages
            .find(reusable, self.running.iter().map(Sequence::prefix));
        // Requests that arrive together often share their tools: let the first one compute them.
        let will_have_more =
            |other: &Sequence| common_length(&other.tokens, reusable) >= reuse.tokens + PAGE_TOKENS;
        if self.running.iter().any(will_have_more) {
            return Ok(false);
        }
        let Some(pages) = self
            .pages
            .start(&reuse, next.tokens.len(), self.running.len())
        else {
            return Ok(false);
        };

        let own_page = pages[reuse.full_pages.len()];
        let mut sequence = self.waiting.pop_front().expect("it was just looked at");
        sequence.start(pages, reuse.tokens);
        self.running.push(sequence);
        self.model.kernels.reserve_pages(self.pages.in_use())?;
        // If that page was evicted just now its contents still stand, as no pass has run since.
        if let Some(page) = reuse.partial_page {
            self.model.kernels.copy_page(page, own_page);
        }
        Ok(true)
    }

    /// Shares out the rows of the next pass and finds pages for them.
    fn plan(&mut self) {
        let prefilling = self
            .running
            .iter()
            .filter(|sequence| sequence.is_prefilling())
            .count();
        let decoding = self.running.len() - prefilling;
        let prefill_rows = self
            .model
            .kernels
            .prefill_rows()
            .div_ceil(prefilling.max(1));
        let draft_rows = (DECODE_ROWS / decoding.max(1)).saturating_sub(1);
        for sequence in &mut self.running {
            sequence.plan(prefill_rows, draft_rows, self.vocab_size);
        }

        // When pages run out the youngest job waits again, to resume from what is left of its cache.
        while !self
            .running
            .iter_mut()
            .all(|sequence| sequence.reserve(&mut self.pages))
        {
            let mut youngest = self.running.pop().expect("some job lacked pages");
            youngest.release(&mut self.pages);
            self.waiting.push_front(youngest);
        }
    }
}
