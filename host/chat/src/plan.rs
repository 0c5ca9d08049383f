//! What stays the same for all the generations of one turn.

use std::sync::Arc;

use toolsift_api::{Error, Request, Sampling};
use toolsift_schema::{Constraint, Schemas};
use toolsift_stream::Stream;
use toolsift_template::{Format, Model};

use crate::generator::{Capabilities, DraftContext, Generator, Job, Prompt};

/// A model, and what generates for it.
pub(crate) struct Backend {
    pub model: Model,
    pub generator: Arc<dyn Generator>,
    pub capabilities: Capabilities,
    /// What parsers are told of the checkpoint.
    pub dialect_options: Option<String>,
}

/// A prompt in the form that the generator takes.
pub(crate) struct EncodedPrompt {
    pub prompt: Prompt,
    /// Its length, unless only the generator can tell.
    pub tokens: Option<usize>,
}

impl Backend {
    pub async fn encode(&self, text: &str) -> Result<EncodedPrompt, Error> {
        let (model, takes_ids) = (&self.model, self.capabilities.takes_ids);
        let ids = match model.encoder() {
            Some(encoder) => Some(encoder.encode(text)?),
            None if takes_ids => Some(self.generator.tokenize(model.guard().cut(text)).await?),
            None => None,
        };
        let tokens = ids.as_ref().map(Vec::len);
        let prompt = match ids.filter(|_| takes_ids) {
            Some(ids) => Prompt::Ids(ids),
            None => Prompt::Text(model.guard().cut(model.without_start_token(text)).joined()),
        };
        Ok(EncodedPrompt { prompt, tokens })
    }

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
}

/// What differs between a turn's first generation and its repairs.
pub(crate) struct JobSettings {
    pub sampling: Sampling,
    pub max_tokens: Option<u32>,
    pub constraint: Option<Constraint>,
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
            constraint: settings.constraint,
            draft_context: Some(DraftContext {
                request: self.request.clone(),
                schemas: self.schemas.clone(),
                framing: self.format.framing.clone(),
                written: settings.prefill,
            }),
        })
    }
}
