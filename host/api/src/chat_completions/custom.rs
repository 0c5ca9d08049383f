//! Calls to custom tools, in the shape that chat completions give them.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use toolsift_stream::{Delta, ToolCall};

use crate::custom::custom_input;
use crate::{Event, Finish, past_call};

pub(super) struct CustomCalls {
    names: HashSet<String>,
    /// The call that each choice is in. Its input is known only once it has ended.
    open: HashMap<usize, ToolCall>,
}

/// What a stream makes of an event.
pub(super) enum Step {
    /// It is not of a call to a custom tool.
    Other,
    Held,
    /// The choice with this index gets this `delta`.
    Whole(usize, Value),
}

impl CustomCalls {
    pub fn new(names: HashSet<String>) -> Self {
        Self {
            names,
            open: HashMap::new(),
        }
    }

    pub fn read(&mut self, event: &Event) -> Step {
        let (choice, event) = match event {
            _ if self.names.is_empty() => return Step::Other,
            Event::OtherChoice(choice, event) => (*choice, &**event),
            _ => (0, event),
        };
        match (event, self.open.get_mut(&choice)) {
            (Event::Delta(Delta::CallStart { id, name, .. }), _) if self.names.contains(name) => {
                self.open
                    .insert(choice, past_call(id.clone(), name.clone(), String::new()));
            }
            (Event::Delta(Delta::Arguments { text, .. }), Some(call)) => call.arguments += text,
            (
                Event::Delta(Delta::CallEnd {
                    index, complete, ..
                }),
                Some(call),
            ) => {
                call.complete = *complete;
                let mut json = call_json(call);
                json["index"] = json!(index);
                self.open.remove(&choice);
                return Step::Whole(choice, json!({"tool_calls": [json]}));
            }
            _ => return Step::Other,
        }
        Step::Held
    }

    /// Rewrites the complete calls in `completion`, the answer for `finish`.
    pub fn rewrite(&self, completion: &mut Value, finish: &Finish) {
        for (choice, finish) in std::iter::once(finish)
            .chain(&finish.other_choices)
            .enumerate()
        {
            let complete = finish
                .message
                .tool_calls
                .iter()
                .filter(|call| call.complete);
            for (index, call) in complete
                .enumerate()
                .filter(|(_, call)| self.names.contains(&call.name))
            {
                completion["choices"][choice]["message"]["tool_calls"][index] = call_json(call);
            }
        }
    }
}

fn call_json(call: &ToolCall) -> Value {
    json!({"id": call.id, "type": "custom", "custom": {"name": call.name, "input": custom_input(call)}})
}
