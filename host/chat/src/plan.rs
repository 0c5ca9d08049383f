//! What stays the same for all the generations of one turn.

use std::sync::Arc;

use toolsift_api::{Error, Request, Sampling};
use toolsift_schema::{Constraint, Schemas};
use toolsift_stream::{ReasoningMarkers, Stream};
use toolsift_template::{Format, Model};

use crate::generator::{Capabilities, DraftContext, Generator, Job};
use crate::prompt::{EncodedPrompt, Media};
use crate::turn::Blocking;

/// A model, and what generates for it.
pub(crate) struct Backend {
    pub model: Model,
    pub generator: Arc<dyn Generator>,
    pub capabilities: Capabilities,
    /// What parsers are told of the checkpoint.
    pub dialect_options: Option<String>,
}

impl Backend {
    /// Whether markers can be told from text by their ids.
    pub fn reads_ids(&self, is_constrained: bool) -> bool {
        self.capabilities.gives_ids && (!is_constrained || self.generator.constrains_by_id())
    }

    /// How many tokens fit after the prompt, if that is known.
    fn room_after(&self, prompt_tokens: Option<usize>) -> Result<Option<u32>, Error> {
        match prompt_tokens.zip(self.capabilities.context_length) {
            Some((prompt_tokens, context_length)) if prompt_tokens >= context_length => {
                Err(Error::ContextLengthExceeded {
                    prompt_tokens,
                    context_length,
                })
            }
            Some((used, length)) => Ok(u32::try_from(length - used).ok()),
            None => Ok(None),
        }
    }
}

/// A request, with what has been worked out to answer it.
pub(crate) struct Plan {
    pub backend: Arc<Backend>,
    pub request: Arc<Request>,
    pub schemas: Arc<Schemas>,
    pub format: Format,
    /// The generator's name for the model, unless that is its usual one.
    pub model: Option<String>,
    /// Absent if the conversation has no images.
    pub media: Option<Media>,
    pub blocking: Blocking,
}

/// What differs between a turn's first generation and its repairs.
#[derive(Clone)]
pub(crate) struct JobSettings {
    pub sampling: Sampling,
    pub max_tokens: Option<u32>,
    pub constraint: Option<Constraint>,
    /// The reasoning block that the prompt ends in.
    pub open_reasoning: Option<ReasoningMarkers>,
    /// The output that the prompt ends with.
    pub prefill: String,
}

impl Plan {
    /// Opens a parser stream for output that follows `calls` calls of this turn.
    pub fn open_parser(
        &self,
        reasoning_open: bool,
        reads_ids: bool,
        calls: usize,
    ) -> Result<Stream, Error> {
        Ok(self.format.parser.open(&toolsift_stream::Options {
            tools: Some(self.request.offered_tools().into()),
            reasoning_open,
            reasoning_style: self.format.reasoning_style.clone(),
            dialect_options: self.backend.dialect_options.clone(),
            vocabulary: reads_ids.then(|| self.backend.model.vocabulary().clone()),
            earlier_calls: self.request.earlier_calls() + calls,
            ..Default::default()
        })?)
    }

    /// The job that completes `prompt`, within the room that the context has left.
    pub fn job(&self, prompt: EncodedPrompt, settings: JobSettings) -> Result<Job, Error> {
        let room = self.backend.room_after(prompt.tokens)?;
        Ok(Job {
            prompt: prompt.prompt,
            sampling: settings.sampling,
            max_tokens: settings.max_tokens.into_iter().chain(room).min(),
            model: self.model.clone(),
            needs_special_tokens: settings.constraint.is_some()
                && self.format.has_special_markers(&self.backend.model),
            constraint: settings.constraint,
            open_reasoning: settings.open_reasoning,
            draft_context: Some(DraftContext {
                request: self.request.clone(),
                schemas: self.schemas.clone(),
                framing: self.format.framing.clone(),
                written: settings.prefill,
            }),
        })
    }
}
