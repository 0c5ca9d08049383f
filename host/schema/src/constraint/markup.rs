//! The rules for a format's markup, and for text that runs up to a marker.

use toolsift_template::{ControlTokens, Piece};

use crate::branch::Count;
use crate::grammar::{ANY_CHARACTER, ANY_TEXT, EMPTY, Grammar, NOTHING, Rule, RuleId};

/// The work that may go into finding whether some text can start with a marker.
const PROBE_STEPS: usize = 100_000;

/// Makes rules in which a control token's text is that token, for an engine that can tell.
#[derive(Clone, Copy)]
pub(super) struct Markup<'a>(pub &'a ControlTokens);

impl Markup<'_> {
    pub(super) fn text(self, grammar: &mut Grammar, markup: &str) -> RuleId {
        self.pieces(grammar, &self.0.split(markup))
    }

    /// The opening of a call. One that is JSON may stand where an answer does, and llguidance's lexer
    /// never backs up, so its strings have to be lexemes as the answer's are.
    pub(super) fn opening(self, grammar: &mut Grammar, markup: &str) -> RuleId {
        let is_json = markup.trim_start().starts_with(['{', '[']);
        if !is_json || !markup.matches('"').count().is_multiple_of(2) {
            return self.text(grammar, markup);
        }
        let part = |(index, text): (usize, &str)| match index % 2 {
            0 => self.text(grammar, text),
            _ => {
                let string = grammar.text(&format!("\"{text}\""));
                grammar.lexeme(string)
            }
        };
        let parts: Vec<RuleId> = markup.split('"').enumerate().map(part).collect();
        grammar.sequence(parts)
    }

    fn pieces(self, grammar: &mut Grammar, pieces: &[Piece]) -> RuleId {
        let rule = |piece: &Piece| match *piece {
            Piece::Text(text) => grammar.text(text),
            Piece::Token(id) => {
                let token = grammar.add(Rule::Lark(format!("<[{id}]>")));
                let text = grammar.text(self.0.text(id).unwrap_or_default());
                grammar.either(token, text)
            }
        };
        let parts: Vec<RuleId> = pieces.iter().map(rule).collect();
        grammar.sequence(parts)
    }

    /// A marker's text before its first token, and the pieces from that token on.
    fn split<'m>(self, marker: &'m str) -> (&'m str, Vec<Piece<'m>>) {
        let mut pieces = self.0.split(marker);
        match pieces[..] {
            [Piece::Text(start), ..] => (start, pieces.split_off(1)),
            _ => ("", pieces),
        }
    }

    /// One lexeme of `text` and then `end`, that does not hold `marker`.
    fn without(self, grammar: &mut Grammar, text: RuleId, end: RuleId, marker: &str) -> RuleId {
        let (start, rest) = self.split(marker);
        let token = rest.first().and_then(Piece::token);
        let spelt = token.and_then(|id| self.0.text(id)).unwrap_or_default();
        let mut rule = excluding(grammar, [text, end], &format!("{start}{spelt}"), ANY_TEXT);
        // To llguidance no text holds a token.
        if token.is_some() {
            let whole = grammar.sequence([text, end]);
            rule = grammar.either(whole, rule);
        }
        grammar.lexeme(rule)
    }

    /// The regular rule `text`, and then the first `marker`.
    pub(super) fn through(self, grammar: &mut Grammar, text: RuleId, marker: &str) -> RuleId {
        if marker.is_empty() {
            return grammar.lexeme(text);
        }
        let (start, rest) = self.split(marker);
        let start = grammar.text(start);
        if rest.is_empty() {
            let more = grammar.sequence([ANY_CHARACTER, ANY_TEXT]);
            let rule = excluding(grammar, [text, start], marker, more);
            return grammar.lexeme(rule);
        }
        let parts = [
            self.without(grammar, text, start, marker),
            self.pieces(grammar, &rest),
        ];
        grammar.sequence(parts)
    }

    /// Any text up to and including the first `marker`.
    pub(super) fn prose_through(self, grammar: &mut Grammar, marker: &str) -> RuleId {
        let parts = [
            self.runs_with_tokens(grammar, marker),
            self.through(grammar, ANY_TEXT, marker),
        ];
        grammar.sequence(parts)
    }

    /// Any text without `marker`.
    pub(super) fn prose_without(self, grammar: &mut Grammar, marker: &str) -> RuleId {
        let parts = [
            self.runs_with_tokens(grammar, marker),
            self.without(grammar, ANY_TEXT, EMPTY, marker),
        ];
        grammar.sequence(parts)
    }

    /// Prose may hold any control token but the first of `marker`. To GBNF they are only text.
    fn runs_with_tokens(self, grammar: &mut Grammar, marker: &str) -> RuleId {
        let excluded = self.0.split(marker).iter().find_map(Piece::token);
        let ids: Vec<u32> = self
            .0
            .inner_ids()
            .filter(|&id| Some(id) != excluded)
            .collect();
        let runs = ids.chunk_by(|id, next| id + 1 == *next);
        let ranges: Vec<String> = runs
            .map(|run| format!("{}-{}", run[0], run[run.len() - 1]))
            .collect();
        let token = match ranges.is_empty() {
            true => NOTHING,
            false => grammar.add(Rule::Lark(format!("<[{}]>", ranges.join(",")))),
        };
        let run = [self.without(grammar, ANY_TEXT, EMPTY, marker), token];
        let run = grammar.sequence(run);
        let runs = grammar.repeat(run, Count::ANY);
        grammar.either(runs, EMPTY)
    }
}

/// `text` and then `end`, unless together they hold `marker` followed by `then`.
fn excluding(
    grammar: &mut Grammar,
    [text, end]: [RuleId; 2],
    marker: &str,
    then: RuleId,
) -> RuleId {
    let whole = grammar.sequence([text, end]);
    let unwanted = [ANY_TEXT, grammar.text(marker), then];
    let unwanted = grammar.sequence(unwanted);
    if text == ANY_TEXT || grammar.deriver(PROBE_STEPS).after(text, marker) == Some(NOTHING) {
        return grammar.except(whole, unwanted);
    }
    // GBNF may have room for only the first half. Text that could run past its marker would let the
    // model write anything after it, so that half is the marker's.
    let any = grammar.sequence([ANY_TEXT, end]);
    let clear = grammar.except(any, unwanted);
    grammar.both(clear, whole)
}
