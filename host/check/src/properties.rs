//! The rules that a parser's messages must keep, each tried on many inputs.

use fastrand::Rng;
use serde_json::Map;
use toolsift_stream::{Delta, Error, FinishReason, Message};

use crate::case::Expected;
use crate::finding::Violation;
use crate::generate::{Generator, PARAMETERS, TOOL_NAMES};
use crate::invariants::examine;
use crate::sample::Cuts;
use crate::shrink::smallest_failure;
use crate::turn::Turn;
use crate::{Case, Finding, Sample, Subject, Verdict, slips};

/// How many random chunkings each case is read in.
const CASE_CHUNKINGS: usize = 12;
/// The length of a string argument that must stream, and how much of it may be held at its end.
const STREAMED_BYTES: usize = 4096;
const HELD_BYTES: usize = 256;
const STREAMING: &str = "streaming";
pub(crate) const NO_FRAMING: &str = "it does not describe how its calls are written (`framing`)";

/// A rule about well-formed turns.
pub(crate) struct Property {
    pub name: &'static str,
    pub inputs: &'static str,
    /// Makes the input for a turn, and says what it should give.
    pub make_input: fn(&Subject, &Turn, &mut Rng) -> (Sample, Expected),
    pub judge: fn(&Expected, &Message) -> Result<(), Violation>,
}

pub(crate) const ROUND_TRIP: Property = Property {
    name: "round trip",
    inputs: "well-formed turns",
    make_input: |subject, turn, rng| {
        (
            subject.turn_sample(turn).cut_at_random(rng),
            turn.expected(),
        )
    },
    judge: Expected::check,
};

const PLAIN_TEXT: Property = Property {
    name: "plain text",
    inputs: "texts with no markup",
    ..ROUND_TRIP
};

const MARKER_TOKENS: Property = Property {
    name: "marker tokens",
    inputs: "turns whose markers are tokens",
    make_input: |subject, turn, _| {
        let mut sample = subject.turn_sample(turn);
        sample.options.vocabulary = Some(subject.vocabulary());
        (sample, turn.expected())
    },
    judge: Expected::check,
};

const SPELT_MARKERS: Property = Property {
    name: "spelt markers",
    inputs: "turns whose markers are spelt with ordinary tokens",
    make_input: |subject, turn, _| {
        let mut sample = subject.turn_sample(turn);
        let text = sample.text();
        sample.chunks = text.split_inclusive(['<', '[']).map(String::from).collect();
        sample.options.vocabulary = Some(subject.vocabulary());
        (
            sample,
            Expected {
                content: text,
                ..Expected::default()
            },
        )
    },
    judge: Expected::check,
};

const CUT_OFF: Property = Property {
    name: "cut-off calls",
    inputs: "turns that end at the token limit",
    make_input: |subject, turn, rng| {
        let mut sample = subject.turn_sample(turn);
        let text = &mut sample.chunks[0];
        text.truncate(text.floor_char_boundary((rng.f64() * text.len() as f64) as usize));
        sample.finish = FinishReason::Length;
        (sample.cut_at_random(rng), turn.expected())
    },
    judge: |whole, message| {
        let mut complete = message
            .tool_calls
            .iter()
            .enumerate()
            .filter(|(_, call)| call.complete);
        if complete.all(|(index, call)| {
            whole
                .tool_calls
                .get(index)
                .is_some_and(|whole| whole.is(call))
        }) {
            return Ok(());
        }
        Err(whole.violation("a call that was cut off is reported complete", message))
    },
};

