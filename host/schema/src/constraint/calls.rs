//! The grammar of calls, from a parser's framing and the tools' schemas.

use toolsift_stream::Framing;

use super::json::{JsonRules, Layout};
use super::markup::Markup;
use super::{Fit, Requirements, arguments};
use crate::Schema;
use crate::branch::Count;
use crate::grammar::{EMPTY, Grammar, RuleId};

const MAX_INDEX_DIGITS: u64 = 6;

/// Which calls a rule is for.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls<'a> {
    /// The tool of the first call, if that is settled.
    pub first: Option<&'a str>,
    pub fit: Fit,
    /// How many bytes of the opening another rule has matched.
    pub skipped: usize,
}

impl Calls<'_> {
    /// Everything from `calls-open` to `calls-close`. There is no rule if a tool takes values that
    /// the format writes in a syntax of its own.
    pub(super) fn rule(self, grammar: &mut Grammar, requirements: &Requirements) -> Option<RuleId> {
        let Requirements {
            request,
            schemas,
            format,
            tokens,
            ..
        } = *requirements;
        let (framing, markup) = (format.framing.as_deref()?, Markup(tokens));
        let open = Schema::open();
        let mut json = JsonRules::new(grammar, Layout::Line, &open);
        let opening = format!("{}{}", framing.calls_open, framing.call_open);
        let is_parallel = request.allows_many_calls() && framing.parallel;
        let (mut first, mut later) = (Vec::new(), Vec::new());
        let tools = request.callable_tools();
        let mut names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        names.extend(self.first.filter(|name| !names.contains(name)));
        for name in names {
            let may_be_first = self.first.is_none_or(|first| first == name);
            if !may_be_first && !is_parallel {
                continue;
            }
            let is_free = self.fit == Fit::Syntax && may_be_first;
            json.switch_to(schemas.tool(name).filter(|_| !is_free).unwrap_or(&open));
            let arguments = match arguments::rule(&mut json, markup, framing) {
                // A call that is being mended does not depend on what other tools take.
                None if !may_be_first => continue,
                arguments => arguments?,
            };
            let mut call = |open| call(json.grammar, markup, framing, open, name, arguments);
            first.extend(may_be_first.then(|| call(&opening[self.skipped..])));
            later.push(call(&framing.call_open));
        }
        json.finish();

        let mut more = EMPTY;
        if is_parallel {
            let next = [
                markup.text(grammar, &framing.call_separator),
                grammar.choice(later),
            ];
            let next = grammar.sequence(next);
            more = grammar.repeat(next, Count::ANY);
        }
        let parts = [
            grammar.choice(first),
            more,
            markup.text(grammar, &framing.calls_close),
        ];
        Some(grammar.sequence(parts))
    }
}

fn call(
    grammar: &mut Grammar,
    markup: Markup,
    framing: &Framing,
    open: &str,
    name: &str,
    arguments: RuleId,
) -> RuleId {
    let digit = grammar.class([('0', '9')]);
    let index = grammar.repeat(digit, Count::between(1, MAX_INDEX_DIGITS));
    let mut parts = Vec::new();
    for text in open.split("{index}") {
        parts.extend([
            index,
            markup.opening(grammar, &text.replace("{name}", name)),
        ]);
    }
    parts.extend([arguments, markup.text(grammar, &framing.call_close)]);
    grammar.sequence(parts.into_iter().skip(1))
}
