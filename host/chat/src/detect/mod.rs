//! Finds a model's parser by behaviour: known calls go through its template, and the parser that
//! gives them back is the one.

mod markup;
mod samples;

use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value};
use toolsift_stream::{
    Catalog, Delta, FinishReason, Message, Options, Parser, ReasoningMarkers, ReasoningStyle,
};

use self::samples::{ANSWER, REASONING};
pub(crate) use self::samples::{Sample, Samples};
use crate::format::{self, is_reasoning_open};
use crate::{ChatTemplate, Error};

/// The parser for a model that matches no other.
const FALLBACK_PARSER: &str = "auto";

/// The parser that interprets a checkpoint's `response_template`.
const RESPONSE_TEMPLATE_PARSER: &str = "hf";

/// The parser for a chat template, and the evidence.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Detection {
    /// The parser's name.
    pub parser: String,
    /// A reasoning style to use with it, if the template's is not its own.
    pub reasoning_parser: Option<String>,
    /// Why it was chosen.
    pub basis: Basis,
    /// Whether it gave every argument back exactly. Some templates trim or mangle values.
    pub round_trip: bool,
    /// Whether the template writes the list of tools into the prompt.
    pub template_writes_tools: bool,
    /// The known calls, as the template writes them.
    pub rendered_calls: Option<String>,
    /// The other parsers that gave the calls back, the best first.
    pub also_matched: Vec<String>,
}

impl Detection {
    /// Whether nothing spoke for the parser, which is then the one that reads many formats.
    pub fn is_guess(&self) -> bool {
        matches!(self.basis, Basis::NoMatch | Basis::NoCalls)
    }
}

/// The parser's name, and the reason in words.
impl fmt::Display for Detection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.basis {
            Basis::Calls if self.round_trip => {
                "it gives back exactly the calls that the chat template writes"
            }
            Basis::Calls => {
                "it gives back the calls that the chat template writes, though not every value exactly"
            }
            Basis::ResponseTemplate => "the checkpoint describes its output in a response_template",
            Basis::NoMatch => {
                "no match: no parser gives back the calls that the chat template writes"
            }
            Basis::NoCalls => "no match: the chat template writes no calls",
        };
        write!(formatter, "{} ({reason})", self.parser)
    }
}

/// Why a parser was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// It gave back the calls that the template wrote.
    Calls,
    /// None did, but the checkpoint describes its output in a `response_template`.
    ResponseTemplate,
    /// The template writes calls, and no parser gave them back.
    NoMatch,
    /// The template writes no calls.
    NoCalls,
}

/// Picks the parser in `catalog` for a model with this template.
pub fn detect(template: &ChatTemplate, catalog: &Catalog) -> Result<Detection, Error> {
    detect_with(template, &Samples::new(template), catalog)
}

pub(crate) fn detect_with(
    template: &ChatTemplate,
    samples: &Samples,
    catalog: &Catalog,
) -> Result<Detection, Error> {
    let options = Options {
        tools: Some(format::parser_tools(&samples.tools)),
        dialect_options: format::dialect_options(template),
        ..Options::default()
    };
    let trial = Trial { samples, options };
    let mut matches: Vec<_> = catalog
        .parsers()
        .filter_map(|parser| trial.best_fit(parser))
        .collect();
    // The sort is stable, so of equals the earliest wins.
    matches.sort_by_key(|candidate| Reverse(candidate.fit));

    let described = template
        .response_template()
        .and_then(|_| catalog.find(RESPONSE_TEMPLATE_PARSER).ok());
    let best = matches
        .first()
        .filter(|best| best.fit.specific || described.is_none());
    let (parser, basis) = match (best, described) {
        (Some(best), _) => (best.parser.clone(), Basis::Calls),
        (None, Some(parser)) => (parser, Basis::ResponseTemplate),
        (None, None) if samples.calls.is_some() => (catalog.find(FALLBACK_PARSER)?, Basis::NoMatch),
        (None, None) => (catalog.find(FALLBACK_PARSER)?, Basis::NoCalls),
    };
    let style = best
        .and_then(|best| best.style)
        .or_else(|| trial.style_of_answer(&parser));
    let name = |parser: &Parser| parser.dialect().name.clone();
    let arguments = samples
        .expected
        .iter()
        .map(|(_, arguments)| arguments.len());
    Ok(Detection {
        reasoning_parser: style.map(|style| style.name.clone()),
        basis,
        round_trip: best.is_some_and(|best| best.fit.exact_arguments == arguments.sum::<usize>()),
        template_writes_tools: template.writes_tools(),
        rendered_calls: samples.calls.as_ref().map(|calls| calls.output.clone()),
        also_matched: matches
            .iter()
            .map(|other| name(other.parser))
            .filter(|other| *other != name(&parser))
            .collect(),
        parser: name(&parser),
    })
}

/// How well a parser read the sample. The fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    specific: bool,
    /// Comes before every measure that a plugin could game, so none takes a built-in's model.
    built_in: bool,
    exact_arguments: usize,
    reasoning_returned: bool,
    little_left_over: Reverse<usize>,
    /// The template's text is its framing to the byte.
    same_framing: bool,
    own_reasoning: bool,
}

