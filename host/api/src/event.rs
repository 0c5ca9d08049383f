//! The one event stream that every API translates from.

use toolsift_stream::{Delta, FinishReason, Message};

/// One step of a turn. A turn ends with [`Event::Finish`], or else with an error.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The next piece of the message.
    Delta(Delta),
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
    /// What it cost.
    pub usage: Usage,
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

    /// Whether the message has a call that must not be run.
    pub fn has_incomplete_call(&self) -> bool {
        self.message.tool_calls.iter().any(|call| !call.complete)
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
