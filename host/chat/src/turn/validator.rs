//! Checks a turn's deltas against `tool_choice`, `strict` and `response_format`.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use toolsift_api::{Error, Event, Finish, Request, Tokens, ToolChoice, Usage};
use toolsift_schema::Schemas;
use toolsift_stream::{CallStatus, Delta, FinishReason, Message};

use super::Blocking;
use crate::plan::Plan;

pub(super) struct Validator {
    request: Arc<Request>,
    schemas: Arc<Schemas>,
    blocking: Blocking,
    /// What has passed and is yet to be sent.
    pub events: VecDeque<Event>,
    /// The index of the last strict call that had a wrong value, which a repair may have replaced.
    pub unfit_call: Option<usize>,
    message: Message,
    tokens: Tokens,
    in_call: bool,
}

impl Validator {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            request: plan.request.clone(),
            schemas: plan.schemas.clone(),
            blocking: plan.blocking,
            events: VecDeque::new(),
            unfit_call: None,
            message: Message::default(),
            tokens: Tokens::default(),
            in_call: false,
        }
    }

    /// Whether the request allows one call only, and that has been made.
    pub(super) fn has_its_only_call(&self) -> bool {
        !self.message.tool_calls.is_empty() && !self.in_call && !self.request.allows_many_calls()
    }

    pub(super) fn read<'a>(
        &mut self,
        deltas: impl Iterator<Item = Delta<&'a str>>,
    ) -> Result<(), Error> {
        for delta in deltas {
            if self.has_its_only_call() {
                break;
            }
            match delta {
                Delta::CallStart { name, .. } => self.check_name(name)?,
                Delta::CallEnd { complete: true, .. } => self.check_arguments()?,
                _ => {}
            }
            self.pass(delta);
        }
        Ok(())
    }

    pub(super) fn add_tokens(&mut self, tokens: Tokens) {
        self.tokens.extend(&tokens);
        self.events.push_back(Event::Tokens(tokens.into()));
    }

    fn pass(&mut self, delta: Delta<&str>) {
        match delta {
            Delta::CallStart { .. } => self.in_call = true,
            Delta::CallEnd { .. } => self.in_call = false,
            _ => {}
        }
        self.message.add(delta);
        self.events.push_back(Event::Delta(delta.into_owned()));
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        match &self.request.tool_choice {
            ToolChoice::Named(wanted) if wanted != name => Err(Error::InvalidOutput(format!(
                "the model called {name:?}, not the tool that `tool_choice` names"
            ))),
            _ => Ok(()),
        }
    }

    fn check_arguments(&mut self) -> Result<(), Error> {
        let Some(call) = self.message.tool_calls.last() else {
            return Ok(());
        };
        let mut tools = self.request.tools.iter();
        let Some(tool) = tools.find(|tool| tool.strict && tool.name == call.name) else {
            return Ok(());
        };
        let schema = self.schemas.tool(&tool.name);
        let Some(Err(fault)) =
            schema.map(|schema| self.blocking.run(|| schema.validate(&call.arguments)))
        else {
            return Ok(());
        };
        // The closing brace comes with the call's end, so it has not been sent yet. Without it, no
        // client can parse the arguments and run the call.
        let last_arguments = self.events.iter_mut().rev().find_map(|event| match event {
            Event::Delta(Delta::Arguments { text, .. }) => Some(text),
            _ => None,
        });
        if let Some(text) = last_arguments {
            text.truncate(text.rfind('}').unwrap_or(text.len()));
        }
        Err(Error::InvalidOutput(format!(
            "the model's call to {:?} does not match the tool's schema: {fault}",
            tool.name
        )))
    }

    /// Ends any open call as incomplete, for a turn that fails.
    pub(super) fn abandon(&mut self) {
        if self.in_call {
            self.pass(Delta::CallEnd {
                index: self.message.tool_calls.len() - 1,
                complete: false,
                status: CallStatus::CutOff,
            });
        }
    }

    /// Checks the turn as a whole, and ends it.
    pub(super) fn finish(
        &mut self,
        reason: FinishReason,
        stop_string: Option<String>,
        usage: Usage,
    ) -> Result<(), Error> {
        // Skip these checks if a stop string, the token limit or an abort ended the turn.
        if reason == FinishReason::Stop && self.message.tool_calls.is_empty() {
            self.check_answer()?;
        }
        if matches!(reason, FinishReason::Stop | FinishReason::Abort) {
            self.check_unfit_call()?;
        }
        self.events.push_back(Event::Finish(Finish {
            // Generation is aborted only once the turn has all that the request allows.
            reason: match reason {
                FinishReason::Abort => FinishReason::Stop,
                other => other,
            },
            message: mem::take(&mut self.message),
            stop_string,
            usage,
            tokens: mem::take(&mut self.tokens).into(),
            other_choices: Vec::new(),
        }));
        Ok(())
    }

    /// A repair that the model leaves unfinished does not turn an invalid call into a cut-off one.
    fn check_unfit_call(&self) -> Result<(), Error> {
        let call = self
            .unfit_call
            .and_then(|index| self.message.tool_calls.get(index));
        match call {
            Some(call) if !call.complete => Err(Error::InvalidOutput(format!(
                "the model's call to {:?} does not match the tool's schema, and could not be repaired",
                call.name
            ))),
            _ => Ok(()),
        }
    }

    fn check_answer(&self) -> Result<(), Error> {
        if self.request.requires_call() {
            return Err(Error::InvalidOutput(
                "the model made no call, though `tool_choice` requires one".into(),
            ));
        }
        let Some(schema) = self.schemas.answer() else {
            return Ok(());
        };
        let verdict = self.blocking.run(|| schema.validate(&self.message.content));
        verdict.map_err(|fault| {
            Error::InvalidOutput(format!(
                "the model's answer does not match `response_format`: {fault}"
            ))
        })
    }
}
