//! The one event stream that every API translates from.

use toolsift_stream::{CallStatus, Delta, DiagnosticKind, FinishReason, Message};

use crate::{ApiError, Tokens};

/// One step of a turn. A turn ends with [`Event::Finish`], or else with an error.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The next piece of the message.
    Delta(Delta),
    /// A call turned out broken, and the model goes on from the fault. No earlier delta changes.
    Repair,
    /// Ids or log probabilities that the request asked for. They come before the deltas that they make.
    Tokens(Box<Tokens>),
    /// An event of the choice with this index, which is not the first. The first one's finish comes last.
    OtherChoice(usize, Box<Event>),
    /// The turn is over.
    Finish(Finish),
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    /// What the turn's deltas add up to.
    pub message: Message,
    /// Why generation ended.
    pub reason: FinishReason,
    /// The request's stop string that matched, if one did.
    pub stop_string: Option<String>,
    /// What it cost, with the other choices.
    pub usage: Usage,
    /// What the turn's [`Event::Tokens`] add up to.
    pub tokens: Box<Tokens>,
    /// How the choices after the first ended, in order.
    pub other_choices: Vec<Finish>,
}

impl Finish {
    /// The `finish_reason` of a chat completion, from which the other APIs derive theirs.
    pub fn finish_reason(&self) -> &'static str {
        self.message.finish_reason(self.reason)
    }

    /// Whether the token limit was reached, or a call was cut off.
    pub fn is_truncated(&self) -> bool {
        self.finish_reason() == "length"
    }

    /// What must end a stream that has sent part of an incomplete call. Some agents patch up the
    /// arguments and run the call whatever the finish reason says; only an error stops them.
    pub fn incomplete_call_error(&self) -> Option<ApiError> {
        let Some(call) = self.message.tool_calls.iter().find(|call| !call.complete) else {
            return self
                .other_choices
                .iter()
                .find_map(Self::incomplete_call_error);
        };
        let mut diagnostics = self.message.diagnostics.iter();
        let fault = diagnostics.rfind(|diagnostic| diagnostic.kind == DiagnosticKind::Unreadable);
        let (what, advice) = match (call.status, &self.stop_string, fault) {
            (CallStatus::Unreadable, _, Some(fault)) => (
                format!("could not be read ({})", fault.message),
                "Ask again.",
            ),
            (CallStatus::Unreadable, ..) => ("could not be read".into(), "Ask again."),
            (_, Some(stop), _) => (
                format!("was cut off by the stop string {stop:?}"),
                "Use a stop string that calls do not contain.",
            ),
            _ if self.reason == FinishReason::Length => (
                "was cut off by the token limit".into(),
                "Raise the token limit, or ask again.",
            ),
            _ => (
                "was cut off by the end of the model's turn".into(),
                "Ask again.",
            ),
        };
        let message = format!("A tool call {what}, and must not be run. {advice}");
        Some(ApiError::new(400, "incomplete_tool_call", message))
    }
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Tokens in the prompt.
    pub prompt_tokens: usize,
    /// Those of them that the generator had cached.
    pub cached_tokens: usize,
    /// Tokens generated.
    pub completion_tokens: usize,
}
