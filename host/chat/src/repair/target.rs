//! The broken call that a repair goes on with, and the grammar for the rest of it.

use serde_json::Value;
use toolsift_api::Request;
use toolsift_schema::{Constraint, Fit, Requirements};
use toolsift_stream::Framing;

use super::call::{Correction, Restart};
use super::gate::{Fault, Gate};
use super::json;
use super::parameters::Parameters;
use super::rewrite::CallWriter;
use crate::plan::Plan;

/// The broken call, as far as it is kept.
pub(super) struct Target {
    /// Absent if the model named no tool, and its arguments fit several.
    pub name: Option<String>,
    pub restart: Restart,
}

impl Target {
    /// The call that the gate's fault is in. Its run of calls is at `start` in the transcript.
    pub fn of(gate: &Gate, start: usize) -> Option<Self> {
        Some(match (gate.fault()?, &gate.call) {
            (Fault::Call(fault), call) => {
                let call = call.as_ref()?;
                Self {
                    name: Some(call.name.clone()),
                    restart: call.restart(fault, &gate.transcript.text_from(start)),
                }
            }
            (Fault::Unrecognised(names), _) => Self {
                name: names.first().filter(|_| names.len() == 1).cloned(),
                restart: Restart::default(),
            },
        })
    }

    /// Adds it to `writer`, and gives all that has been written.
    pub fn open_in(&self, mut writer: CallWriter) -> String {
        match &self.name {
            Some(name) => writer.open_call(name, &self.restart.json()),
            None => writer.open_unnamed_call(),
        }
        let mut text = writer.into_text();
        // A space belongs to the token that follows it, which the model has yet to choose.
        if self.restart.json().is_empty() || self.restart.next_key.is_some() {
            text.truncate(text.trim_end_matches(' ').len());
        }
        text
    }

    /// Under a grammar, the next unescaped quote would end its string and cut the value short. So the
    /// model goes on freely if only a quote or the call's opening was wrong, and the request lets it.
    pub fn needs_grammar(&self, plan: &Plan) -> bool {
        let Some(name) = &self.name else {
            return true;
        };
        let is_quote = matches!(self.restart.correction, Correction::EscapeQuote(..));
        let is_opening = self.restart.json().is_empty();
        Parameters::new(plan, name).is_strict() || !(is_quote || is_opening)
    }

    /// The grammar of all that may follow it.
    pub fn grammar(&self, plan: &Plan, framing: &Framing, avoid: &[Value]) -> Option<Constraint> {
        let Plan {
            backend,
            request,
            schemas,
            format,
            ..
        } = plan;
        if !backend.capabilities.constrains {
            return None;
        }
        let single = self.restart.is_last_call.then(|| Request {
            tools: request.tools.clone(),
            parallel_tool_calls: false,
            ..Request::default()
        });
        let requirements = Requirements {
            request: single.as_ref().unwrap_or(request),
            schemas,
            format,
            tokens: backend.model.control_tokens(),
            open_reasoning: None,
            prompt: "",
        };
        let guard = backend.model.guard();
        let written = self.open_in(CallWriter::new(framing, guard, 0));
        let written = guard.cut(&written).pieces.concat();
        // What the client has may already break the schema of a tool that is not strict.
        let mut fits = [Fit::Schema, Fit::Syntax].into_iter();
        let rest = fits.find_map(|fit| {
            requirements
                .calls(self.name.as_deref(), fit)?
                .after(&written)
        })?;
        Some(if avoid.is_empty() {
            rest
        } else {
            rest.avoiding(avoid)
        })
    }

    /// Without a grammar, a value's first character is all that can hold it to its type.
    pub fn open_next_value(&mut self, plan: &Plan) {
        let json = self.restart.json();
        let pending = json::members(&json)
            .pop()
            .filter(|member| member.value.is_empty());
        if let (Some(name), Some(member)) = (&self.name, pending) {
            self.restart.opener = Parameters::new(plan, name).opener(&member.key);
        }
    }
}
