//! One turn in progress: its generations, and the events that they give.

mod attempt;
mod choices;
mod options;
mod stop;
mod validator;

use std::iter;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::{FutureExt, Stream, StreamExt};
use toolsift_api::{Error, Event, Tokens, Usage};
use toolsift_stream::{Delta, FinishReason, Parser};

use self::attempt::Attempt;
use self::choices::OtherChoices;
pub use self::options::{Blocking, TurnOptions};
use self::validator::Validator;
use crate::Trace;
use crate::generator::{BoxFuture, Generation, Output, Prompt};
use crate::plan::{JobSettings, Plan};
use crate::prompt::EncodedPrompt;
use crate::repair::{Gate, Repairer};
use crate::unit::Unit;

/// The events of one turn, up to [`Event::Finish`] or an error. A call that is open at either is
/// ended as incomplete first. Dropping a turn cancels it.
pub struct Turn {
    plan: Arc<Plan>,
    phase: Phase,
    attempt: Attempt,
    /// Absent if broken calls are not to be repaired.
    repairer: Option<Repairer>,
    validator: Validator,
    usage: Usage,
    /// The tokens of the generations before this one. Absent during the first.
    earlier_tokens: Option<usize>,
    failure: Option<Error>,
    /// Absent unless the request asks for several.
    others: Option<Box<OtherChoices>>,
}

enum Phase {
    Generating(Generation),
    /// A repair's generation is being started. The attempt that it replaces is kept until it has.
    Repairing {
        generation: BoxFuture<'static, Result<Generation, Error>>,
        attempt: Box<Attempt>,
        /// What the repair's prefill adds to the message.
        deltas: Vec<Delta>,
    },
    /// Entered as soon as the turn's end is known, which frees the generator.
    Over,
}

/// What a turn starts from.
#[derive(Clone)]
pub(crate) struct TurnSetup {
    pub plan: Arc<Plan>,
    pub prompt: EncodedPrompt,
    pub settings: JobSettings,
    /// The rendered conversation, if broken calls are to be repaired.
    pub repair_prompt: Option<String>,
    pub trace: Option<Trace>,
}

impl Turn {
    pub(crate) async fn start(setup: TurnSetup) -> Result<Self, Error> {
        match setup.plan.request.choices {
            1 => Self::start_one(setup).await,
            _ => OtherChoices::start_all(setup).await,
        }
    }

    async fn start_one(setup: TurnSetup) -> Result<Self, Error> {
        let plan = setup.plan;
        let prefill = setup.settings.prefill.clone();
        let prompt_tokens = setup.prompt.tokens.unwrap_or_default();
        let job = plan.job(setup.prompt, setup.settings)?;

        let is_constrained = job.constraint.is_some() || job.sampling.client_grammar().is_some();
        let reads_ids = plan.backend.reads_ids(is_constrained);
        let parser = plan.open_parser(job.open_reasoning.is_some(), reads_ids, 0)?;
        let repairer = setup
            .repair_prompt
            .map(|prompt| Repairer::new(plan.clone(), prompt, job.sampling.clone()));
        let gate = repairer
            .is_some()
            .then(|| Gate::new(plan.clone(), is_constrained));
        let mut attempt = Attempt::new(&plan, parser, reads_ids, gate);
        attempt.set_trace(setup.trace);
        let mut validator = Validator::new(&plan);
        if let (true, Prompt::Ids(ids)) = (job.sampling.return_token_ids, &job.prompt) {
            validator.add_tokens(Tokens {
                prompt_ids: Some(ids.clone()),
                ids: Some(Vec::new()),
                logprobs: None,
            });
        }

        let generation = plan.backend.generator.generate(job).await?;
        attempt.read_prefill(&plan, &prefill, &mut sink(&mut validator))?;
        Ok(Self {
            plan,
            phase: Phase::Generating(generation),
            attempt,
            repairer,
            validator,
            usage: Usage {
                prompt_tokens,
                ..Usage::default()
            },
            earlier_tokens: None,
            failure: None,
            others: None,
        })
    }

