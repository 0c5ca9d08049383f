//! What reads a dialect's turns.

use std::pin::Pin;
use std::rc::Rc;

use crate::grammar::Grammar;
use crate::lexicon::Lexicon;
use crate::reader::Reader;
use crate::reasoning::Reasoning;
use crate::tokens::Tokens;
use crate::wit::{ReasoningStyle, Settings};

/// The reading of a turn. It waits for nothing but input, and ends only when the input has.
pub type Running = Pin<Box<dyn Future<Output = ()>>>;

/// What a dialect says about its turns.
#[derive(Clone, Copy)]
pub struct Rules {
    pub(crate) forms: &'static [&'static dyn Grammar],
    pub(crate) reasoning: &'static Reasoning,
    pub(crate) calls_in_reasoning: bool,
}

/// Reads whole turns. Only a format that is not known before a stream opens needs one of its own.
pub trait Interpreter {
    /// Text that holds every marker. The added tokens that occur in it become marker tokens.
    fn markup(&self, rules: &Rules, settings: &Settings) -> Result<String, String>;

    /// Works out all that streams with these settings share. Of the tool list, it may depend only
    /// on whether that is absent or empty.
    fn compile(
        &self,
        rules: &Rules,
        settings: &Settings,
        tokens: Tokens,
    ) -> Result<Rc<dyn Program>, String>;

    /// The styles that it takes in place of a dialect's own.
    fn reasoning_styles(&self) -> Vec<ReasoningStyle>;
}

/// A compiled dialect.
pub trait Program {
    /// Its tags and marker tokens.
    fn lexicon(&self) -> Rc<Lexicon>;

    /// Starts to read a turn from `reader`.
    fn start(self: Rc<Self>, reader: Rc<Reader>, reasoning_open: bool) -> Running;
}
