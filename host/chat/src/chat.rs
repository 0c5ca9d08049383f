//! A model, a generator and the parsers, put together.

use std::sync::Arc;

use toolsift_api::{Error, Request};
use toolsift_schema::{Requirements, Schemas, answer_instructions};
use toolsift_stream::Catalog;
use toolsift_template::{Detection, Format, Model, Prompter};

use crate::Trace;
use crate::generator::{Generator, GpuUsage};
use crate::plan::{Backend, JobSettings, Plan};
use crate::prompt::{Rendered, open_block};
use crate::turn::{Turn, TurnOptions, TurnSetup};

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
    prompter: Prompter,
    options: Options,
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
        let chat = Self {
            prompter: Prompter::new(model.clone(), catalog)?,
            backend: Arc::new(Backend {
                capabilities: generator.capabilities(),
                dialect_options: model.template().dialect_options(),
                model,
                generator,
            }),
            options,
        };
        chat.format(None)?;
        Ok(chat)
    }

    /// What the generator has asked of a GPU of this machine so far.
    pub fn gpu_usage(&self) -> GpuUsage {
        self.backend.generator.gpu_usage()
    }

    /// The most tokens of prompt and output together, if the generator knows.
    pub fn context_length(&self) -> Option<usize> {
        self.backend.capabilities.context_length
    }

    /// What the model's template says of its parser, whether or not the options overrule that.
    pub fn detection(&self) -> Result<Arc<Detection>, Error> {
        self.prompter.detection()
    }

    /// What generates for it.
    pub fn generator(&self) -> &dyn Generator {
        &*self.backend.generator
    }

    /// The length of the prompt that `request` makes. Images are not counted.
    pub async fn count_tokens(&self, request: &Request) -> Result<usize, Error> {
        let count = self
            .prepare(request.clone(), &TurnOptions::default())
            .await?
            .prompt
            .tokens;
        count.ok_or_else(|| {
            Error::invalid(
                "model",
                "tokens cannot be counted without the model's tokenizer",
            )
        })
    }

    /// An error if the generator has stopped for good.
    pub fn health(&self) -> Result<(), Error> {
        self.backend.generator.health()
    }

    /// The prompt that `request` makes, as text.
    pub async fn render_prompt(&self, request: Request) -> Result<String, Error> {
        let trace = Trace::default();
        let options = TurnOptions {
            trace: Some(trace.clone()),
            ..TurnOptions::default()
        };
        self.prepare(request, &options).await?;
        Ok(trace.take().expect("preparing starts the trace").prompt)
    }

    /// Starts the assistant's next turn.
    pub async fn turn(&self, request: Request) -> Result<Turn, Error> {
        self.turn_with(request, &TurnOptions::default()).await
    }

    /// The same, run as `options` say.
    pub async fn turn_with(&self, request: Request, options: &TurnOptions) -> Result<Turn, Error> {
        let setup = self.prepare(request, options).await?;
        let request = setup.plan.request.clone();
        match Turn::start(setup).await {
            // An image that the generator cannot take would be in every later request too.
            Err(error)
                if may_be_about_images(&error)
                    && request.images.iter().any(|image| image.is_from_tool) =>
            {
                let mut request = Request::clone(&request);
                request.leave_out_tool_images();
                Turn::start(self.prepare(request, options).await?).await
            }
            started => started,
        }
    }

    async fn prepare(
        &self,
        mut request: Request,
        options: &TurnOptions,
    ) -> Result<TurnSetup, Error> {
        request.validate()?;
        let backend = &self.backend;
        if !request.images.is_empty() && !backend.generator.sees_images() {
            request.leave_out_tool_images();
            if let Some(image) = request.images.iter().next() {
                let message = format!(
                    "content of type `{}` is not supported: this model is given text only",
                    image.part_type
                );
                return Err(Error::invalid("messages", message));
            }
        }
        let model = match &request.model {
            Some(name) => backend.generator.choose_model(name).await?,
            None => None,
        };
        let schemas = Arc::new(Schemas::new(&request)?);
        let format = self.format(request.parser.as_deref())?;
        let note = answer_instructions(&request, backend.capabilities.constrains);
        let Rendered { mut text, media } =
            backend.render(&request, &format, note.as_deref(), (self.options.clock)())?;
        let open_reasoning = open_block(&request, &text, &format);
        let requirements = Requirements {
            request: &request,
            schemas: &schemas,
            format: &format,
            tokens: backend.model.control_tokens(),
            open_reasoning,
            prompt: &text,
        };
        let constraint = backend
            .capabilities
            .constrains
            .then(|| requirements.constraint())
            .flatten();
        let client_grammar = request.sampling.client_grammar();
        if let (Some(name), Some(_)) = (client_grammar, &constraint) {
            let message = format!(
                "`{name}` cannot be combined with `strict`, `response_format` or a required call"
            );
            return Err(Error::invalid(name, message));
        }
        let settings = JobSettings {
            sampling: request.sampling.clone(),
            max_tokens: request.max_tokens,
            prefill: match constraint {
                Some(_) => String::new(),
                None => requirements.forced_opening(),
            },
            constraint,
            open_reasoning: open_reasoning.cloned(),
        };
        let conversation_bytes = text.len();
        text.push_str(&settings.prefill);
        let prompt = backend.encode(&text, media.as_ref()).await?;
        let traced =
            (options.trace.as_ref()).map(|trace| (trace, backend.model.guard().cut(&text)));
        text.truncate(conversation_bytes);
        // A client's grammar would start again at each repair.
        let repairs =
            self.options.repair && !request.offered_tools().is_empty() && client_grammar.is_none();
        let setup = TurnSetup {
            trace: options.trace.clone(),
            prompt,
            settings,
            repair_prompt: repairs.then_some(text),
            plan: Arc::new(Plan {
                backend: backend.clone(),
                request: Arc::new(request),
                schemas,
                format,
                model,
                media,
                blocking: options.blocking,
            }),
        };
        if let Some((trace, prompt)) = traced {
            trace.start(&setup, prompt.pieces.concat());
        }
        Ok(setup)
    }

    fn format(&self, requested: Option<&str>) -> Result<Format, Error> {
        let parser = requested.or(self.options.parser.as_deref());
        let style = self.options.reasoning_parser.as_deref();
        self.prompter.format(parser, style)
    }
}

fn may_be_about_images(error: &Error) -> bool {
    match error {
        Error::Upstream { code, .. } => matches!(
            code.as_deref(),
            Some("upstream_refused" | "upstream_error" | "request_too_large")
        ),
        _ => matches!(error, Error::InvalidRequest { .. }),
    }
}