    /// The name of the parser that reads this turn.
    pub fn parser(&self) -> &str {
        &self.parser_component().dialect().name
    }

    /// That parser itself.
    pub fn parser_component(&self) -> &Parser {
        &self.plan.format.parser
    }

    /// The name of the model that generates it, unless that is the generator's usual one.
    pub fn model(&self) -> Option<&str> {
        self.plan.model.as_deref()
    }

    /// The length of the prompt, or zero if only the generator can tell.
    pub fn prompt_tokens(&self) -> usize {
        self.usage.prompt_tokens
    }

    fn advance(&mut self, output: Output) -> Result<(), Error> {
        match output {
            Output::Id(id) => self.read_tokens(&[id]),
            Output::Ids(ids) => self.read_tokens(&ids),
            Output::Text { text, ids } => {
                self.usage.completion_tokens += ids.len().max(usize::from(!text.is_empty()));
                self.attempt
                    .read_text(&text, &ids, &mut sink(&mut self.validator))?;
                self.end_if_due()
            }
            Output::Logprobs(logprobs) => {
                self.validator.add_tokens(Tokens {
                    logprobs: Some(logprobs),
                    ..Tokens::default()
                });
                Ok(())
            }
            Output::End { stopped, usage } => {
                self.take_usage(usage);
                if !stopped {
                    return self.finish(FinishReason::Length);
                }
                self.attempt
                    .finish(FinishReason::Stop, &mut sink(&mut self.validator))?;
                self.repair_if_due(true)?;
                match self.phase {
                    Phase::Repairing { .. } => Ok(()),
                    _ => self.finish(FinishReason::Stop),
                }
            }
        }
    }

    /// Goes token by token, so that the result does not depend on which arrived together.
    fn read_tokens(&mut self, ids: &[u32]) -> Result<(), Error> {
        for &id in ids {
            if let Phase::Generating(_) = self.phase {
                self.usage.completion_tokens += 1;
                if self.plan.request.sampling.return_token_ids {
                    self.validator.add_tokens(Tokens {
                        ids: Some(vec![id]),
                        ..Tokens::default()
                    });
                }
                self.attempt
                    .read(Unit::Token(id), &mut sink(&mut self.validator))?;
                self.end_if_due()?;
            }
        }
        Ok(())
    }

    /// Prefers the generator's counts to our own. A repair's prompt is not the request's.
    fn take_usage(&mut self, usage: Usage) {
        if usage.completion_tokens > 0 {
            self.usage.completion_tokens =
                self.earlier_tokens.unwrap_or_default() + usage.completion_tokens;
        }
        if self.earlier_tokens.is_none() {
            self.usage.cached_tokens = usage.cached_tokens;
            if usage.prompt_tokens > 0 {
                self.usage.prompt_tokens = usage.prompt_tokens;
            }
        }
    }

    /// Ends this generation if the output so far calls for that.
    fn end_if_due(&mut self) -> Result<(), Error> {
        if self.attempt.matched_stop.is_some() {
            self.finish(FinishReason::StopString)
        } else if self.validator.has_its_only_call()
            || self.attempt.gate().is_some_and(Gate::has_diverged)
        {
            self.finish(FinishReason::Abort)
        } else {
            self.repair_if_due(false)
        }
    }

    /// Replaces the generation with a repair if there is a fault. If none can be made, the faulty
    /// output stands.
    fn repair_if_due(&mut self, is_over: bool) -> Result<(), Error> {
        let gate = self
            .attempt
            .gate()
            .filter(|gate| gate.wants_repair(is_over));
        let (Some(gate), Some(repairer)) = (gate, &mut self.repairer) else {
            return Ok(());
        };
        self.validator.unfit_call = gate.unfit_strict_call().or(self.validator.unfit_call);
        let (reads_ids, used) = (self.attempt.reads_ids(), self.usage.completion_tokens);
        let repair = match self.validator.has_its_only_call() {
            true => None,
            false => self
                .plan
                .blocking
                .run(|| repairer.prepare(gate, reads_ids, used))?,
        };
        if let Some(repair) = repair {
            let gate = Some(repair.gate);
            let mut attempt = Attempt::new(&self.plan, repair.parser, repair.reads_ids, gate);
            let mut deltas = Vec::new();
            attempt.read_prefill(&self.plan, &repair.prefill, &mut |delta| {
                deltas.push(delta.into_owned());
                Ok(())
            })?;
            if attempt.gate().is_some_and(Gate::can_go_on) {
                self.phase = Phase::Repairing {
                    generation: repair.generation,
                    attempt: Box::new(attempt),
                    deltas,
                };
                return Ok(());
            }
        }
        self.attempt.give_up_repair(&mut sink(&mut self.validator))
    }

