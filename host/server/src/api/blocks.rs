//! A turn as runs of one kind of output, in the order in which the model wrote them.

use toolsift_chat::{Call, Event, Message, Reply};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Reasoning,
    Text,
    Call,
}

impl Kind {
    /// The kind of block that `event` begins when the last one is of the kind `last`.
    pub fn begun_by(event: &Event, last: Option<Self>) -> Option<Self> {
        match event {
            Event::CallStart { .. } => Some(Self::Call),
            Event::Reasoning(_) if last != Some(Self::Reasoning) => Some(Self::Reasoning),
            Event::Content(_) if last != Some(Self::Text) => Some(Self::Text),
            _ => None,
        }
    }
}

pub enum Block {
    Reasoning(String),
    Text(String),
    Call(Call),
}

impl Block {
    /// An empty block of the kind that `event` belongs to.
    pub fn empty_for(event: &Event) -> Self {
        match event {
            Event::Reasoning(_) => Self::Reasoning(String::new()),
            Event::CallStart { id, name, .. } => Self::Call(Call {
                id: id.clone(),
                name: name.clone(),
                arguments: String::new(),
                incomplete: true,
            }),
            _ => Self::Text(String::new()),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Reasoning(_) => Kind::Reasoning,
            Self::Text(_) => Kind::Text,
            Self::Call(_) => Kind::Call,
        }
    }

    /// Adds this block to the end of `reply`.
    pub fn append_to(self, reply: &mut Reply) {
        match self {
            Self::Reasoning(text) => reply.reasoning.push_str(&text),
            Self::Text(text) => reply.content.push_str(&text),
            Self::Call(call) => reply.calls.push(call),
        }
    }

    /// Adds this block to a history, in which a run of blocks is one turn of the model.
    pub fn append_to_history(self, history: &mut Vec<Message>) {
        if let Some(Message::Assistant(reply)) = history.last_mut() {
            // Text that follows text directly is a message of its own.
            let follows_text = !reply.content.is_empty() && reply.calls.is_empty();
            if !(follows_text && self.kind() == Kind::Text) {
                return self.append_to(reply);
            }
        }
        let mut reply = Reply::default();
        self.append_to(&mut reply);
        history.push(Message::Assistant(reply));
    }
}

#[derive(Default)]
pub struct Blocks(pub Vec<Block>);

impl Blocks {
    /// Whether `event` begins a new block.
    pub fn is_begun_by(&self, event: &Event) -> bool {
        Kind::begun_by(event, self.0.last().map(Block::kind)).is_some()
    }

    pub fn absorb(&mut self, event: &Event) {
        if self.is_begun_by(event) {
            self.0.push(Block::empty_for(event));
        }
        match (self.0.last_mut(), event) {
            (Some(Block::Reasoning(text)), Event::Reasoning(more))
            | (Some(Block::Text(text)), Event::Content(more)) => text.push_str(more),
            (Some(Block::Call(call)), Event::Arguments { text, .. }) => {
                call.arguments.push_str(text)
            }
            (Some(Block::Call(call)), Event::CallEnd { complete, .. }) => {
                call.incomplete = !complete
            }
            _ => {}
        }
    }
}
