//! What went into a turn and what came out of it, for finding out why a call did not parse.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolsift_api::Request;
use toolsift_stream::FinishReason;

use crate::turn::TurnSetup;

/// Filled in while a turn runs. Clones share their contents.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Option<TracedTurn>>>);

/// All that is needed to parse a turn's output again.
pub struct TracedTurn {
    /// What was asked.
    pub request: Arc<Request>,
    /// The prompt, as text.
    pub prompt: String,
    /// The name of the parser.
    pub parser: String,
    /// The reasoning style that was used in place of the parser's own.
    pub reasoning_style: Option<String>,
    /// Whether the prompt ended inside a reasoning block.
    pub reasoning_open: bool,
    /// The JSON object that told the parser about the checkpoint.
    pub dialect_options: Option<String>,
    /// What the parser read of the first generation, with added tokens spelt out.
    pub output: Vec<u8>,
    /// Why that generation ended. It is `Abort` if a repair took over before its end.
    pub finish: FinishReason,
    /// What each repair generated.
    pub retries: Vec<Vec<u8>>,
}

impl Trace {
    /// Takes what has been traced so far. There is nothing if no prompt was made.
    pub fn take(&self) -> Option<TracedTurn> {
        self.lock().take()
    }

    pub(crate) fn start(&self, setup: &TurnSetup, prompt: String) {
        let plan = &setup.plan;
        *self.lock() = Some(TracedTurn {
            request: plan.request.clone(),
            prompt,
            parser: plan.format.parser.dialect().name.clone(),
            reasoning_style: plan.format.reasoning_style.clone(),
            reasoning_open: setup.settings.open_reasoning.is_some(),
            dialect_options: plan.backend.dialect_options.clone(),
            output: Vec::new(),
            finish: FinishReason::Abort,
            retries: Vec::new(),
        });
    }

    pub(crate) fn start_retry(&self) {
        if let Some(turn) = &mut *self.lock() {
            turn.retries.push(Vec::new());
        }
    }

    pub(crate) fn add_output(&self, bytes: &[u8]) {
        if let Some(turn) = &mut *self.lock() {
            let output = turn.retries.last_mut().unwrap_or(&mut turn.output);
            output.extend_from_slice(bytes);
        }
    }

    pub(crate) fn end_output(&self, reason: FinishReason) {
        if let Some(turn) = &mut *self.lock()
            && turn.retries.is_empty()
        {
            turn.finish = reason;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<TracedTurn>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
