//! Writes calls, whole or in part, the way the model's format has them.

use toolsift_stream::{ArgumentStyle, Framing, MemberStyle};
use toolsift_template::{Guard, fixed_start};

use super::json::{self, Member};

/// Builds the text of a run of calls for a prompt. Names and values cannot become control tokens.
pub(super) struct CallWriter<'a> {
    framing: &'a Framing,
    guard: &'a Guard,
    text: String,
    /// The number of calls in the conversation before the run.
    earlier_calls: usize,
    calls: usize,
}

impl<'a> CallWriter<'a> {
    pub fn new(framing: &'a Framing, guard: &'a Guard, earlier_calls: usize) -> Self {
        Self {
            framing,
            guard,
            text: framing.calls_open.clone(),
            earlier_calls,
            calls: 0,
        }
    }

    /// Writes the markup that precedes a call's name.
    pub fn open_unnamed_call(&mut self) {
        self.separate();
        self.text += fixed_start(&self.framing.call_open);
    }

    /// Writes a call up to the end of `json`, the start of its arguments.
    pub fn open_call(&mut self, name: &str, json: &str) {
        self.separate();
        let index = self.earlier_calls + self.calls;
        self.text += &self.framing.open_call(&self.guard.text(name), index);
        self.calls += 1;
        match &self.framing.arguments {
            ArgumentStyle::Json => self.text += &self.guard.text(&json::spaced(json)),
            ArgumentStyle::Members(style) => {
                let members = json::members(json).into_iter();
                let members: Vec<_> = members.map(|member| self.member(style, member)).collect();
                self.text += &members.join(&style.separator);
            }
        }
    }

    /// Writes a whole call.
    pub fn call(&mut self, name: &str, json: &str) {
        self.open_call(name, json);
        self.text += &self.framing.call_close;
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn separate(&mut self) {
        if self.calls > 0 {
            self.text += &self.framing.call_separator;
        }
    }

    fn member(&self, style: &MemberStyle, member: Member) -> String {
        let key = self.guard.text(&member.key);
        let Some(first) = member.value.bytes().next() else {
            return shared_opening(style, &key);
        };
        let type_name = match json::type_started_by(first) {
            "number" if !member.value.contains(['.', 'e', 'E']) => "integer",
            other => other,
        };
        let (frame, value) = match &style.raw_string {
            Some(frame) if type_name == "string" => {
                let end = member.value.len() - usize::from(member.is_whole);
                (frame, json::unescape(&member.value[1..end]))
            }
            _ => (&style.value, json::spaced(member.value)),
        };
        let frame = frame.fill(&key, type_name);
        let close = if member.is_whole { &*frame.close } else { "" };
        format!("{}{}{close}", frame.open, self.guard.text(&value))
    }
}

/// As much of an argument's opening as does not depend on the type of its value.
fn shared_opening(style: &MemberStyle, key: &str) -> String {
    let string = style
        .raw_string
        .as_ref()
        .unwrap_or(&style.value)
        .fill(key, "string")
        .open;
    let other = style.value.fill(key, "array").open;
    let pairs = string.chars().zip(other.chars());
    pairs
        .take_while(|(a, b)| a == b)
        .map(|(shared, _)| shared)
        .collect()
}
