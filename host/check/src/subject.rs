//! A parser under one set of options, and what is known of its format.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use toolsift_stream::{Error, Options, Parser, Vocabulary};

use crate::generate::{self, Generator, PARAMETERS, TOOL_NAMES};
use crate::invariants::examine;
use crate::shrink::smallest_failure;
use crate::turn::Turn;
use crate::{Case, Finding, Sample, Verdict, markers, properties, timing};

/// How many well-formed turns [`Subject::examples`] adds to the cases.
const EXAMPLE_TURNS: usize = 12;

/// A parser under one set of dialect options, with the cases that use them.
pub struct Subject {
    pub(crate) parser: Parser,
    pub(crate) cases: Vec<Case>,
    /// Pieces of the format's markup, and the single markers in them.
    pub(crate) markup: Vec<String>,
    pub(crate) markers: Vec<String>,
    options: Options,
    vocabulary: Arc<Vocabulary>,
}

impl Subject {
    /// One subject for each value of `options` among the parser's cases, or one with none.
    pub fn all(parser: &Parser, cases: &[Case]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<Case>>::new();
        for case in cases.iter().filter(|case| case.is_for(parser)) {
            groups
                .entry(case.sample.options.dialect_options.clone())
                .or_default()
                .push(case.clone());
        }
        if groups.is_empty() {
            groups.insert(None, Vec::new());
        }
        groups
            .into_iter()
            .map(|(options, cases)| Self::new(parser.clone(), options, cases))
            .collect()
    }

    fn new(parser: Parser, dialect_options: Option<String>, cases: Vec<Case>) -> Self {
        let fill = |text: &str| {
            let slots = [
                ("{name}", TOOL_NAMES[0]),
                ("{index}", "0"),
                ("{key}", PARAMETERS[0].0),
                ("{type}", PARAMETERS[0].1),
            ];
            slots.iter().fold(text.to_owned(), |text, (slot, word)| {
                text.replace(slot, word)
            })
        };
        let mut described = markers::described_markup(parser.dialect());
        // Where options define the format, its markers are among them.
        described.extend(dialect_options.as_deref());
        let markers = markers::find(described.iter().copied());
        let markup = markers::described_markup(parser.dialect())
            .into_iter()
            .map(fill)
            .collect();
        Self {
            vocabulary: Arc::new(markers::vocabulary(&markers)),
            options: Options {
                tools: Some(generate::tools()),
                dialect_options,
                ..Options::default()
            },
            parser,
            cases,
            markup,
            markers,
        }
    }

    /// The dialect's name, and which case gives its options, if it has any.
    pub fn title(&self) -> String {
        let name = &self.parser.dialect().name;
        match self
            .cases
            .first()
            .filter(|_| self.options.dialect_options.is_some())
        {
            Some(case) => format!("{name}, with the options of case {}", case.id),
            None => name.clone(),
        }
    }

    /// Checks the cases, then each property on `rounds` inputs. A seed always gives the same inputs.
    pub fn check_rules(&self, seed: u64, rounds: usize) -> Vec<Finding> {
        match self.parser.open(&self.options) {
            Ok(_) => properties::check_all(self.generator(seed), rounds),
            Err(error) if self.needs_options(&error) => {
                vec![Finding::new(
                    "opening",
                    Verdict::Skipped,
                    format!("give it cases with `options`: {error}"),
                )]
            }
            Err(error) => vec![Finding::new("opening", Verdict::Failed, error.to_string())],
        }
    }

    /// A dialect with no frame of its own may have to be told its format.
    fn needs_options(&self, error: &Error) -> bool {
        matches!(error, Error::Refused { .. })
            && self.cases.is_empty()
            && self.parser.dialect().framing.is_none()
    }

    /// Checks that time is linear in the input, and measures it. This takes up to some seconds.
    pub fn check_time(&self) -> Vec<Finding> {
        match self.parser.open(&self.options) {
            Ok(_) => vec![timing::linearity(self), timing::speed(self)],
            Err(_) => Vec::new(),
        }
    }

    /// Checks what must hold for any input, and shrinks `sample` if it does not.
    pub fn check_sample(&self, check: &'static str, sample: Sample) -> Result<(), Finding> {
        match smallest_failure(sample, |sample| examine(&self.parser, sample).map(drop)) {
            Some((sample, violation)) => {
                Err(violation.finding(check, sample.to_line(&self.parser)))
            }
            None => Ok(()),
        }
    }

    /// Inputs for a fuzzer to start from: the cases, and some well-formed turns.
    pub fn examples(&self) -> Vec<Sample> {
        let mut generator = self.generator(0);
        let turns = (0..EXAMPLE_TURNS).map(|_| self.turn_sample(&generator.turn()));
        self.cases
            .iter()
            .map(|case| case.sample.clone())
            .chain(turns)
            .collect()
    }

    /// A vocabulary of single bytes, in which the format's markers are added tokens.
    pub fn vocabulary(&self) -> Arc<Vocabulary> {
        self.vocabulary.clone()
    }

    fn generator(&self, seed: u64) -> Generator<'_> {
        // Each dialect gets inputs of its own, as many share their code.
        let name = self.title().into_bytes();
        let seed = name.iter().fold(seed, |seed, &byte| {
            seed.wrapping_mul(31).wrapping_add(byte.into())
        });
        Generator {
            subject: self,
            rng: Rng::with_seed(seed),
        }
    }

    pub(crate) fn sample(&self, text: String) -> Sample {
        Sample {
            chunks: vec![text],
            options: self.options.clone(),
            ..Sample::default()
        }
    }

    pub(crate) fn turn_sample(&self, turn: &Turn) -> Sample {
        let mut sample = self.sample(turn.render(self.parser.dialect()));
        sample.options.reasoning_open = turn.reasoning_open;
        sample
    }
}