pub(crate) fn check_all(mut generator: Generator<'_>, rounds: usize) -> Vec<Finding> {
    let generator = &mut generator;
    let subject = generator.subject;
    let mut findings = vec![check_cases(subject, &mut generator.rng)];
    findings.push(check_plain_text(generator, rounds));
    if subject.parser.dialect().framing.is_some() {
        findings.extend(
            [ROUND_TRIP, CUT_OFF]
                .map(|property| property.check(generator, rounds, Generator::turn)),
        );
        findings.push(check_marker_tokens(generator, rounds));
        findings.push(check_spelt_markers(generator, rounds));
        findings.push(check_streaming(subject));
    } else {
        let properties = [ROUND_TRIP, CUT_OFF, MARKER_TOKENS, SPELT_MARKERS];
        let checks = properties
            .map(|property| property.name)
            .into_iter()
            .chain([STREAMING]);
        findings.extend(checks.map(|check| Finding::new(check, Verdict::Skipped, NO_FRAMING)));
    }
    findings.push(check_samples(
        "damaged output",
        generator,
        2 * rounds,
        Generator::damaged,
    ));
    findings.push(check_samples(
        "arbitrary text",
        generator,
        2 * rounds,
        Generator::arbitrary,
    ));
    findings.extend(slips::check_all(generator, rounds));
    findings
}

impl Property {
    pub fn check<'a>(
        &self,
        generator: &mut Generator<'a>,
        rounds: usize,
        generate: fn(&mut Generator<'a>) -> Turn,
    ) -> Finding {
        let outcome = (0..rounds).try_for_each(|_| {
            let turn = generate(generator);
            self.check_turn(generator.subject, turn, generator.rng.u64(..))
        });
        conclude(self.name, outcome, format!("{rounds} {}", self.inputs))
    }

    fn check_turn(&self, subject: &Subject, turn: Turn, seed: u64) -> Result<(), Finding> {
        let parser = &subject.parser;
        let make_input = |turn: &Turn| (self.make_input)(subject, turn, &mut Rng::with_seed(seed));
        let judge = |turn: &Turn| {
            if !turn.is_unambiguous(parser.dialect(), &subject.markers) {
                return Ok(());
            }
            let (sample, expected) = make_input(turn);
            (self.judge)(&expected, &examine(parser, &sample)?)
        };
        let Some((turn, violation)) = smallest_failure(turn, judge) else {
            return Ok(());
        };
        let (mut sample, _) = make_input(&turn);
        // If the fault is not about what was expected, the text can shrink beyond a whole turn.
        subject.check_sample(self.name, sample.clone())?;
        if sample.options.vocabulary.is_none() {
            sample.chunks = vec![sample.text()];
        }
        Err(violation.finding(self.name, sample.to_line(parser)))
    }
}

fn conclude(check: &'static str, outcome: Result<(), Finding>, tried: String) -> Finding {
    outcome
        .err()
        .unwrap_or_else(|| Finding::new(check, Verdict::Passed, tried))
}

fn check_samples<'a>(
    check: &'static str,
    generator: &mut Generator<'a>,
    rounds: usize,
    generate: fn(&mut Generator<'a>) -> Sample,
) -> Finding {
    let outcome =
        (0..rounds).try_for_each(|_| generator.subject.check_sample(check, generate(generator)));
    conclude(check, outcome, format!("{rounds} inputs"))
}

fn check_plain_text(generator: &mut Generator<'_>, rounds: usize) -> Finding {
    let subject = generator.subject;
    let word = subject.sample("tea".into());
    // A description tells when a turn starts inside reasoning, but options can say so too.
    if word.options.dialect_options.is_some()
        && examine(&subject.parser, &word).is_ok_and(|message| message.reasoning == "tea")
    {
        let why = "its options start every turn inside reasoning";
        return Finding::new(PLAIN_TEXT.name, Verdict::Skipped, why);
    }
    PLAIN_TEXT.check(generator, rounds, Generator::plain_text)
}

fn check_marker_tokens(generator: &mut Generator<'_>, rounds: usize) -> Finding {
    if generator.subject.markers.is_empty() {
        let why = "it has no marker in angle or square brackets, which could be a token";
        return Finding::new(MARKER_TOKENS.name, Verdict::Skipped, why);
    }
    MARKER_TOKENS.check(generator, rounds, Generator::turn)
}

