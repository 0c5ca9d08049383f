//! The local engine as a generator.

use std::sync::OnceLock;

use futures::{StreamExt, stream};
use toolsift_api::{Error, Sampling, Usage};
use toolsift_chat::{
    BoxFuture, Capabilities, Generation, Generator, GpuUsage, Job, Output, Prompt,
};
use toolsift_engine as engine;
use toolsift_schema::{MaskCompiler, Masks};
use toolsift_template::Model;

use crate::draft::Drafter;

/// Generates with toolsift's own engine, constraining and drafting as it goes.
pub struct LocalGenerator {
    engine: engine::Handle,
    model: Model,
    seed: fn() -> u64,
    drafting: bool,
    /// Built for the first request that needs it.
    compiler: OnceLock<Result<MaskCompiler, Error>>,
}

impl LocalGenerator {
    /// `seed` supplies randomness for requests that bring no seed. Drafting is on.
    pub fn new(engine: engine::Handle, model: &Model, seed: fn() -> u64) -> Self {
        Self {
            engine,
            model: model.clone(),
            seed,
            drafting: true,
            compiler: OnceLock::new(),
        }
    }

    /// Turns drafting on or off. That changes the speed, and never the output.
    pub fn with_drafting(self, drafting: bool) -> Self {
        Self { drafting, ..self }
    }

    fn submit(&self, job: Job) -> Result<engine::Generation, Error> {
        let Prompt::Ids(prompt) = job.prompt else {
            return Err(Error::Model("the engine takes only token ids".into()));
        };
        let masks = job.constraint.map(|constraint| {
            let compiler = self.compiler.get_or_init(|| MaskCompiler::new(&self.model));
            compiler
                .as_ref()
                .map_err(Error::clone)?
                .compile(&constraint)
        });
        let context = job.draft_context.filter(|_| self.drafting);
        let drafter = context.and_then(|context| Drafter::new(&self.model, context, &prompt));
        let job = engine::Job {
            sampling: self.sampling(&job.sampling)?,
            max_tokens: job.max_tokens.map_or(usize::MAX, |most| most as usize),
            end_tokens: [
                self.model.control_tokens().end_ids(),
                &job.sampling.stop_token_ids,
            ]
            .concat(),
            guide: Some(Box::new(Guide {
                masks: masks.transpose()?,
                drafter,
            })),
            ..engine::Job::new(prompt)
        };
        self.engine.submit(job).map_err(turn_error)
    }

    fn sampling(&self, asked: &Sampling) -> Result<engine::Sampling, Error> {
        if asked.logprobs.is_some() {
            return Err(Error::unsupported("logprobs"));
        }
        let recommended = self.model.recommended_sampling();
        // `top_p` or `top_k` turns sampling on, also for a model that is greedy by default.
        let narrows = asked.top_p.is_some_and(|p| p < 1.0) || asked.top_k.is_some_and(|k| k > 0);
        let mut sampling = engine::Sampling {
            temperature: asked
                .temperature
                .or(recommended.temperature)
                .unwrap_or(if narrows { 1.0 } else { 0.0 }),
            top_p: asked.top_p.or(recommended.top_p).unwrap_or(1.0),
            top_k: asked.top_k.or(recommended.top_k).unwrap_or_default() as usize,
            seed: asked.seed.unwrap_or_else(self.seed),
            ..Default::default()
        };
        if sampling.top_p == 0.0 {
            (sampling.top_p, sampling.top_k) = (1.0, 1);
        }
        for (name, value) in &asked.extra {
            let penalty = match name.as_str() {
                "presence_penalty" => &mut sampling.presence_penalty,
                "frequency_penalty" => &mut sampling.frequency_penalty,
                _ => {
                    return Err(Error::invalid(
                        name,
                        format!("`{name}` is not supported by the local engine"),
                    ));
                }
            };
            let number = value.as_f64().filter(|number| number.abs() <= 2.0);
            *penalty = number
                .ok_or_else(|| Error::invalid(name, format!("`{name}` must be from -2 to 2")))?
                as f32;
        }
        Ok(sampling)
    }
}

impl Generator for LocalGenerator {
    fn capabilities(&self) -> Capabilities {
        let context_length = Some(self.engine.info().context_length);
        Capabilities {
            context_length,
            takes_ids: true,
            gives_ids: true,
            constrains: true,
        }
    }

    fn constrains_by_id(&self) -> bool {
        true
    }

    fn health(&self) -> Result<(), Error> {
        self.engine.health().map_err(turn_error)
    }

    fn gpu_usage(&self) -> GpuUsage {
        let counters = self.engine.gpu_counters();
        GpuUsage {
            dispatches: counters.dispatches,
            read_bytes: counters.read_bytes,
        }
    }

    fn generate(&self, job: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        Box::pin(async move {
            let mut generation = self.submit(job)?;
            let outputs = stream::poll_fn(move |context| {
                generation
                    .poll_next_unpin(context)
                    .map(|event| Some(output(event?, &generation)))
            });
            Ok(outputs.boxed())
        })
    }
}

fn output(
    event: Result<engine::Event, engine::Error>,
    generation: &engine::Generation,
) -> Result<Output, Error> {
    Ok(match event.map_err(turn_error)? {
        engine::Event::Token(id) => Output::Id(id),
        engine::Event::Finished(finish) => {
            let engine::Usage {
                prompt_tokens,
                cached_tokens,
                completion_tokens,
                ..
            } = generation.usage();
            let usage = Usage {
                prompt_tokens,
                cached_tokens,
                completion_tokens,
            };
            Output::End {
                stopped: finish != engine::Finish::Length,
                usage,
            }
        }
    })
}

fn turn_error(error: engine::Error) -> Error {
    let message = error.to_string();
    match error {
        engine::Error::ContextLength {
            prompt_tokens,
            context_length,
        } => Error::ContextLengthExceeded {
            prompt_tokens,
            context_length,
        },
        engine::Error::InvalidJob(_) => Error::InvalidRequest {
            message,
            param: None,
        },
        _ => Error::Model(message),
    }
}

struct Guide {
    masks: Option<Masks>,
    drafter: Option<Drafter>,
}

impl engine::Guide for Guide {
    fn needs_logits(&self) -> bool {
        false
    }

    fn allowed(&mut self) -> Result<Option<&[u32]>, String> {
        self.masks.as_mut().map(Masks::allowed).transpose()
    }

    fn accept(&mut self, token: u32) -> Result<(), String> {
        self.drafter
            .iter_mut()
            .for_each(|drafter| drafter.accept(token));
        self.masks
            .as_mut()
            .map_or(Ok(()), |masks| masks.accept(token))
    }

    fn draft(&mut self, limit: usize) -> Vec<u32> {
        self.drafter
            .as_ref()
            .map(|drafter| drafter.draft(limit))
            .unwrap_or_default()
    }
}
