//! Makes a turn obey `tool_choice`, `strict` and `response_format`: by a grammar where the format
//! and the generator allow one, else by writing the turn's opening into the prompt.

mod arguments;
mod calls;
mod characters;
mod formats;
mod json;
mod markup;
mod masks;
mod numbers;
mod patterns;
mod strings;

use std::sync::Arc;

use serde_json::Value;
use toolsift_api::Request;
use toolsift_stream::{Framing, ReasoningMarkers};
use toolsift_template::{ControlTokens, Format, Piece, dumps, ends_with_marker, fixed_start};

use self::calls::Calls;
use self::json::{JsonRules, Layout};
use self::markup::Markup;
pub use self::masks::{MaskCompiler, Masks};
use crate::branch::Count;
use crate::grammar::{EMPTY, Grammar, NOTHING, RuleId, gbnf};
use crate::reading::comparable;
use crate::{Branch, NodeId, Schema, Schemas};

/// Shorter text, such as a bracket, is too common in prose to mean that a call begins.
const MIN_TRIGGER_BYTES: usize = 6;

/// The most spaces and line breaks before a turn's reasoning, calls or answer.
const MAX_LEADING_SPACE: u64 = 4;

/// The work that may go into following written text through a grammar, and how much more for each
/// of its bytes.
const BASE_PREFIX_STEPS: usize = 2_000_000;
const PREFIX_STEPS_PER_BYTE: usize = 64;

/// A grammar for the output that is to be generated.
#[derive(Clone, Debug)]
pub struct Constraint {
    grammar: Arc<Grammar>,
    root: RuleId,
}

impl Constraint {
    fn new(grammar: Grammar, root: RuleId) -> Option<Self> {
        let grammar = Arc::new(grammar);
        (root != NOTHING).then_some(Self { grammar, root })
    }

    /// The grammar in GBNF, which llama-server, vLLM and SGLang all read.
    pub fn gbnf(&self) -> String {
        gbnf::write(Grammar::clone(&self.grammar), self.root)
    }

    /// What may follow `written`, which may end anywhere. Its members may be in any order, and its
    /// JSON may have any whitespace. There is none if no output can start so.
    pub fn after(&self, written: &str) -> Option<Self> {
        let mut grammar = Grammar::clone(&self.grammar);
        let steps = BASE_PREFIX_STEPS + PREFIX_STEPS_PER_BYTE * written.len();
        let root = grammar.deriver(steps).after(self.root, written)?;
        Self::new(grammar, root)
    }

    /// The same, but the JSON string or number that comes next is none of `values`, if it can be
    /// anything else.
    pub fn avoiding(&self, values: &[Value]) -> Self {
        let mut grammar = Grammar::clone(&self.grammar);
        let values: Vec<Value> = values
            .iter()
            .flat_map(|one| [one.clone(), comparable(one)])
            .collect();
        let unwanted = json::spellings(&mut grammar, &values);
        let root = grammar.avoiding(self.root, unwanted);
        Self::new(grammar, root).unwrap_or_else(|| self.clone())
    }
}

/// What a call's arguments are held to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// The tool's schema.
    #[default]
    Schema,
    /// Only the format's syntax.
    Syntax,
}

/// What the prompt has to say of `response_format`. A grammar needs no help, unless the model has to
/// choose between an answer and a call: one that knows of no answer's form would go on calling.
pub fn answer_instructions(request: &Request, has_grammar: bool) -> Option<String> {
    let lead = match request.offered_tools() {
        [] if has_grammar => return None,
        [] => "Answer",
        _ => "When you need no further tool call, answer",
    };
    let schema = dumps(&request.response_format.schema()?);
    Some(format!(
        "{lead} with nothing but JSON that matches this schema:\n{schema}"
    ))
}

/// What one request asks of one format.
pub struct Requirements<'a> {
    /// The request.
    pub request: &'a Request,
    /// Its schemas.
    pub schemas: &'a Schemas,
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
        let mut grammar = Grammar::new();
        let body = match self.schemas.answer() {
            _ if request.requires_call() => Calls::default().rule(&mut grammar, self)?,
            Some(schema) if request.offered_tools().is_empty() => self.answer(&mut grammar, schema),
            Some(schema) => {
                let options = [
                    self.answer(&mut grammar, schema),
                    Calls::default().rule(&mut grammar, self)?,
                ];
                grammar.choice(options)
            }
            None if request.offered_tools().iter().any(|tool| tool.strict) => {
                self.prose_or_calls(&mut grammar)?
            }
            None => return None,
        };
        let space = grammar.class([('\n', '\n'), (' ', ' ')]);
        let space = grammar.repeat(space, Count::between(0, MAX_LEADING_SPACE));
        let reasoning = self.reasoning(&mut grammar, space);
        let root = grammar.sequence([reasoning, space, body]);
        Constraint::new(grammar, root)
    }

    /// The grammar of calls alone, from the text that opens them. The first is to the tool `first`,
    /// if that is given. There is none if the format's calls cannot be described.
    pub fn calls(&self, first: Option<&str>, fit: Fit) -> Option<Constraint> {
        let mut grammar = Grammar::new();
        let skipped = 0;
        let root = Calls {
            first,
            fit,
            skipped,
        }
        .rule(&mut grammar, self)?;
        Constraint::new(grammar, root)
    }

    fn reasoning(&self, grammar: &mut Grammar, space: RuleId) -> RuleId {
        let markup = Markup(self.tokens);
        if let Some(open) = self.open_reasoning {
            return markup.prose_through(grammar, &open.close);
        }
        // A model that does not reason would use a block to write prose, and never close it.
        let may_open = |pair: &&ReasoningMarkers| {
            let is_over = ends_with_marker(self.prompt, &pair.close);
            self.format.reasons && !pair.open.is_empty() && !is_over
        };
        let Some(usual) = self.format.reasoning.first().filter(may_open) else {
            return EMPTY;
        };
        let open = markup.text(grammar, &usual.open);
        let rest = markup.prose_through(grammar, &usual.close);
        let block = grammar.sequence([space, open, rest]);
        grammar.optional(block)
    }

    fn answer(&self, grammar: &mut Grammar, schema: &Schema) -> RuleId {
        let mut json = JsonRules::new(grammar, Layout::Indented, schema);
        // If nothing fits the schema, validation has the last word.
        let value = match json.value(schema.root()) {
            NOTHING => json.value(NodeId::ANY),
            value => value,
        };
        json.finish();
        let opening = Markup(self.tokens).text(grammar, &self.format.answer_opening);
        grammar.sequence([opening, value])
    }

    /// Free text, which turns into calls if the marker that starts them appears.
    fn prose_or_calls(&self, grammar: &mut Grammar) -> Option<RuleId> {
        let (trigger, skipped) = self.trigger(self.format.framing.as_ref()?)?;
        let calls = Calls {
            skipped,
            ..Calls::default()
        };
        let markup = Markup(self.tokens);
        let parts = [
            markup.prose_through(grammar, &trigger),
            calls.rule(grammar, self)?,
        ];
        let options = [
            grammar.sequence(parts),
            markup.prose_without(grammar, &trigger),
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
        let is_object = |schema: &Schema| {
            let mut branches = schema.branches(schema.root()).iter();
            branches.all(|branch| matches!(branch, Branch::Object(_)))
        };
        let opening = match self.schemas.answer() {
            _ if request.requires_call() => self.call_opening(),
            Some(schema) if request.offered_tools().is_empty() && is_object(schema) => {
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
