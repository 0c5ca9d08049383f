//! `hf`: whatever format a checkpoint's `response_template` describes.
//!
//! transformers' `parse_response` defines what a template means. Where it would lose text, fail on a
//! slip or complete a call that was cut off, the rules of every other dialect hold instead.

mod calls;
mod regex;
mod tags;
mod template;
mod turn;

use std::rc::Rc;

use template::Template;
use toolsift_sdk::interpreter::{Interpreter, Program, Rules, Running};
use toolsift_sdk::reasoning::{MISTRAL_BLOCK, Reasoning, THINK_BLOCK, THOUGHT_BLOCK};
use toolsift_sdk::wit::{ReasoningStyle, Settings};
use toolsift_sdk::{Dialect, Lexicon, Reader, Tokens};

struct ResponseTemplate;

impl Interpreter for ResponseTemplate {
    fn markup(&self, _: &Rules, settings: &Settings) -> Result<String, String> {
        Ok(Template::from_options(&settings.options)?.literals())
    }

    fn compile(
        &self,
        _: &Rules,
        settings: &Settings,
        tokens: Tokens,
    ) -> Result<Rc<dyn Program>, String> {
        Ok(Rc::new(Compiled {
            template: Template::from_options(&settings.options)?,
            lexicon: Rc::new(Lexicon::new(tokens)),
        }))
    }

    /// Other servers want the parser's name given for reasoning too.
    fn reasoning_styles(&self) -> Vec<ReasoningStyle> {
        vec![ReasoningStyle {
            name: "hf".into(),
            aliases: vec!["response_template".into()],
            markers: Vec::new(),
        }]
    }
}

struct Compiled {
    template: Template,
    lexicon: Rc<Lexicon>,
}

impl Program for Compiled {
    fn lexicon(&self) -> Rc<Lexicon> {
        Rc::clone(&self.lexicon)
    }

    fn start(self: Rc<Self>, reader: Rc<Reader>, reasoning_open: bool) -> Running {
        Box::pin(async move { turn::Turn::read(&reader, &self.template, reasoning_open).await })
    }
}

const DIALECTS: &[Dialect] = &[Dialect::new("hf", &[])
    .interpreter(&ResponseTemplate)
    .aliases(&["response_template"])
    .models("Any whose tokenizer_config.json has a response_template")
    // Only for hosts to tell whether a prompt ends inside reasoning.
    .reasoning(&Reasoning::new(&[
        THINK_BLOCK,
        THOUGHT_BLOCK,
        MISTRAL_BLOCK,
    ]))
    .fallback()];

toolsift_sdk::export!(DIALECTS);
