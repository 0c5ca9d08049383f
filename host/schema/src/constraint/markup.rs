//! The rules for a format's markup, and for text that runs up to a marker.

use toolsift_template::{ControlTokens, Piece};

use crate::branch::Count;
use crate::grammar::{ANY_CHARACTER, ANY_TEXT, EMPTY, Grammar, NOTHING, Rule, RuleId};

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

    /// One lexeme of `text` that does not hold `marker`. A token ends a lexeme by itself.
    fn without(self, grammar: &mut Grammar, text: RuleId, marker: &str) -> RuleId {
        let (start, rest) = self.split(marker);
        let token = rest.first().and_then(Piece::token);
        let spelt = token.and_then(|id| self.0.text(id)).unwrap_or_default();
        let marker = grammar.text(&format!("{start}{spelt}"));
        let holds_marker = grammar.sequence([ANY_TEXT, marker, ANY_TEXT]);
        let clear = grammar.except(text, holds_marker);
        let either = grammar.either(if token.is_some() { text } else { clear }, clear);
        grammar.lexeme(either)
    }

    /// The regular rule `text`, and then the first `marker`.
    pub(super) fn through(self, grammar: &mut Grammar, text: RuleId, marker: &str) -> RuleId {
        let (start, rest) = self.split(marker);
        let start = grammar.text(start);
        let text = grammar.sequence([text, start]);
        if marker.is_empty() {
            return grammar.lexeme(text);
        }
        if rest.is_empty() {
            let goes_on = grammar.sequence([ANY_TEXT, start, ANY_CHARACTER, ANY_TEXT]);
            let text = grammar.except(text, goes_on);
            return grammar.lexeme(text);
        }
        let parts = [
            self.without(grammar, text, marker),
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
            self.without(grammar, ANY_TEXT, marker),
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
        let run = [self.without(grammar, ANY_TEXT, marker), token];
        let run = grammar.sequence(run);
        let runs = grammar.repeat(run, Count::ANY);
        grammar.either(runs, EMPTY)
    }
}