fn check_spelt_markers(generator: &mut Generator<'_>, rounds: usize) -> Finding {
    let (subject, dialect) = (generator.subject, generator.subject.parser.dialect());
    let opening = dialect
        .framing
        .as_ref()
        .map(|framing| framing.render(&[(TOOL_NAMES[0], &Map::new())]));
    let starts_with_marker = opening.is_some_and(|text| {
        subject
            .markers
            .iter()
            .any(|marker| text.starts_with(marker))
    });
    if !starts_with_marker
        || dialect
            .reasoning
            .first()
            .is_some_and(|block| block.open.is_empty())
    {
        return Finding::new(
            SPELT_MARKERS.name,
            Verdict::Skipped,
            "its calls do not start with a marker that could be a token",
        );
    }
    SPELT_MARKERS.check(generator, rounds / 4, |generator| {
        let mut turn = generator.turn();
        // What follows the first call need not start with a marker, and neither need reasoning.
        turn.calls.truncate(1);
        let opens_with_marker = |open: &String| generator.subject.markers.contains(open);
        if !generator
            .subject
            .parser
            .dialect()
            .reasoning
            .first()
            .is_some_and(|block| opens_with_marker(&block.open))
        {
            turn.reasoning.clear();
        }
        Turn {
            reasoning_open: false,
            ..turn
        }
    })
}

fn check_cases(subject: &Subject, rng: &mut Rng) -> Finding {
    const CHECK: &str = "cases";
    let count = subject.cases.len();
    if count == 0 {
        return Finding::new(CHECK, Verdict::Skipped, "none is given");
    }
    let failed = subject
        .cases
        .iter()
        .filter_map(|case| Some((case, *judge_case(subject, case, rng).err()?)));
    let failed: Vec<_> = failed.collect();
    let failures = failed.len();
    let Some((case, (sample, violation))) = failed
        .into_iter()
        .min_by_key(|(case, _)| case.sample.text().len())
    else {
        return Finding::new(
            CHECK,
            Verdict::Passed,
            format!(
                "{count} of {count}, each in {} chunkings",
                CASE_CHUNKINGS + 3
            ),
        );
    };
    let line = sample.to_line(&subject.parser);
    let mut finding = subject
        .check_sample(CHECK, sample)
        .err()
        .unwrap_or_else(|| violation.finding(CHECK, line));
    finding.detail.insert_str(
        0,
        &format!("{failures} of {count} fail; in case {}, ", case.id),
    );
    finding
}

fn judge_case(
    subject: &Subject,
    case: &Case,
    rng: &mut Rng,
) -> Result<(), Box<(Sample, Violation)>> {
    let judge = |sample: &Sample| case.expected.check(&examine(&subject.parser, sample)?);
    let is_wrong = |sample: &Sample| {
        let message = sample.read(&subject.parser, Cuts::AsGiven, &sample.options);
        !message.is_ok_and(|message| case.expected.check(&message).is_ok())
    };
    // One reading is enough to tell whether another chunking needs a closer look.
    let suspect = (0..CASE_CHUNKINGS)
        .map(|_| case.sample.cut_at_random(rng))
        .find(is_wrong);
    [case.sample.clone()]
        .into_iter()
        .chain(suspect)
        .try_for_each(|sample| judge(&sample).map_err(|violation| Box::new((sample, violation))))
}

fn check_streaming(subject: &Subject) -> Finding {
    let value = "tea ".repeat(STREAMED_BYTES / 4);
    let arguments = Map::from_iter([(PARAMETERS[0].0.to_owned(), value.clone().into())]);
    let sample = subject.turn_sample(&Turn {
        calls: vec![(TOOL_NAMES[0], arguments)],
        ..Turn::default()
    });
    let text = sample.text();
    let released = || -> Result<usize, Error> {
        let mut stream = subject.parser.open(&sample.options)?;
        let deltas =
            stream.push_text(&text[..text.find(&value).unwrap_or_default() + value.len()])?;
        Ok(deltas
            .map(|delta| {
                if let Delta::Arguments { text, .. } = delta {
                    text.len()
                } else {
                    0
                }
            })
            .sum())
    };
    match released() {
        Ok(bytes) if bytes + HELD_BYTES >= STREAMED_BYTES => Finding::new(
            STREAMING,
            Verdict::Passed,
            "a string argument goes out as it arrives",
        ),
        Ok(_) => Finding::new(
            STREAMING,
            Verdict::Warning,
            "a string argument is held until it ends",
        ),
        Err(error) => Finding::new(STREAMING, Verdict::Failed, error.to_string()),
    }
}
