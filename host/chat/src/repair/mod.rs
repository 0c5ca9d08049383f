//! Repair: when a call turns out broken, the model goes on from what the client already has.
//!
//! A [`Gate`] holds back whatever a repair might change, and stops at a fault. The [`Repairer`] then
//! writes the output so far into the prompt, corrected where the model's intent is plain, and starts
//! another generation. That one runs under a grammar, unless all that was wrong was a quote.

mod attempts;
mod call;
mod gate;
mod json;
mod markup;
mod parameters;
mod prefill;
mod rewrite;
mod strings;
mod target;
mod transcript;

use std::sync::Arc;

use futures::FutureExt;
use toolsift_api::{Error, Sampling};
use toolsift_stream::Stream;

use self::attempts::{Attempts, Place};
use self::call::Correction;
pub(crate) use self::gate::{Gate, Sink};
use self::target::Target;
use crate::generator::{BoxFuture, Generation};
use crate::plan::{JobSettings, Plan};

/// The next attempt of a turn.
pub(crate) struct Repair {
    pub parser: Stream,
    pub reads_ids: bool,
    pub gate: Gate,
    /// The calls that the prompt ends with, for the parser to read first.
    pub prefill: String,
    pub generation: BoxFuture<'static, Result<Generation, Error>>,
}

/// Plans the repairs of one turn.
pub(crate) struct Repairer {
    plan: Arc<Plan>,
    /// The conversation, and the output that precedes the current attempt's parser.
    prompt: String,
    sampling: Sampling,
    attempts: Attempts,
}

impl Repairer {
    /// `prompt` is the rendered conversation, and `sampling` that of the first generation.
    pub fn new(plan: Arc<Plan>, prompt: String, mut sampling: Sampling) -> Self {
        // It would count from the fault, and keep the model from ending its turn.
        sampling.extra.remove("min_tokens");
        Self {
            plan,
            prompt,
            sampling,
            attempts: Attempts::default(),
        }
    }

    /// The repair of the fault that `gate` has stopped at, if one can still be made. `read_ids` is
    /// of the attempt that failed, and `used_tokens` of the whole turn.
    pub fn prepare(
        &mut self,
        gate: &Gate,
        read_ids: bool,
        used_tokens: usize,
    ) -> Result<Option<Repair>, Error> {
        let plan = &*self.plan;
        let used_tokens = u32::try_from(used_tokens).unwrap_or(u32::MAX);
        let max_tokens = plan
            .request
            .max_tokens
            .map(|most| most.saturating_sub(used_tokens));
        let framing = prefill::readable_framing(plan)?;
        let start = gate.transcript.start_of_calls(&plan.format, framing);
        let Some(mut target) = Target::of(gate, start).filter(|_| max_tokens != Some(0)) else {
            return Ok(None);
        };
        let place = Place {
            call: gate.ended_calls,
            arguments: target.restart.json(),
        };
        let Some(attempt) = self.attempts.add(place, &target.restart.avoid) else {
            return Ok(None);
        };

        let constraint = framing
            .filter(|_| attempt.is_last() || attempt.is_retry || target.needs_grammar(plan))
            .and_then(|framing| target.grammar(plan, framing, &attempt.avoid));
        let is_constrained = constraint.is_some();
        if !is_constrained {
            target.open_next_value(plan);
        }
        let prefill = match framing {
            Some(framing) => prefill::rewritten_calls(plan, framing, gate, &target),
            None => prefill::own_calls(plan, gate, start, read_ids, &target)?,
        };
        let guard = plan.backend.model.guard();
        self.prompt += &gate
            .transcript
            .prompt_text(0..start, read_ids.then_some(guard));
        if prefill.starts_with(char::is_whitespace) {
            self.prompt
                .truncate(self.prompt.trim_end_matches([' ', '\n']).len());
        }

        let mut sampling = self.sampling.clone();
        let is_models_own_text =
            framing.is_none() && !matches!(target.restart.correction, Correction::EscapeQuote(..));
        if attempt.is_retry || is_models_own_text {
            attempt.vary(&mut sampling);
        }
        let settings = JobSettings {
            sampling,
            max_tokens,
            constraint,
            open_reasoning: None,
            prefill: guard.cut(&prefill).pieces.concat(),
        };
        let reads_ids = plan.backend.reads_ids(is_constrained);
        Ok(Some(Repair {
            parser: prefill::parser_at_calls(plan, reads_ids, gate)?,
            reads_ids,
            gate: gate.successor(&target.restart, is_constrained, attempt.is_last()),
            generation: generate(
                self.plan.clone(),
                format!("{}{prefill}", self.prompt),
                settings,
            )
            .boxed(),
            prefill,
        }))
    }
}

async fn generate(
    plan: Arc<Plan>,
    prompt: String,
    settings: JobSettings,
) -> Result<Generation, Error> {
    let job = plan.job(
        plan.backend.encode(&prompt, plan.media.as_ref()).await?,
        settings,
    )?;
    plan.backend.generator.generate(job).await
}
