//! What reads a dialect's turns.

use std::pin::Pin;
use std::rc::Rc;

use crate::machine::{Form, Machine};
use crate::reader::Outline;
use crate::reasoning::{self, Reasoning};
use crate::wit::{ReasoningStyle, Settings};
use crate::{Dialect, Reader};

/// The reading of a turn. It waits for nothing but input, and ends only when the input has.
pub type Running = Pin<Box<dyn Future<Output = ()>>>;

/// Reads whole turns. Only a format that is not known before a stream opens needs one of its own.
pub trait Interpreter {
    /// Text that holds every marker. The added tokens that occur in it become marker tokens.
    fn markup(&self, dialect: &Dialect, settings: &Settings) -> Result<String, String>;

    /// Starts to read from `reader`, which it shares with the stream.
    fn start(
        &self,
        dialect: &Dialect,
        settings: &Settings,
        reader: Reader,
    ) -> Result<(Rc<Reader>, Running), String>;

    /// The styles that it takes in place of a dialect's own.
    fn reasoning_styles(&self) -> Vec<ReasoningStyle>;
}

/// Reads the forms and the reasoning style that a dialect names.
pub(crate) struct Forms;

fn chosen_style(dialect: &Dialect, settings: &Settings) -> Result<&'static Reasoning, String> {
    match &settings.reasoning_style {
        Some(name) => {
            reasoning::style(name).ok_or_else(|| format!("no reasoning style is named `{name}`"))
        }
        None => Ok(dialect.reasoning),
    }
}

impl Interpreter for Forms {
    fn markup(&self, dialect: &Dialect, settings: &Settings) -> Result<String, String> {
        let mut patterns = chosen_style(dialect, settings)?.patterns();
        for markers in dialect.forms.iter().map(|form| form.markers()) {
            patterns.extend([markers.openers, markers.closers, markers.inner].concat());
        }
        Ok(patterns.join("\n"))
    }

    fn start(
        &self,
        dialect: &Dialect,
        settings: &Settings,
        mut reader: Reader,
    ) -> Result<(Rc<Reader>, Running), String> {
        let mut forms = Vec::new();
        for &grammar in dialect.forms {
            let (scope, markers) = (grammar.scope(), grammar.markers());
            let may_call = if scope.doubtful {
                !reader.tools().is_empty()
            } else {
                reader.may_call()
            };
            if may_call || scope.structural {
                // A stray bracket or fence is too ordinary to be taken for markup.
                let is_new_tag =
                    |closer: &&str| closer.contains('<') && !reader.closers.contains(closer);
                let closers: Vec<&str> = markers.closers.into_iter().filter(is_new_tag).collect();
                reader.closers.extend(closers);
                forms.push(Form::new(grammar, markers.openers));
            }
        }
        let first_form = dialect.forms.first().filter(|_| reader.may_call());
        if let Some(framing) = first_form.and_then(|form| form.framing()) {
            let [first_call, next_call] = Outline::of_calls(&framing);
            reader.foresee_outline(first_call);
            reader.next_call = Some(next_call);
        }
        let reader = Rc::new(reader);
        let machine = Machine::new(
            Rc::clone(&reader),
            forms,
            dialect,
            chosen_style(dialect, settings)?,
        );
        Ok((reader, Box::pin(machine.run(settings.reasoning_open))))
    }

    fn reasoning_styles(&self) -> Vec<ReasoningStyle> {
        reasoning::describe_styles()
    }
}
