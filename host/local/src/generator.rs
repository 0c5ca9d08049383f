//! The local engine as a generator.

use std::sync::OnceLock;

use futures::{StreamExt, stream};
use toolsift_api::{Error, Logprob, TokenLogprobs, Usage};
use toolsift_chat::{
    BoxFuture, Capabilities, Generation, Generator, GpuUsage, Job, Output, Prompt,
};
use toolsift_engine as engine;
use toolsift_schema::{MaskCompiler, Masks};
use toolsift_stream::Vocabulary;
use toolsift_template::Model;

use crate::draft::Drafter;
use crate::sampling;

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
            ..sampling::job(
                prompt,
                &job.sampling,
                &self.model.recommended_sampling(),
                self.seed,
            )?
        };
        self.engine.submit(job).map_err(turn_error)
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
            let vocabulary = self.model.vocabulary().clone();
            let outputs = stream::poll_fn(move |context| {
                generation.poll_next_unpin(context).map(|event| {
                    let logprobs = token_logprobs(event.as_ref()?, &generation, &vocabulary);
                    Some(
                        logprobs
                            .map(Ok)
                            .into_iter()
                            .chain([output(event?, &generation)]),
                    )
                })
            });
            let outputs = outputs.flat_map(stream::iter);
            Ok(outputs.boxed())
        })
    }
}

fn token_logprobs(
    event: &Result<engine::Event, engine::Error>,
    generation: &engine::Generation,
    vocabulary: &Vocabulary,
) -> Option<Output> {
    let (Ok(engine::Event::Token(id)), Some(logprobs)) = (event, generation.logprobs()) else {
        return None;
    };
    let spell = |(id, logprob)| Logprob {
        bytes: vocabulary.bytes(id).unwrap_or_default().into(),
        logprob,
    };
    Some(Output::Logprobs(vec![TokenLogprobs {
        chosen: spell((*id, logprobs.chosen)),
        top_logprobs: logprobs.top.iter().copied().map(spell).collect(),
    }]))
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
