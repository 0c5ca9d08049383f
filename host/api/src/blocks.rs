//! A turn as runs of one kind of output, in the order in which the model wrote them.

use toolsift_stream::{CallStatus, Delta, Message, ToolCall};

use crate::InputMessage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Reasoning,
    Text,
    Call,
}

impl Kind {
    /// The kind of block that `delta` begins when the last one is of the kind `last`.
    pub(crate) fn begun_by(delta: &Delta, last: Option<Self>) -> Option<Self> {
        match delta {
            Delta::CallStart { .. } => Some(Self::Call),
            Delta::Reasoning(_) if last != Some(Self::Reasoning) => Some(Self::Reasoning),
            Delta::Content(_) if last != Some(Self::Text) => Some(Self::Text),
            _ => None,
        }
    }
}

pub(crate) enum Block {
    Reasoning(String),
    Text(String),
    Call(ToolCall),
}

impl Block {
    /// An empty block of the kind that `delta` belongs to.
    pub(crate) fn empty_for(delta: &Delta) -> Self {
        match delta {
            Delta::Reasoning(_) => Self::Reasoning(String::new()),
            Delta::CallStart { id, name, .. } => Self::Call(ToolCall {
                id: id.clone(),
                name: name.clone(),
                arguments: String::new(),
                complete: false,
                status: CallStatus::CutOff,
            }),
            _ => Self::Text(String::new()),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Reasoning(_) => Kind::Reasoning,
            Self::Text(_) => Kind::Text,
            Self::Call(_) => Kind::Call,
        }
    }

    /// Adds this block to the end of `reply`.
    pub(crate) fn append_to(self, reply: &mut Message) {
        match self {
            Self::Reasoning(text) => reply.reasoning.push_str(&text),
            Self::Text(text) => reply.content.push_str(&text),
            Self::Call(call) => reply.tool_calls.push(call),
        }
    }

    /// Adds this block to a history, in which a run of blocks is one turn of the model.
    pub(crate) fn append_to_history(self, history: &mut Vec<InputMessage>) {
        if let Some(InputMessage::Assistant(reply)) = history.last_mut() {
            // Text that follows text directly is a message of its own.
            let follows_text = !reply.content.is_empty() && reply.tool_calls.is_empty();
            if !(follows_text && self.kind() == Kind::Text) {
                return self.append_to(reply);
            }
        }
        let mut reply = Message::default();
        self.append_to(&mut reply);
        history.push(InputMessage::Assistant(reply));
    }
}

/// The blocks of one turn.
#[derive(Default)]
pub struct Blocks(pub(crate) Vec<Block>);

impl Blocks {
    /// Whether `delta` begins a new block.
    pub(crate) fn is_begun_by(&self, delta: &Delta) -> bool {
        Kind::begun_by(delta, self.0.last().map(Block::kind)).is_some()
    }

    /// Adds the next delta.
    pub fn add(&mut self, delta: &Delta) {
        if self.is_begun_by(delta) {
            self.0.push(Block::empty_for(delta));
        }
        match (self.0.last_mut(), delta) {
            (Some(Block::Reasoning(text)), Delta::Reasoning(more))
            | (Some(Block::Text(text)), Delta::Content(more)) => text.push_str(more),
            (Some(Block::Call(call)), Delta::Arguments { text, .. }) => {
                call.arguments.push_str(text)
            }
            (
                Some(Block::Call(call)),
                Delta::CallEnd {
                    complete, status, ..
                },
            ) => {
                call.complete = *complete;
                call.status = *status;
            }
            _ => {}
        }
    }
}

/// The arguments as a whole answer gives them. Clients read no arguments as `{}` and run the call,
/// so one that was cut off before they began has an unterminated object.
pub(crate) fn arguments_for_client(call: &ToolCall) -> &str {
    if !call.complete && call.arguments.is_empty() {
        return "{";
    }
    &call.arguments
}
