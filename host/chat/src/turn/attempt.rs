//! One generation of a turn on its way through stop strings, the parser and the repair gate.

use std::sync::Arc;

use toolsift_api::Error;
use toolsift_stream::{Deltas, FinishReason, Stream, Vocabulary};
use toolsift_template::ControlTokens;

use super::stop::StopStrings;
use crate::Trace;
use crate::plan::Plan;
use crate::repair::{Gate, Sink};
use crate::unit::{Unit, read_prefill};

pub(crate) struct Attempt {
    parsing: Parsing,
    stops: Option<StopStrings>,
    vocabulary: Arc<Vocabulary>,
    control: Arc<ControlTokens>,
    stop_token_ids: Vec<u32>,
    /// Whether the parser tells markers by their ids.
    reads_ids: bool,
    /// The stop string that has ended the output, if one has.
    pub matched_stop: Option<String>,
}

struct Parsing {
    parser: Stream,
    is_finished: bool,
    vocabulary: Arc<Vocabulary>,
    /// Absent if the turn is not to be repaired.
    gate: Option<Gate>,
    trace: Option<Trace>,
}

impl Parsing {
    fn read(&mut self, unit: Unit, sink: Sink) -> Result<(), Error> {
        if let Some(trace) = &self.trace {
            trace.add_output(match unit {
                Unit::Bytes(bytes) => bytes,
                Unit::Token(id) => self.vocabulary.bytes(id).unwrap_or_default(),
            });
        }
        match (&mut self.gate, unit) {
            (_, Unit::Bytes([])) => return Ok(()),
            (Some(gate), Unit::Bytes(bytes)) => gate.record(bytes, None),
            (Some(gate), Unit::Token(id)) => {
                let added = self.vocabulary.is_added(id).then_some(id);
                gate.record(self.vocabulary.bytes(id).unwrap_or_default(), added);
            }
            (None, _) => {}
        }
        pass(unit.push_to(&mut self.parser)?, &mut self.gate, sink)
    }
}

fn pass(mut deltas: Deltas, gate: &mut Option<Gate>, sink: Sink) -> Result<(), Error> {
    match gate {
        Some(gate) => deltas.try_for_each(|delta| gate.read(delta, sink)),
        None => deltas.try_for_each(sink),
    }
}

impl Attempt {
    pub fn new(plan: &Plan, parser: Stream, reads_ids: bool, gate: Option<Gate>) -> Self {
        let model = &plan.backend.model;
        Self {
            parsing: Parsing {
                parser,
                is_finished: false,
                vocabulary: model.vocabulary().clone(),
                gate,
                trace: None,
            },
            stops: StopStrings::new(&plan.request.stop),
            vocabulary: model.vocabulary().clone(),
            control: model.control_tokens().clone(),
            stop_token_ids: plan.request.sampling.stop_token_ids.clone(),
            reads_ids,
            matched_stop: None,
        }
    }

    /// Has `trace` keep what is read from now on.
    pub fn set_trace(&mut self, trace: Option<Trace>) {
        self.parsing.trace = trace;
    }

    pub fn take_trace(&mut self) -> Option<Trace> {
        self.parsing.trace.take()
    }

    pub fn reads_ids(&self) -> bool {
        self.reads_ids
    }

    pub fn gate(&self) -> Option<&Gate> {
        self.parsing.gate.as_ref()
    }

    /// Reads the output that the prompt ends with. Stop strings do not apply to it.
    pub fn read_prefill(&mut self, plan: &Plan, prefill: &str, sink: Sink) -> Result<(), Error> {
        let model = &plan.backend.model;
        read_prefill(prefill, model, self.reads_ids, |unit| {
            self.parsing.read(unit, sink)
        })
    }

    /// Reads `text`, in which only the added tokens that `ids` confirm are tokens.
    pub fn read_text(&mut self, mut text: &str, ids: &[u32], sink: Sink) -> Result<(), Error> {
        for &id in ids {
            let token = self.control.text(id);
            if let Some((before, after)) = token.and_then(|token| text.split_once(token)) {
                self.read(Unit::Bytes(before.as_bytes()), sink)?;
                self.read(Unit::Token(id), sink)?;
                text = after;
            }
        }
        self.read(Unit::Bytes(text.as_bytes()), sink)
    }

    pub fn read(&mut self, unit: Unit, sink: Sink) -> Result<(), Error> {
        let is_end = matches!(unit, Unit::Token(id) if self.control.end_ids().contains(&id) || self.stop_token_ids.contains(&id));
        if is_end || self.matched_stop.is_some() {
            return Ok(());
        }
        if self.reads_ids && self.stops.is_none() {
            return self.parsing.read(unit, sink);
        }
        let vocabulary = &self.vocabulary;
        let (bytes, added) = match unit {
            Unit::Bytes(bytes) => (bytes, None),
            Unit::Token(id) => match vocabulary.bytes(id) {
                Some(bytes) => (
                    bytes,
                    (self.reads_ids && vocabulary.is_added(id)).then_some(id),
                ),
                // The parser's stream reports an id that is not in the vocabulary.
                None => return self.parsing.read(unit, sink),
            },
        };
        let Some(stops) = &mut self.stops else {
            return self.parsing.read(Unit::Bytes(bytes), sink);
        };
        self.matched_stop = stops.push(bytes, added, |unit| self.parsing.read(unit, sink))?;
        Ok(())
    }

    /// Releases what the stop strings and the parser still hold, unless that has been done.
    pub fn finish(&mut self, reason: FinishReason, sink: Sink) -> Result<(), Error> {
        if std::mem::replace(&mut self.parsing.is_finished, true) {
            return Ok(());
        }
        if let Some(mut stops) = self.stops.take() {
            stops.flush(|unit| self.parsing.read(unit, sink))?;
        }
        if let Some(trace) = &self.parsing.trace {
            trace.end_output(reason);
        }
        let Parsing { parser, gate, .. } = &mut self.parsing;
        pass(parser.finish(reason)?, gate, sink)?;
        gate.as_mut().map_or(Ok(()), |gate| gate.end_content(sink))
    }

    /// Lets out what was held back for a repair, and holds nothing back from now on.
    pub fn give_up_repair(&mut self, sink: Sink) -> Result<(), Error> {
        let gate = self.parsing.gate.as_mut();
        gate.map_or(Ok(()), |gate| gate.give_up(sink))
    }
}
