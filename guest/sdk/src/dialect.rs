//! A format, as a row of data.

use crate::reasoning::{self, Reasoning};
use crate::{Grammar, Interpreter, interpreter, wit};

/// The call ids that a model's chat template accepts back.
#[derive(Clone, Copy)]
pub enum CallIds {
    /// Any id.
    Any,
    /// Exactly this many letters and digits.
    Alphanumeric(u8),
    /// The model's own, else this text with `{name}` and `{index}` filled in.
    Pattern(&'static str),
}

/// Ways in which a dialect's tags may differ from their patterns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quirks {
    pub(crate) escaped_newlines: bool,
    pub(crate) tag_suffixes: bool,
}

impl Quirks {
    /// How patterns spell a token.
    pub(crate) fn spelling(self, token: &str) -> String {
        match token.rsplit_once(':') {
            Some((tag, _)) if self.tag_suffixes && token.ends_with('>') => format!("{tag}>"),
            _ => token.to_owned(),
        }
    }
}

/// One format: what users choose as a parser.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub(crate) name: &'static str,
    aliases: &'static [&'static str],
    models: &'static str,
    pub(crate) forms: &'static [&'static dyn Grammar],
    pub(crate) reasoning: &'static Reasoning,
    pub(crate) interpreter: &'static dyn Interpreter,
    call_ids: CallIds,
    fallback: bool,
    pub(crate) unknown_is_text: bool,
    pub(crate) calls_in_reasoning: bool,
    pub(crate) quirks: Quirks,
}

impl Dialect {
    /// A dialect whose calls take these forms, the usual one first, and which reasons in `<think>` blocks.
    pub const fn new(name: &'static str, forms: &'static [&'static dyn Grammar]) -> Self {
        Self {
            name,
            aliases: &[],
            models: "",
            forms,
            reasoning: &reasoning::THINK,
            interpreter: &interpreter::Forms,
            call_ids: CallIds::Any,
            fallback: false,
            unknown_is_text: false,
            calls_in_reasoning: false,
            quirks: Quirks {
                escaped_newlines: false,
                tag_suffixes: false,
            },
        }
    }

    /// Sets its other names.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Names the models that write it.
    pub const fn models(self, models: &'static str) -> Self {
        Self { models, ..self }
    }

    /// Sets its reasoning style.
    pub const fn reasoning(self, reasoning: &'static Reasoning) -> Self {
        Self { reasoning, ..self }
    }

    /// Has `interpreter` read its turns, in place of its forms and its reasoning style.
    pub const fn interpreter(self, interpreter: &'static dyn Interpreter) -> Self {
        Self {
            interpreter,
            ..self
        }
    }

    /// Sets the call ids that its chat template accepts back.
    pub const fn call_ids(self, call_ids: CallIds) -> Self {
        Self { call_ids, ..self }
    }

    /// Has detection pick it only if no other dialect fits.
    pub const fn fallback(self) -> Self {
        Self {
            fallback: true,
            ..self
        }
    }

    /// Makes a call to a tool that was not offered content by default.
    pub const fn unknown_tools_as_text(self) -> Self {
        Self {
            unknown_is_text: true,
            ..self
        }
    }

    /// Makes calls inside a reasoning block count.
    pub const fn calls_in_reasoning(self) -> Self {
        Self {
            calls_in_reasoning: true,
            ..self
        }
    }

    /// Reads a backslash and `n` between tags as whitespace.
    pub const fn escaped_newlines(mut self) -> Self {
        self.quirks.escaped_newlines = true;
        self
    }

    /// Allows a suffix in any tag, as in `<tool_call:1a2b>`.
    pub const fn tag_suffixes(mut self) -> Self {
        self.quirks.tag_suffixes = true;
        self
    }

    pub(crate) fn describe(&self) -> wit::Dialect {
        wit::Dialect {
            name: self.name.into(),
            aliases: self.aliases.iter().map(|&alias| alias.into()).collect(),
            models: self.models.into(),
            fallback: self.fallback,
            call_id: match self.call_ids {
                CallIds::Any => wit::CallIdRule::Any,
                CallIds::Alphanumeric(length) => wit::CallIdRule::Alphanumeric(length),
                CallIds::Pattern(pattern) => wit::CallIdRule::Pattern(pattern.into()),
            },
            reasoning: self.reasoning.describe(),
            framing: self.forms.first().and_then(|form| form.framing()),
        }
    }
}
