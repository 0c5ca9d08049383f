//! Makes a turn obey `tool_choice`, `strict` and `response_format`: by a grammar where the format
//! and the generator allow one, else by writing the turn's opening into the prompt.

mod calls;
mod gbnf;
mod grammar;
mod integers;
mod lark;
mod masks;

use std::sync::Arc;

use serde_json::Value;
use toolsift_api::Request;
use toolsift_stream::{Framing, ReasoningMarkers};
use toolsift_template::{ControlTokens, Format, Piece, ends_with_marker, fixed_start};

use self::grammar::{Grammar, JsonLayout, Rule, RuleId};
pub use self::masks::{MaskCompiler, Masks};

/// Shorter text, such as a bracket, is too common in prose to mean that a call begins.
const MIN_TRIGGER_BYTES: usize = 6;

/// A grammar for a turn's whole output.
#[derive(Clone, Debug)]
pub struct Constraint {
    grammar: Arc<Grammar>,
    root: RuleId,
}

impl Constraint {
    /// The grammar in GBNF, which llama-server, vLLM and SGLang all read.
    pub fn gbnf(&self) -> String {
        gbnf::write(&self.grammar, self.root)
    }
}

/// What one request asks of one format.
pub struct Requirements<'a> {
    /// The request.
    pub request: &'a Request,
    /// How the model marks its output.
    pub format: &'a Format,
    /// The model's control tokens.
    pub tokens: &'a ControlTokens,
    /// The reasoning block that the prompt ends in.
    pub open_reasoning: Option<&'a ReasoningMarkers>,
    /// The rendered conversation.
    pub prompt: &'a str,
}

impl Requirements<'_> {
    /// The grammar. There is none if nothing is required, or if the format's calls cannot be described.
    pub fn constraint(&self) -> Option<Constraint> {
        let request = self.request;
        let mut grammar = Grammar::default();
        let body = match request.response_format.schema() {
            _ if request.requires_call() => self.calls(&mut grammar, 0)?,
            Some(schema) if request.offered_tools().is_empty() => self.answer(&mut grammar, schema),
            Some(schema) => {
                let options = [
                    self.answer(&mut grammar, schema),
                    self.calls(&mut grammar, 0)?,
                ];
                grammar.choice(options)
            }
            None if request.offered_tools().iter().any(|tool| tool.strict) => {
                self.prose_or_calls(&mut grammar)?
            }
            None => return None,
        };
        let space = grammar.run_of(r"[ \n]", 0, Some(4));
        let reasoning = self.reasoning(&mut grammar, space);
        let root = grammar.sequence([reasoning, space, body]);
        Some(Constraint {
            grammar: Arc::new(grammar),
            root,
        })
    }

    fn reasoning(&self, grammar: &mut Grammar, space: RuleId) -> RuleId {
        if let Some(open) = self.open_reasoning {
            return grammar.add(Rule::ProseThrough(open.close.clone()));
        }
        // A model that does not reason would use a block to write prose, and never close it.
        let may_open = |pair: &&ReasoningMarkers| {
            let is_over = ends_with_marker(self.prompt, &pair.close);
            self.format.reasons && !pair.open.is_empty() && !is_over
        };
        let Some(usual) = self.format.reasoning.first().filter(may_open) else {
            return grammar.text("");
        };
        let (open, rest) = (
            grammar.text(&usual.open),
            grammar.add(Rule::ProseThrough(usual.close.clone())),
        );
        let block = grammar.sequence([space, open, rest]);
        grammar.optional(block)
    }

    fn answer(&self, grammar: &mut Grammar, schema: Value) -> RuleId {
        let document = grammar.add_document(&schema);
        let json = grammar.add(Rule::Json {
            schema,
            document,
            layout: JsonLayout::Free,
        });
        grammar.between(&self.format.answer_opening, json, "")
    }

    fn calls(&self, grammar: &mut Grammar, skipped: usize) -> Option<RuleId> {
        let (framing, tools) = (self.format.framing.as_ref()?, self.request.callable_tools());
        calls::calls(
            grammar,
            framing,
            &tools,
            self.request.allows_many_calls(),
            skipped,
        )
    }

    /// Free text, which turns into calls if the marker that starts them appears.
    fn prose_or_calls(&self, grammar: &mut Grammar) -> Option<RuleId> {
        let (trigger, end) = self.trigger(self.format.framing.as_ref()?)?;
        let parts = [
            grammar.add(Rule::ProseThrough(trigger.clone())),
            self.calls(grammar, end)?,
        ];
        let options = [
            grammar.sequence(parts),
            grammar.add(Rule::ProseWithout(trigger)),
        ];
        Some(grammar.choice(options))
    }

    /// The first marker of calls and where it ends in their opening, if nothing else starts with it.
    fn trigger(&self, framing: &Framing) -> Option<(String, usize)> {
        let opening = format!("{}{}", framing.calls_open, fixed_start(&framing.call_open));
        let token = self.tokens.split(&opening).iter().find_map(Piece::token);
        let first_word = || {
            opening
                .trim_start()
                .split([' ', '\n', '{'])
                .next()
                .filter(|word| word.len() >= MIN_TRIGGER_BYTES)
        };
        let trigger = token
            .and_then(|id| self.tokens.text(id))
            .or_else(first_word)?;
        let mut other_openings = self
            .format
            .reasoning
            .iter()
            .map(|pair| &pair.open)
            .chain([&self.format.answer_opening]);
        let end = opening.find(trigger)? + trigger.len();
        (!other_openings.any(|other| other.contains(trigger))).then(|| (trigger.into(), end))
    }

    /// The start of the output, for the prompt to end with when no grammar can be had.
    pub fn forced_opening(&self) -> String {
        let request = self.request;
        let opening = match request.response_format.schema() {
            _ if request.requires_call() => self.call_opening(),
            Some(schema) if request.offered_tools().is_empty() && schema["type"] == "object" => {
                Some(format!("{}{{", self.format.answer_opening))
            }
            _ => None,
        };
        let close = self.open_reasoning.map_or("", |open| &open.close);
        // A space belongs to the token that follows it, which the model has yet to choose.
        opening
            .map(|opening| format!("{close}{}", opening.trim_end_matches(' ')))
            .unwrap_or_default()
    }

    fn call_opening(&self) -> Option<String> {
        let name = match self.request.callable_tools()[..] {
            [only] => Some(only.name.as_str()),
            _ => None,
        };
        let Some(framing) = &self.format.framing else {
            return Some(self.format.call_opening.clone()? + name.unwrap_or_default());
        };
        let call = match name {
            Some(name) => &framing.open_call(name, self.request.earlier_calls()),
            None => fixed_start(&framing.call_open),
        };
        Some(format!("{}{call}", framing.calls_open))
    }
}
