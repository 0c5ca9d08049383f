//! The caller's side of the engine: submitting jobs and reading their tokens.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::{
    Stream, StreamExt,
    channel::mpsc::{self, UnboundedReceiver, UnboundedSender},
};

use crate::{Error, Event, Job, Precision, Usage, scheduler::Sequence};

/// Facts about a loaded model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The `model_type` of its `config.json`.
    pub architecture: String,
    /// Where it runs, in words: `CPU (AVX2, 8 threads)` or `GPU (the adapter's name)`.
    pub device: String,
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
    pub(crate) jobs: UnboundedSender<Sequence>,
}

impl Handle {
    /// Describes the model.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Queues a job. Jobs start in the order of their arrival; the queue has no limit of its own.
    ///
    /// # Errors
    ///
    /// [`Error::ContextLength`], [`Error::InvalidJob`] or [`Error::Stopped`].
    pub fn submit(&self, mut job: Job) -> Result<Generation, Error> {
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
        job.sampling.check()
    }
}

/// An event on its way to a [`Generation`], with the usage up to it.
pub(crate) type Update = (Result<Event, Error>, Usage);

/// A job's tokens, ending with [`Event::Finished`] or an error. Dropping it cancels the job.
#[must_use = "dropping a generation cancels it"]
pub struct Generation {
    updates: UnboundedReceiver<Update>,
    usage: Usage,
    ended: bool,
}

impl Generation {
    /// What the job had cost when the last event that was read was made.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

impl Stream for Generation {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let update = ready!(self.updates.poll_next_unpin(context));
        let (event, usage) = update.unwrap_or((Err(Error::Stopped), self.usage));
        self.usage = usage;
        self.ended = !matches!(event, Ok(Event::Token(_)));
        Poll::Ready(Some(event))
    }
}
