//! A format, as a row of data.

use crate::grammar::Grammar;
use crate::interpreter::{Interpreter, Rules};
use crate::machine::Forms;
use crate::reasoning::{self, Reasoning};
use crate::setters::setters;
use crate::tokens::Quirks;
use crate::wit;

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

/// One format: what users choose as a parser.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub(crate) name: &'static str,
    aliases: &'static [&'static str],
    models: &'static str,
    pub(crate) rules: Rules,
    pub(crate) interpreter: &'static dyn Interpreter,
    call_ids: CallIds,
    fallback: bool,
    pub(crate) unknown_is_text: bool,
    pub(crate) quirks: Quirks,
}

impl Dialect {
    /// A dialect whose calls take these forms, the usual one first, and which reasons in `<think>` blocks.
    pub const fn new(name: &'static str, forms: &'static [&'static dyn Grammar]) -> Self {
        Self {
            name,
            aliases: &[],
            models: "",
            rules: Rules {
                forms,
                reasoning: &reasoning::THINK,
                calls_in_reasoning: false,
            },
            interpreter: &Forms,
            call_ids: CallIds::Any,
            fallback: false,
            unknown_is_text: false,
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
        reasoning(reasoning: &'static Reasoning) => rules.reasoning = reasoning;
        /// Has `interpreter` read its turns, in place of its forms and its reasoning style.
        interpreter(interpreter: &'static dyn Interpreter) => interpreter = interpreter;
        /// Sets the call ids that its chat template accepts back.
        call_ids(call_ids: CallIds) => call_ids = call_ids;
        /// Has detection pick it only if no other dialect fits.
        fallback() => fallback = true;
        /// Makes a call to a tool that was not offered content by default.
        unknown_tools_as_text() => unknown_is_text = true;
        /// Makes calls inside a reasoning block count.
        calls_in_reasoning() => rules.calls_in_reasoning = true;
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
            reasoning: self.rules.reasoning.describe(),
            framing: self.rules.forms.first().and_then(|form| form.framing()),
        }
    }
}

/// The one of `dialects` that `settings` names.
pub(crate) fn choose(
    dialects: &'static [Dialect],
    settings: &wit::Settings,
) -> Result<&'static Dialect, String> {
    let name = settings.dialect.as_str();
    let dialect = dialects.iter().find(|dialect| dialect.name == name);
    dialect.ok_or_else(|| ["no dialect is named `", name, "`"].concat())
}
