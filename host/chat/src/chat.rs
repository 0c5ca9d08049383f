//! A model, a generator and the parsers, put together.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Map, Value};
use toolsift_api::{Error, Request};
use toolsift_schema::{Constraint, Requirements, Schemas, answer_instructions};
use toolsift_stream::Catalog;
use toolsift_template::{
    Conversation, Detection, Format, Model, Samples, detect_with, open_reasoning,
};

use crate::generator::Generator;
use crate::plan::{Backend, EncodedPrompt, JobSettings, Plan};
use crate::turn::{Turn, TurnSetup};

/// How a [`Chat`] reads its model's output.
#[derive(Clone, Debug)]
pub struct Options {
    /// A parser to use in place of the detected one.
    pub parser: Option<String>,
    /// A reasoning style to use in place of the parser's own.
    pub reasoning_parser: Option<String>,
    /// For templates that write the date: the seconds since the local clock showed the start of
    /// 1970. The default stands still at that moment.
    pub clock: fn() -> i64,
    /// Whether the model goes on from the fault in a broken call. It does by default.
    pub repair: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            parser: None,
            reasoning_parser: None,
            clock: || 0,
            repair: true,
        }
    }
}

/// Answers requests with one model. It keeps nothing of a conversation between turns.
pub struct Chat {
    backend: Arc<Backend>,
    catalog: Box<dyn Fn() -> Arc<Catalog> + Send + Sync>,
    options: Options,
    samples: Samples,
    /// What was detected among the parsers of the latest catalog.
    detected: Mutex<(Weak<Catalog>, Arc<Detection>)>,
}

/// A request, made ready for the generator.
struct Prepared {
    schemas: Arc<Schemas>,
    format: Format,
    /// The rendered conversation, which the forced opening follows in the prompt.
    conversation: String,
    prompt: EncodedPrompt,
    reasoning_open: bool,
    constraint: Option<Constraint>,
    forced_opening: String,
}

impl Chat {
    /// `catalog` gives the parsers that are loaded at the moment. Whenever it gives another set,
    /// detection runs again. An unknown name in `options` is an error.
    pub fn new(
        model: Model,
        generator: Arc<dyn Generator>,
        catalog: impl Fn() -> Arc<Catalog> + Send + Sync + 'static,
        options: Options,
    ) -> Result<Self, Error> {
        let (samples, parsers) = (Samples::new(model.template()), catalog());
        let detection = detect_with(model.template(), &samples, &parsers)?;
        let chat = Self {
            backend: Arc::new(Backend {
                capabilities: generator.capabilities(),
                dialect_options: model.template().dialect_options(),
                model,
                generator,
            }),
            detected: Mutex::new((Arc::downgrade(&parsers), Arc::new(detection))),
            catalog: Box::new(catalog),
            options,
            samples,
        };
        chat.format(None)?;
        Ok(chat)
    }

    /// The most tokens of prompt and output together, if the generator knows.
    pub fn context_length(&self) -> Option<usize> {
        self.backend.capabilities.context_length
    }

    /// What the model's template says of its parser, whether or not the options overrule that.
    pub fn detection(&self) -> Result<Arc<Detection>, Error> {
        self.detect(&(self.catalog)())
    }

    /// The length of the prompt that `request` makes.
    pub async fn count_tokens(&self, request: &Request) -> Result<usize, Error> {
        let count = self.prepare(request).await?.prompt.tokens;
        count.ok_or_else(|| {
            Error::invalid(
                "model",
                "tokens cannot be counted without the model's tokenizer",
            )
        })
    }

    /// Starts the assistant's next turn.
    pub async fn turn(&self, request: Request) -> Result<Turn, Error> {
        let prepared = self.prepare(&request).await?;
        let repairs = self.options.repair && !request.offered_tools().is_empty();
        let setup = TurnSetup {
            prompt: prepared.prompt,
            settings: JobSettings {
                sampling: request.sampling.clone(),
                max_tokens: request.max_tokens,
                constraint: prepared.constraint,
                prefill: prepared.forced_opening,
            },
            reasoning_open: prepared.reasoning_open,
            repair_prompt: repairs.then_some(prepared.conversation),
            plan: Plan {
                backend: self.backend.clone(),
                request: Arc::new(request),
                schemas: prepared.schemas,
                format: prepared.format,
            },
        };
        Turn::start(setup).await
    }

