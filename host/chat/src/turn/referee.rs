//! Turns the parser's deltas into events, holding them to what the request allows.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;
use toolsift_stream::{Delta, Diagnostic};

use crate::schema::validate;
use crate::{Error, Event, FinishReason, Request, ResponseFormat, ToolChoice};

pub(super) struct Referee {
    request: Arc<Request>,
    pub events: VecDeque<Event>,
    open_call: Option<OpenCall>,
    calls: usize,
    any_cut_off: bool,
    /// All content so far, if it has a format to match.
    content: Option<String>,
}

struct OpenCall {
    index: usize,
    /// For a strict tool, its index in the request and the arguments so far.
    strict: Option<(usize, String)>,
}

impl Referee {
    pub(super) fn new(request: Arc<Request>) -> Self {
        let content = (request.response_format != ResponseFormat::Text).then(String::new);
        Self {
            request,
            events: VecDeque::new(),
            open_call: None,
            calls: 0,
            any_cut_off: false,
            content,
        }
    }

    /// Whether the one call that the request allows has been made.
    pub(super) fn is_satisfied(&self) -> bool {
        self.calls > 0 && self.open_call.is_none() && !self.request.allows_many_calls()
    }

    pub(super) fn read<'a>(
        &mut self,
        deltas: impl Iterator<Item = Delta<&'a str>>,
    ) -> Result<(), Error> {
        for delta in deltas {
            if self.is_satisfied() {
                break;
            }
            let event = self.event(delta)?;
            self.events.push_back(event);
        }
        Ok(())
    }

    fn event(&mut self, delta: Delta<&str>) -> Result<Event, Error> {
        Ok(match delta {
            Delta::Reasoning(text) => Event::Reasoning(text.into()),
            Delta::Content(text) => {
                self.content
                    .iter_mut()
                    .for_each(|content| content.push_str(text));
                Event::Content(text.into())
            }
            Delta::CallStart { index, id, name } => {
                self.start_call(index, name)?;
                Event::CallStart {
                    index,
                    id: id.into(),
                    name: name.into(),
                }
            }
            Delta::Arguments { index, text } => {
                if let Some(OpenCall {
                    strict: Some((_, arguments)),
                    ..
                }) = &mut self.open_call
                {
                    arguments.push_str(text);
                }
                Event::Arguments {
                    index,
                    text: text.into(),
                }
            }
            Delta::CallEnd { index, complete } => {
                if complete {
                    self.check_arguments()?;
                }
                self.open_call = None;
                self.any_cut_off |= !complete;
                Event::CallEnd { index, complete }
            }
            Delta::Diagnostic { kind, message } => Event::Diagnostic(Diagnostic {
                kind,
                message: message.into(),
            }),
        })
    }

    fn start_call(&mut self, index: usize, name: &str) -> Result<(), Error> {
        if matches!(&self.request.tool_choice, ToolChoice::Named(wanted) if wanted != name) {
            return Err(Error::InvalidOutput(format!(
                "the model called {name:?}, not the tool that `tool_choice` names"
            )));
        }
        let strict = self
            .request
            .tools
            .iter()
            .position(|tool| tool.strict && tool.name == name);
        self.open_call = Some(OpenCall {
            index,
            strict: strict.map(|tool| (tool, String::new())),
        });
        self.calls += 1;
        Ok(())
    }

    fn check_arguments(&mut self) -> Result<(), Error> {
        let Some(OpenCall {
            strict: Some((tool, arguments)),
            ..
        }) = &self.open_call
        else {
            return Ok(());
        };
        let tool = &self.request.tools[*tool];
        let Err(fault) = check(arguments, tool.parameters.as_ref().unwrap_or(&Value::Null)) else {
            return Ok(());
        };
        // The closing brace comes with the call's end, so it is still here to be kept from a
        // client that runs whatever parses.
        let mut unsent = self.events.iter_mut().rev();
        if let Some(Event::Arguments { text, .. }) =
            unsent.find(|event| matches!(event, Event::Arguments { .. }))
        {
            text.truncate(text.rfind('}').unwrap_or(text.len()));
        }
        Err(Error::InvalidOutput(format!(
            "the model's call to {:?} does not match the tool's schema: {fault}",
            tool.name
        )))
    }

    /// Ends any open call as incomplete, for a turn that fails.
    pub(super) fn abandon(&mut self) {
        if let Some(OpenCall { index, .. }) = self.open_call.take() {
            self.events.push_back(Event::CallEnd {
                index,
                complete: false,
            });
        }
    }

    /// Judges the whole turn. One that was ended for the model owes nothing.
    pub(super) fn verdict(
        &self,
        ending: toolsift_stream::FinishReason,
    ) -> Result<FinishReason, Error> {
        use toolsift_stream::FinishReason::{Length, Stop};
        if self.any_cut_off || ending == Length {
            return Ok(FinishReason::Length);
        }
        if self.calls > 0 {
            return Ok(FinishReason::ToolCalls);
        }
        if ending == Stop && self.request.requires_call() {
            return Err(Error::InvalidOutput(
                "the model made no call, though `tool_choice` requires one".into(),
            ));
        }
        if let (Stop, Some(content), Some(schema)) =
            (ending, &self.content, self.request.response_format.schema())
        {
            let explain =
                |fault| format!("the model's answer does not match `response_format`: {fault}");
            check(content, &schema).map_err(|fault| Error::InvalidOutput(explain(fault)))?;
        }
        Ok(FinishReason::Stop)
    }
}

fn check(json: &str, schema: &Value) -> Result<(), String> {
    validate(
        &serde_json::from_str(json).map_err(|error| error.to_string())?,
        schema,
    )
}
