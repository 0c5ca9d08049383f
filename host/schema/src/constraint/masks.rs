//! Turns a constraint into token masks, with llguidance.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, SimpleVob, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use toolsift_api::Error;
use toolsift_template::Model;

use super::Constraint;
use crate::grammar::Grammar;
use crate::grammar::lark::{self, Detail};

/// llguidance's own limits end a turn at a few hundred optional members or alternatives. These
/// many times as much allows any schema that a model's context can hold.
const LIMIT_FACTOR: usize = 50;

/// Compiles constraints for one vocabulary.
pub struct MaskCompiler {
    factory: ParserFactory,
}

impl MaskCompiler {
    /// Indexes the vocabulary, which takes a moment.
    pub fn new(model: &Model) -> Result<Self, Error> {
        let end_ids: Vec<u32> = model
            .control_tokens()
            .end_ids()
            .iter()
            .copied()
            .filter(|&id| model.vocabulary().bytes(id).is_some())
            .collect();
        let &first_end = end_ids
            .first()
            .ok_or_else(|| Error::Model("the model names no end-of-turn token".into()))?;
        let size = model.vocabulary().size() as u32;
        // No text in a grammar matches a marked token, so only a marker's own id is that marker.
        let bytes = |id| {
            let is_marked = model.control_tokens().text(id).is_some() || end_ids.contains(&id);
            let mark: &[u8] = if is_marked {
                &[TokTrie::SPECIAL_TOKEN_MARKER]
            } else {
                &[]
            };
            [mark, model.vocabulary().bytes(id).unwrap_or_default()].concat()
        };
        let trie = TokTrie::from(
            &TokRxInfo::new(size, first_end),
            &(0..size).map(bytes).collect::<Vec<_>>(),
        );
        // An approximate tokenizer leaves it to the model how forced text is cut into tokens.
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie.with_eos_tokens(&end_ids)));
        let mut factory = ParserFactory::new_simple(&environment)
            .map_err(|error| Error::Model(error.to_string()))?;
        factory.quiet();
        let limits = factory.limits_mut();
        limits.max_items_in_row *= LIMIT_FACTOR;
        limits.step_max_items *= LIMIT_FACTOR;
        limits.step_lexer_fuel *= LIMIT_FACTOR as u64;
        limits.initial_lexer_fuel *= LIMIT_FACTOR as u64;
        limits.verbose_errors = false;
        Ok(Self { factory })
    }

    /// If the schemas are too much for llguidance, the values in them are left to validation.
    pub fn compile(&self, constraint: &Constraint) -> Result<Masks, Error> {
        let parser = |detail| {
            let grammar = Grammar::clone(&constraint.grammar);
            let text =
                lark::write(grammar, constraint.root, detail).ok_or("it nests too deeply")?;
            let parser = self.factory.create_parser(TopLevelGrammar::from_lark(text));
            parser.map_err(|error| first_line(&error))
        };
        let parser = parser(Detail::Full)
            .or_else(|_| parser(Detail::Outline))
            .map_err(|cause: String| {
                Error::invalid(
                    "tools",
                    format!("no grammar can be made of the request's schemas: {cause}"),
                )
            })?;
        Ok(Masks {
            matcher: Matcher::new(Ok(parser)),
            mask: SimpleVob::new(),
        })
    }
}

/// Follows one output through a grammar.
#[derive(Clone)]
pub struct Masks {
    matcher: Matcher,
    mask: SimpleVob,
}

impl Masks {
    /// The tokens that may come next: token `t` is bit `t % 32` of word `t / 32`.
    pub fn allowed(&mut self) -> Result<&[u32], String> {
        self.mask = self
            .matcher
            .compute_mask_or_eos()
            .map_err(|error| first_line(&error))?;
        Ok(self.mask.as_slice())
    }

    /// Moves on by a token that does not end the turn.
    pub fn accept(&mut self, token: u32) -> Result<(), String> {
        self.matcher
            .consume_token(token)
            .map_err(|error| first_line(&error))
    }
}

/// llguidance appends the whole grammar and the output to its errors.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
