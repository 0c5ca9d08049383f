//! Continuous batching: the running jobs share each forward pass.

mod admission;
mod backoff;
mod pacer;
mod pages;
mod sampler;
mod sequence;

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{self, UnboundedReceiver},
};
pub use sequence::Sequence;

use self::{pacer::Pacer, pages::Pages};
use crate::{
    Error, Handle, Info,
    kernels::{DECODE_ROWS, Span},
    model::Model,
};

/// A loaded model and its jobs. It makes progress only while it is stepped, run or spawned.
pub struct Engine {
    handle: Handle,
    scheduler: Scheduler,
}

impl Engine {
    pub(crate) fn new(mut model: Model, info: Info) -> Self {
        let gpu = model.kernels.as_gpu();
        let (counters, loss) = gpu
            .map(|gpu| (gpu.counters(), gpu.loss()))
            .unwrap_or_default();
        let (jobs, arrivals) = mpsc::unbounded();
        let scheduler = Scheduler {
            pacer: Pacer::new(model.kernels.pace(), model.decoder.config()),
            model,
            vocab_size: info.vocab_size,
            pages: Pages::new(info.context_length),
            arrivals,
            arrived: 0,
            waiting: Vec::new(),
            running: Vec::new(),
        };
        Self {
            handle: Handle {
                info: Arc::new(info),
                counters,
                loss,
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

    /// Times each kind of kernel of the latest pass, and the GPU's memory. Empties the prefix cache.
    ///
    /// # Errors
    ///
    /// [`Error::Device`], also if the engine runs on the CPU, has run no pass, or has jobs.
    #[cfg(not(target_family = "wasm"))]
    pub fn profile_gpu(&mut self) -> Result<crate::GpuProfile, Error> {
        let scheduler = &mut self.scheduler;
        match scheduler.model.kernels.as_gpu() {
            Some(gpu) if scheduler.running.is_empty() => {
                scheduler.pages.clear();
                gpu.profile()
            }
            _ => Err(Error::device(
                "only an idle engine on a GPU can be profiled",
            )),
        }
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
                Some(sequence) => scheduler.enqueue(sequence),
                None => return,
            }
        }
    }
}

struct Scheduler {
    model: Model,
    vocab_size: usize,
    pages: Pages,
    pacer: Pacer,
    arrivals: UnboundedReceiver<Sequence>,
    arrived: u64,
    /// The oldest first, as in `running`.
    waiting: Vec<Sequence>,
    running: Vec<Sequence>,
}

impl Scheduler {
    fn enqueue(&mut self, mut sequence: Sequence) {
        sequence.arrival = self.arrived;
        self.arrived += 1;
        self.waiting.push(sequence);
    }

    async fn step(&mut self) -> bool {
        while let Ok(sequence) = self.arrivals.try_recv() {
            self.enqueue(sequence);
        }
        self.waiting.retain(|sequence| !sequence.is_over());
        for mut sequence in self.running.extract_if(.., |sequence| sequence.is_over()) {
            sequence.release(&mut self.pages);
        }
        if self.running.is_empty() && self.waiting.is_empty() {
            return false;
        }
        let outcome = AssertUnwindSafe(self.advance()).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|panic| {
            // A waiting job may be the cause, and would only cause it again.
            self.running.append(&mut self.waiting);
            Err(Error::Panic(message_of(&*panic).into()))
        });
        if let Err(error) = outcome {
            // The device may have lost any page, so nothing that was cached can be trusted.
            for mut sequence in self.running.drain(..) {
                sequence.end(Err(error.clone()));
            }
            self.pages.clear();
        }
        true
    }

    async fn advance(&mut self) -> Result<(), Error> {
        self.admit()?;
        self.plan();
        self.order_waiting();
        self.model.kernels.reserve_pages(self.pages.in_use())?;

        let mut draws = Vec::new();
        let mut first_row = 0;
        for sequence in &mut self.running {
            sequence.first_row = first_row;
            first_row += sequence.span().scored;
            if self.model.kernels.is_remote() {
                sequence.draw_ahead(&mut draws);
            }
        }
        let spans = self.running.iter().map(Sequence::span);
        let spans: Vec<Span<'_>> = spans.filter(|span| !span.tokens.is_empty()).collect();
        if spans.is_empty() {
            return Ok(());
        }
        let tokens = self.model.forward(&spans, &draws).await?;

        let drawn = Vec::from_iter(draws.into_iter().zip(tokens));
        for sequence in &mut self.running {
            sequence.advance(&mut *self.model.kernels, &drawn).await?;
        }
        Ok(())
    }

    /// Shares out the rows of the next pass and finds pages for them.
    fn plan(&mut self) {
        let is_decoding = |sequence: &&Sequence| !sequence.is_prefilling();
        let decoding = self.running.iter().filter(is_decoding).count();
        let draft_rows = (DECODE_ROWS / decoding.max(1)).saturating_sub(1);
        let rows = self.pacer.share(&self.running);
        for (sequence, rows) in self.running.iter_mut().zip(rows) {
            sequence.plan(rows, draft_rows, self.vocab_size);
        }

        // When pages run out the youngest job waits again.
        while !self
            .running
            .iter_mut()
            .all(|sequence| sequence.reserve(&mut self.pages))
        {
            self.pause(self.running.len() - 1);
        }
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let literal = panic.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("it panicked")
}
