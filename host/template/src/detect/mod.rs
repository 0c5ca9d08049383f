//! Finds a model's parser by behaviour: known calls go through its template, and the parser that
//! gives them back is the one.

mod markup;
mod samples;
mod trial;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use toolsift_api::Error;
use toolsift_stream::{Catalog, Parser};

pub use self::samples::Samples;
use self::trial::Trial;
use crate::template::ChatTemplate;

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
    /// Whether no parser matched, so that `auto` is used.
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
            Basis::Instructions => "the chat template tells the model to write its format",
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
    /// The template writes no calls, but its instructions show the parser's markup.
    Instructions,
    /// The template writes calls, and no parser gave them back.
    NoMatch,
    /// The template writes no calls.
    NoCalls,
}

/// Picks the parser in `catalog` for a model with this template.
pub fn detect(template: &ChatTemplate, catalog: &Catalog) -> Result<Detection, Error> {
    detect_with(template, &Samples::new(template), catalog)
}

/// The same, with samples that were rendered before.
pub fn detect_with(
    template: &ChatTemplate,
    samples: &Samples,
    catalog: &Catalog,
) -> Result<Detection, Error> {
    let trial = Trial::new(template, samples);
    let mut matches = trial.candidates(catalog);
    if !matches
        .iter()
        .any(|candidate| candidate.score.specific && candidate.score.built_in)
    {
        matches.extend(trial.with_tags_as_tokens().candidates(catalog));
    }
    // The sort is stable, so of equals the earliest wins.
    matches.sort_by_key(|candidate| Reverse(candidate.score));

    let mut listed = BTreeSet::new();
    matches.retain(|candidate| listed.insert(&candidate.parser.dialect().name));

    let described = template
        .response_template()
        .and_then(|_| catalog.find(RESPONSE_TEMPLATE_PARSER).ok());
    let best = matches
        .first()
        .filter(|best| best.score.specific || described.is_none());
    let (parser, basis) = match (best, described) {
        (Some(best), _) => (best.parser.clone(), Basis::Calls),
        (None, Some(parser)) => (parser, Basis::ResponseTemplate),
        (None, None) if template.writes_calls() => (catalog.find(FALLBACK_PARSER)?, Basis::NoMatch),
        (None, None) => match instructed_parser(samples, catalog) {
            Some(parser) => (parser.clone(), Basis::Instructions),
            None => (catalog.find(FALLBACK_PARSER)?, Basis::NoCalls),
        },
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
        round_trip: best.is_some_and(|best| best.score.exact_arguments == arguments.sum::<usize>()),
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

/// The parser of whose markup the template's instructions show the most.
fn instructed_parser<'a>(samples: &Samples, catalog: &'a Catalog) -> Option<&'a Parser> {
    let specific = catalog
        .parsers()
        .filter(|parser| !parser.dialect().fallback);
    let shown = specific.filter_map(|parser| {
        let length = samples.instructed_length(parser.dialect().framing.as_ref()?)?;
        Some((parser, (parser.is_builtin(), length)))
    });
    Some(shown.min_by_key(|&(_, score)| Reverse(score))?.0)
}
