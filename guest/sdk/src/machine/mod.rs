//! The one state machine that reads a turn: text, reasoning markers, and whatever forms of call the
//! dialect has.

mod calls;
mod data;
mod plan;
mod turn;

use std::rc::Rc;

use crate::interpreter::{Interpreter, Program, Rules, Running};
use crate::lexicon::Lexicon;
use crate::reader::Reader;
use crate::reasoning::{self, Reasoning};
use crate::tokens::Tokens;
use crate::wit::{ReasoningStyle, Settings};
use plan::Plan;
use turn::Turn;

/// Reads the forms and the reasoning style that a dialect names.
pub(crate) struct Forms;

fn chosen_style(rules: &Rules, settings: &Settings) -> Result<&'static Reasoning, String> {
    let Some(name) = &settings.reasoning_style else {
        return Ok(rules.reasoning);
    };
    reasoning::style(name).ok_or_else(|| ["no reasoning style is named `", name, "`"].concat())
}

impl Interpreter for Forms {
    fn markup(&self, rules: &Rules, settings: &Settings) -> Result<String, String> {
        let mut patterns = chosen_style(rules, settings)?.patterns();
        for markers in rules.forms.iter().map(|form| form.markers()) {
            patterns.extend([markers.openers, markers.closers, markers.inner].concat());
        }
        Ok(patterns.join("\n"))
    }

    fn compile(
        &self,
        rules: &Rules,
        settings: &Settings,
        tokens: Tokens,
    ) -> Result<Rc<dyn Program>, String> {
        let reasoning = chosen_style(rules, settings)?;
        Ok(Rc::new(Plan::new(rules, reasoning, settings, tokens)))
    }

    fn reasoning_styles(&self) -> Vec<ReasoningStyle> {
        reasoning::describe_styles()
    }
}

impl Program for Plan {
    fn lexicon(&self) -> Rc<Lexicon> {
        Rc::clone(&self.lexicon)
    }

    fn start(self: Rc<Self>, reader: Rc<Reader>, reasoning_open: bool) -> Running {
        Box::pin(async move { Turn::new(&reader, &self).read(reasoning_open).await })
    }
}