    async fn prepare(&self, request: &Request) -> Result<Prepared, Error> {
        request.validate()?;
        let schemas = Arc::new(Schemas::new(request)?);
        let format = self.format(request.parser.as_deref())?;
        let mut text = self.render(request, &format)?;
        let open_reasoning = open_reasoning(&text, &format.reasoning);
        let requirements = Requirements {
            request,
            schemas: &schemas,
            format: &format,
            tokens: self.backend.model.control_tokens(),
            open_reasoning,
            prompt: &text,
        };
        let constraint = self
            .backend
            .capabilities
            .constrains
            .then(|| requirements.constraint())
            .flatten();
        let forced_opening = if constraint.is_none() {
            requirements.forced_opening()
        } else {
            String::new()
        };
        let reasoning_open = open_reasoning.is_some();
        let conversation_bytes = text.len();
        text.push_str(&forced_opening);
        let prompt = self.backend.encode(&text).await?;
        text.truncate(conversation_bytes);
        Ok(Prepared {
            schemas,
            format,
            conversation: text,
            prompt,
            reasoning_open,
            constraint,
            forced_opening,
        })
    }

    fn render(&self, request: &Request, format: &Format) -> Result<String, Error> {
        let note = answer_instructions(request, self.backend.capabilities.constrains);
        let markers = format
            .reasoning
            .iter()
            .flat_map(|pair| [pair.open.trim(), pair.close.trim()]);
        self.backend.model.template().render(Conversation {
            messages: &request.messages,
            tools: request.offered_tools(),
            note: note.as_deref(),
            variables: Some(&template_variables(request)),
            finished: false,
            guard: Some(self.backend.model.guard()),
            reasoning_markers: &markers
                .filter(|marker| !marker.is_empty())
                .collect::<Vec<_>>(),
            id_pattern: format.id_pattern(),
            framing: format.framing.as_deref(),
            local_seconds: (self.options.clock)(),
        })
    }

    fn format(&self, requested: Option<&str>) -> Result<Format, Error> {
        let catalog = (self.catalog)();
        let detection = self.detect(&catalog)?;
        let detected = catalog.find(&detection.parser)?;
        let parser = match requested.or(self.options.parser.as_deref()) {
            Some(name) => catalog.find(name)?,
            None => detected.clone(),
        };
        let detected_style = detection
            .reasoning_parser
            .as_deref()
            .filter(|style| parser.reasoning_style(style).is_ok());
        let style = self.options.reasoning_parser.as_deref().or(detected_style);
        Format::new(&self.backend.model, &self.samples, parser, style, &detected)
    }

    fn detect(&self, catalog: &Arc<Catalog>) -> Result<Arc<Detection>, Error> {
        let lock = || self.detected.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let (seen, detection) = &mut *lock();
            let last_seen = std::mem::replace(seen, Arc::downgrade(catalog));
            if last_seen.as_ptr() == Arc::as_ptr(catalog) && catalog.find(&detection.parser).is_ok()
            {
                return Ok(detection.clone());
            }
        }
        // Plugins run here, so other requests go on with the last result rather than wait.
        let detection = Arc::new(detect_with(
            self.backend.model.template(),
            &self.samples,
            catalog,
        )?);
        let (seen, latest) = &mut *lock();
        if seen.as_ptr() == Arc::as_ptr(catalog) {
            latest.clone_from(&detection);
        }
        Ok(detection)
    }
}

/// Templates ask for reasoning under three names, and the request's own variables come first.
fn template_variables(request: &Request) -> Map<String, Value> {
    let mut variables = request.template_kwargs.clone();
    if let Some(effort) = &request.reasoning_effort {
        variables
            .entry("reasoning_effort")
            .or_insert(effort.as_str().into());
        for switch in ["enable_thinking", "thinking"] {
            variables.entry(switch).or_insert((effort != "none").into());
        }
    }
    variables
}
