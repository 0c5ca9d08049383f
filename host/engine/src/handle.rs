//! The caller's side of the engine: submitting jobs and reading their tokens.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
};

use futures::{
    Stream, StreamExt,
    channel::mpsc::{self, UnboundedReceiver, UnboundedSender},
};

use crate::{
    Error, Event, GpuCounters, Job, Logprobs, Precision, Usage, counters::SharedCounters,
    scheduler::Sequence,
};

/// Facts about a loaded model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The `model_type` of its `config.json`.
    pub architecture: String,
    /// Where it runs, in words: `CPU (AVX2, 8 threads)` or `GPU (the adapter's name)`.
    pub device: String,
    /// Why [`Device::Auto`](crate::Device::Auto) chose that device, in words.
    pub device_reason: Option<String>,
    /// How its weights are held.
    pub precision: Precision,
    /// The most tokens in a prompt and its completion.
    pub context_length: usize,
    /// The number of logits. Token ids are below it.
    pub vocab_size: usize,
}

/// Submits jobs to an [`Engine`](crate::Engine) from any thread.
#[derive(Clone)]
pub struct Handle {
    pub(crate) info: Arc<Info>,
    pub(crate) counters: SharedCounters,
    /// Why the GPU was lost, if it was.
    pub(crate) loss: Arc<OnceLock<String>>,
    pub(crate) jobs: UnboundedSender<Sequence>,
}

impl Handle {
    /// Describes the model.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// What the engine has asked of the GPU so far.
    pub fn gpu_counters(&self) -> GpuCounters {
        *self.counters.lock()
    }

    /// Checks that the engine can still run jobs. It does not wait for the engine.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the engine or its thread is gone, and [`Error::Device`] if the GPU has
    /// been lost. Both are final, and a lost GPU can be opened again only by a new process.
    pub fn health(&self) -> Result<(), Error> {
        match self.loss.get() {
            Some(cause) => Err(Error::device(cause)),
            None if self.jobs.is_closed() => Err(Error::Stopped),
            None => Ok(()),
        }
    }

    /// Queues a job; the queue has no limit of its own. Jobs start in the order of their arrival,
    /// except that one that the cache has room for can overtake one that it has not.
    ///
    /// # Errors
    ///
    /// [`Error::ContextLength`], [`Error::InvalidJob`] or an error of [`health`](Self::health).
    pub fn submit(&self, mut job: Job) -> Result<Generation, Error> {
        self.health()?;
        self.check(&job)?;
        let prompt_tokens = job.prompt.len();
        job.max_tokens = job.max_tokens.min(self.info.context_length - prompt_tokens);

        let (sender, updates) = mpsc::unbounded();
        let sequence = Sequence::new(job, sender);
        let usage = sequence.usage;
        self.jobs
            .unbounded_send(sequence)
            .map_err(|_| Error::Stopped)?;
        Ok(Generation {
            updates,
            usage,
            logprobs: None,
            ended: false,
        })
    }

    fn check(&self, job: &Job) -> Result<(), Error> {
        let Info {
            context_length,
            vocab_size,
            ..
        } = *self.info;
        let prompt_tokens = job.prompt.len();
        if prompt_tokens >= context_length {
            return Err(Error::ContextLength {
                prompt_tokens,
                context_length,
            });
        }
        if prompt_tokens == 0 {
            return Err(Error::InvalidJob("the prompt is empty".into()));
        }
        if job.max_tokens == 0 {
            return Err(Error::InvalidJob("max_tokens must be at least 1".into()));
        }
        if let Some(token) = job
            .prompt
            .iter()
            .find(|&&token| token as usize >= vocab_size)
        {
            return Err(Error::InvalidJob(format!(
                "the prompt holds token {token}, but the model has only {vocab_size} tokens"
            )));
        }
        for (&token, bias) in &job.logit_bias {
            if token as usize >= vocab_size {
                return Err(Error::InvalidJob(format!(
                    "logit_bias names token {token}, but the model has only {vocab_size} tokens"
                )));
            }
            if !(-100.0..=100.0).contains(bias) {
                return Err(Error::InvalidJob(
                    "logit_bias must be between -100 and 100".into(),
                ));
            }
        }
        job.sampling.check()
    }
}

/// An event on its way to a [`Generation`].
pub(crate) struct Update {
    pub event: Result<Event, Error>,
    pub usage: Usage,
    pub logprobs: Option<Logprobs>,
}

/// A job's tokens, ending with [`Event::Finished`] or an error. Dropping it cancels the job.
#[must_use = "dropping a generation cancels it"]
pub struct Generation {
    updates: UnboundedReceiver<Update>,
    usage: Usage,
    logprobs: Option<Logprobs>,
    ended: bool,
}

impl Generation {
    /// What the job had cost when the last event that was read was made.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Those of the [`Event::Token`] that was read last, if [`Job::logprobs`] asked for them.
    pub fn logprobs(&self) -> Option<&Logprobs> {
        self.logprobs.as_ref()
    }
}

impl Stream for Generation {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let update = ready!(self.updates.poll_next_unpin(context));
        let update = update.unwrap_or(Update {
            event: Err(Error::Stopped),
            usage: self.usage,
            logprobs: None,
        });
        self.usage = update.usage;
        self.logprobs = update.logprobs;
        self.ended = !matches!(update.event, Ok(Event::Token(_)));
        Poll::Ready(Some(update.event))
    }
}
