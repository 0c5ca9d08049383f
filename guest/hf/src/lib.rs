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
use toolsift_sdk::reasoning::{MISTRAL_BLOCK, Reasoning, THINK_BLOCK, THOUGHT_BLOCK};
use toolsift_sdk::wit::{ReasoningStyle, Settings};
use toolsift_sdk::{Dialect, Interpreter, Reader, Running};

struct ResponseTemplate;

impl Interpreter for ResponseTemplate {
    fn markup(&self, _: &Dialect, settings: &Settings) -> Result<String, String> {
        Ok(Template::from_options(&settings.options)?.literals())
    }

    fn start(
        &self,
        _: &Dialect,
        settings: &Settings,
        reader: Reader,
    ) -> Result<(Rc<Reader>, Running), String> {
        let (template, reasoning_open) = (
            Template::from_options(&settings.options)?,
            settings.reasoning_open,
        );
        let reader = Rc::new(reader);
        let own = Rc::clone(&reader);
        Ok((
            reader,
            Box::pin(async move { turn::Turn::read(&own, &template, reasoning_open).await }),
        ))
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
