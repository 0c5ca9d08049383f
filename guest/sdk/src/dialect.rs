//! A format, as a row of data.

use crate::reasoning::{self, Reasoning};
use crate::setters::setters;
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

    setters! {
        /// Sets its other names.
        aliases(aliases: &'static [&'static str]) => aliases = aliases;
        /// Names the models that write it.
        models(models: &'static str) => models = models;
        /// Sets its reasoning style.
        reasoning(reasoning: &'static Reasoning) => reasoning = reasoning;
        /// Has `interpreter` read its turns, in place of its forms and its reasoning style.
        interpreter(interpreter: &'static dyn Interpreter) => interpreter = interpreter;
        /// Sets the call ids that its chat template accepts back.
        call_ids(call_ids: CallIds) => call_ids = call_ids;
        /// Has detection pick it only if no other dialect fits.
        fallback() => fallback = true;
        /// Makes a call to a tool that was not offered content by default.
        unknown_tools_as_text() => unknown_is_text = true;
        /// Makes calls inside a reasoning block count.
        calls_in_reasoning() => calls_in_reasoning = true;
        /// Reads a backslash and `n` between tags as whitespace.
        escaped_newlines() => quirks.escaped_newlines = true;
        /// Allows a suffix in any tag, as in `<tool_call:1a2b>`.
        tag_suffixes() => quirks.tag_suffixes = true;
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