struct Candidate<'a> {
    parser: &'a Parser,
    style: Option<&'a ReasoningStyle>,
    fit: Fit,
}

struct Trial<'a> {
    samples: &'a Samples,
    options: Options,
}

impl Trial<'_> {
    /// Tries the parser with its own reasoning style, and with each whose marker is in the sample.
    fn best_fit<'a>(&self, parser: &'a Parser) -> Option<Candidate<'a>> {
        let sample = self.samples.calls.as_ref()?;
        let styles = styles_in(parser, sample).map(Some).chain([None]);
        let candidates = styles.filter_map(|style| {
            Some(Candidate {
                parser,
                style,
                fit: self.fit(parser, style, sample)?,
            })
        });
        candidates.min_by_key(|candidate| Reverse(candidate.fit))
    }

    fn fit(&self, parser: &Parser, style: Option<&ReasoningStyle>, sample: &Sample) -> Option<Fit> {
        let (message, content_before_calls) = self.parse(parser, style, sample)?;
        let expected = &self.samples.expected;
        if message.tool_calls.len() != expected.len() {
            return None;
        }
        let mut exact_arguments = 0;
        for (call, (name, arguments)) in message.tool_calls.iter().zip(expected) {
            let returned: Map<String, Value> = serde_json::from_str(&call.arguments).ok()?;
            let exact = arguments
                .iter()
                .filter(|&(key, value)| returned.get(key) == Some(value))
                .count();
            if call.name != *name || exact == 0 {
                return None;
            }
            exact_arguments += exact;
        }

        let framing = parser.dialect().framing.as_ref();
        let calls: Vec<_> = expected
            .iter()
            .map(|(name, arguments)| (name.as_str(), arguments))
            .collect();
        let same_framing = framing.is_some_and(|framing| {
            sample
                .output
                .trim_end()
                .ends_with(framing.render(&calls).trim())
        });
        // Calls found amid unread markup are bare JSON inside some other parser's format.
        (!content_before_calls).then_some(Fit {
            specific: !parser.dialect().fallback,
            built_in: parser.is_builtin(),
            exact_arguments,
            reasoning_returned: message.reasoning.trim() == REASONING,
            little_left_over: Reverse(message.content.trim().len()),
            same_framing,
            own_reasoning: style.is_none(),
        })
    }

    /// A style that reads the reasoning of a plain answer, if the parser's own does not.
    fn style_of_answer<'a>(&self, parser: &'a Parser) -> Option<&'a ReasoningStyle> {
        let sample = self.samples.answer.as_ref()?;
        let reads = |style| {
            self.parse(parser, style, sample)
                .is_some_and(|(message, _)| message.content.trim() == ANSWER)
        };
        if !reads(None) {
            return styles_in(parser, sample).find(|&style| reads(Some(style)));
        }
        // Many templates leave reasoning out of past turns, but open a block for the next.
        let opens = |markers: &[ReasoningMarkers]| {
            markers.iter().any(|pair| {
                !pair.open.is_empty()
                    && is_reasoning_open(&sample.next_prompt, std::slice::from_ref(pair))
            })
        };
        let mut styles = parser.description().reasoning_styles.iter();
        styles.find(|style| opens(&style.markers) && !opens(&parser.dialect().reasoning))
    }

    /// Also says whether any content came before a call.
    fn parse(
        &self,
        parser: &Parser,
        style: Option<&ReasoningStyle>,
        sample: &Sample,
    ) -> Option<(Message, bool)> {
        let markers = style.map_or(&parser.dialect().reasoning, |style| &style.markers);
        let closes_unopened = |pair: &ReasoningMarkers| {
            sample
                .output
                .split_once(&pair.close)
                .is_some_and(|(before, _)| !before.contains(pair.open.trim()))
        };
        let options = Options {
            reasoning_open: is_reasoning_open(&sample.prompt, markers)
                || markers.iter().any(closes_unopened),
            reasoning_style: style.map(|style| style.name.clone()),
            ..self.options.clone()
        };
        let (mut message, mut content_before_calls) = (Message::default(), false);
        let mut add = |delta: Delta<&str>| {
            content_before_calls |=
                matches!(delta, Delta::CallStart { .. }) && !message.content.trim().is_empty();
            message.add(delta);
        };
        let mut stream = parser.open(&options).ok()?;
        stream.push_text(&sample.output).ok()?.for_each(&mut add);
        stream.finish(FinishReason::Stop).ok()?.for_each(&mut add);
        Some((message, content_before_calls))
    }
}

fn styles_in<'a>(parser: &'a Parser, sample: &Sample) -> impl Iterator<Item = &'a ReasoningStyle> {
    let is_in_sample = |style: &&ReasoningStyle| {
        style
            .markers
            .iter()
            .any(|pair| sample.output.contains(&pair.close))
    };
    parser
        .description()
        .reasoning_styles
        .iter()
        .filter(is_in_sample)
}