    fn start_repair(&mut self, started: Result<Generation, Error>) -> Result<(), Error> {
        let generation = match started {
            Ok(generation) => generation,
            // The client's own request was served, so it gets what came of that and no refusal.
            Err(
                Error::InvalidRequest { .. }
                | Error::ContextLengthExceeded { .. }
                | Error::Upstream { status: 400, .. },
            ) => return self.finish(FinishReason::Abort),
            Err(error) => return self.abort(error),
        };
        let phase = std::mem::replace(&mut self.phase, Phase::Generating(generation));
        if let Phase::Repairing {
            attempt, deltas, ..
        } = phase
        {
            let trace = self.attempt.take_trace().inspect(Trace::start_retry);
            self.attempt = *attempt;
            self.attempt.set_trace(trace);
            self.earlier_tokens = Some(self.usage.completion_tokens);
            self.validator.events.push_back(Event::Repair);
            self.validator.read(deltas.iter().map(Delta::as_ref))?;
        }
        self.end_if_due()
    }

    /// Releases all that is still held.
    fn drain(&mut self, reason: FinishReason) -> Result<(), Error> {
        self.phase = Phase::Over;
        let sink = &mut sink(&mut self.validator);
        self.attempt.give_up_repair(sink)?;
        self.attempt.finish(reason, sink)
    }

    fn finish(&mut self, reason: FinishReason) -> Result<(), Error> {
        self.drain(reason)?;
        self.validator.abandon();
        let stop_string = self.attempt.matched_stop.take();
        self.validator.finish(reason, stop_string, self.usage)
    }

    /// The generator failed. What it wrote until then is delivered, followed by its error.
    fn abort(&mut self, error: Error) -> Result<(), Error> {
        self.drain(FinishReason::Abort).ok();
        Err(error)
    }
}

fn sink(validator: &mut Validator) -> impl FnMut(Delta<&str>) -> Result<(), Error> {
    |delta| validator.read(iter::once(delta))
}

impl Stream for Turn {
    type Item = Result<Event, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let turn = self.get_mut();
        let Some(mut others) = turn.others.take() else {
            return turn.poll_own(context);
        };
        let event = others.poll_with(turn, context);
        turn.others = Some(others);
        event
    }
}

impl Turn {
    fn poll_own(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Event, Error>>> {
        loop {
            if let Some(event) = self.validator.events.pop_front() {
                return Poll::Ready(Some(Ok(event)));
            }
            let step = match &mut self.phase {
                Phase::Generating(generation) => {
                    match ready!(generation.poll_next_unpin(context)) {
                        Some(Ok(output)) => self.advance(output),
                        Some(Err(error)) => self.abort(error),
                        None => self.abort(Error::Upstream {
                            status: 502,
                            code: None,
                            message: "the completion was cut off before its end".into(),
                        }),
                    }
                }
                Phase::Repairing { generation, .. } => {
                    let started = ready!(self.plan.blocking.run(|| generation.poll_unpin(context)));
                    self.start_repair(started)
                }
                Phase::Over => return Poll::Ready(self.failure.take().map(Err)),
            };
            if let Err(error) = step {
                self.phase = Phase::Over;
                if let Error::Parser { .. } = error {
                    // The parser counts what the gate holds as delivered.
                    _ = self.attempt.give_up_repair(&mut sink(&mut self.validator));
                }
                self.validator.abandon();
                self.failure = Some(error);
            }
        }
    }
}
