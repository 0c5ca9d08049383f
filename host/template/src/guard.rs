//! Keeps untrusted text from becoming control tokens.
//!
//! Before a message goes into the template, [`GUARD`] is put after every character that a control
//! token starts with. Whatever the template then cuts, joins or replaces, no control token can
//! begin inside the message. The tokenizer takes the guards out again after it has matched its
//! added tokens, so text that spells none is encoded exactly as it would have been.

use serde_json::Value;

use crate::control::ControlTokens;

/// Two noncharacters, which Unicode sets aside for use inside a program.
pub(crate) const GUARD: &str = "\u{fdd0}\u{fdef}";

/// A rendered conversation, cut inside each control token that a message merely spells.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptText {
    /// The pieces, in order.
    pub pieces: Vec<String>,
}

impl PromptText {
    /// One text, with a word joiner (U+2060) at each cut so that no tokenizer finds the token.
    pub fn joined(&self) -> String {
        self.pieces.join("\u{2060}")
    }
}

/// Escapes the control tokens of one vocabulary.
pub struct Guard {
    /// The control tokens in order, without those that start with another.
    tokens: Vec<String>,
    /// The punctuation that control tokens start with. These are guarded wherever they stand.
    punctuation: Vec<char>,
    /// By first byte, whether a character may need a guard.
    may_need_guard: [bool; 256],
}

impl Guard {
    /// Leaves all text as it is.
    pub(crate) const NONE: &Self = &Self {
        tokens: Vec::new(),
        punctuation: Vec::new(),
        may_need_guard: [false; 256],
    };

    pub(crate) fn new(control: &ControlTokens) -> Self {
        let mut tokens: Vec<String> = control.texts().map(String::from).collect();
        // A message that holds the guard itself keeps it, being guarded like a token.
        tokens.push(GUARD.into());
        tokens.sort();
        tokens.dedup_by(|longer, shorter| longer.starts_with(shorter.as_str()));

        let mut may_need_guard = [false; 256];
        for token in &tokens {
            may_need_guard[usize::from(token.as_bytes()[0])] = true;
        }
        let first_characters = tokens.iter().filter_map(|token| token.chars().next());
        let mut punctuation: Vec<char> = first_characters
            .filter(|&c| !c.is_alphanumeric() && !c.is_whitespace() && c != '_')
            .collect();
        punctuation.dedup();
        Self {
            tokens,
            punctuation,
            may_need_guard,
        }
    }

    fn starts_token(&self, text: &str) -> bool {
        let after = self.tokens.partition_point(|token| token.as_str() <= text);
        after > 0 && text.starts_with(&self.tokens[after - 1])
    }

    /// `text`, in which no control token can be found any more.
    pub fn text(&self, text: &str) -> String {
        self.text_except(text, &[])
    }

    /// Guards `text` but for the `trusted` markers in it.
    pub(crate) fn text_except(&self, text: &str, trusted: &[&str]) -> String {
        let mut guarded = String::with_capacity(text.len());
        let mut copied = 0;
        let candidates = text
            .bytes()
            .enumerate()
            .filter(|&(_, byte)| self.may_need_guard[usize::from(byte)]);
        for (start, _) in candidates {
            let rest = &text[start..];
            let first = rest.chars().next().expect("such a byte starts a character");
            let risky = self.punctuation.contains(&first) || self.starts_token(rest);
            if risky && !trusted.iter().any(|marker| rest.starts_with(marker)) {
                let end = start + first.len_utf8();
                guarded.extend([&text[copied..end], GUARD]);
                copied = end;
            }
        }
        guarded + &text[copied..]
    }

    /// Guards every string and key of `value`.
    pub(crate) fn json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, value)| (self.text(key), self.json(value)))
                .collect(),
            other => other.clone(),
        }
    }

    /// For a tokenizer elsewhere: takes the guards out, and cuts where one was inside a token.
    pub fn cut(&self, guarded: &str) -> PromptText {
        let mut text = String::with_capacity(guarded.len());
        let mut guards = Vec::new();
        for part in guarded.split(GUARD) {
            text.push_str(part);
            guards.push(text.len());
        }
        guards.pop();

        let mut pieces = Vec::new();
        let mut copied = 0;
        for end in guards {
            let rest = &text[text.floor_char_boundary(end.saturating_sub(1))..];
            if self.starts_token(rest) && !rest.starts_with(GUARD) {
                pieces.push(text[copied..end].to_owned());
                copied = end;
            }
        }
        pieces.push(text[copied..].to_owned());
        PromptText { pieces }
    }
}
