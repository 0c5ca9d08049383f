//! How a parser treats slips and quoted calls.
//!
//! A parser that breaks these rules still reads well-formed output, and interface 1.0.0 does not ask
//! for them, so a breach is a warning. The built-in parsers must have none.

use toolsift_stream::{CallStatus, DiagnosticKind};

use crate::case::Expected;
use crate::generate::{Generator, continues_header, is_open_ended};
use crate::properties::{NO_FRAMING, Property, ROUND_TRIP};
use crate::turn::Turn;
use crate::{Finding, Verdict, delimiters};

/// The lines that open and close a code block.
const FENCES: [[&str; 2]; 4] = [
    ["```", "```"],
    ["```xml", "```"],
    ["````json", "````"],
    ["~~~", "~~~"],
];

const NO_NEEDLESS_MEND: Property = Property {
    name: "valid calls",
    inputs: "well-formed turns, none of them mended",
    judge: |expected, message| {
        expected.check(message)?;
        let mut calls = message.tool_calls.iter();
        let mut diagnostics = message.diagnostics.iter();
        if calls.any(|call| call.status != CallStatus::Complete)
            || diagnostics.any(|diagnostic| diagnostic.kind == DiagnosticKind::Mended)
        {
            return Err(expected.violation("a valid call is reported as mended", message));
        }
        Ok(())
    },
    ..ROUND_TRIP
};

const QUOTED: Property = Property {
    name: "quoted calls",
    inputs: "turns whose calls stand in a code block after content",
    make_input: |subject, turn, rng| {
        let [open, close] = FENCES[rng.usize(..FENCES.len())];
        let has_token_ids = rng.bool();
        // Shrinking may take away the turn's own content.
        let fenced = Turn {
            before: format!("Like this: {}\n{open}", turn.before),
            after: format!("{close}\n{}", turn.after),
            ..turn.clone()
        };
        let mut sample = subject.turn_sample(&fenced);
        if has_token_ids {
            sample.options.vocabulary = Some(subject.vocabulary());
        } else {
            sample = sample.cut_at_random(rng);
        }
        let expected = Expected {
            reasoning: turn.reasoning.clone(),
            content: fenced.render_content(subject.parser.dialect()),
            tool_calls: Vec::new(),
        };
        (sample, expected)
    },
    judge: Expected::check,
};

pub(crate) fn check_all(generator: &mut Generator<'_>, rounds: usize) -> Vec<Finding> {
    let Some(framing) = &generator.subject.parser.dialect().framing else {
        let checks = [NO_NEEDLESS_MEND.name, QUOTED.name, delimiters::CHECK];
        return Vec::from(checks.map(|check| Finding::new(check, Verdict::Skipped, NO_FRAMING)));
    };
    let skip_quoted = |why| Finding::new(QUOTED.name, Verdict::Skipped, why);
    let mut findings = vec![
        NO_NEEDLESS_MEND.check(generator, rounds, Generator::turn),
        if continues_header(framing) {
            skip_quoted("its calls continue the prompt's header, so no content can precede them")
        } else if is_open_ended(framing) {
            skip_quoted("its calls have no closer, so the block's end is part of the last value")
        } else {
            QUOTED.check(generator, rounds, Generator::turn)
        },
        delimiters::check(generator.subject, framing),
    ];
    for finding in &mut findings {
        if finding.verdict == Verdict::Failed {
            finding.verdict = Verdict::Warning;
        }
    }
    findings
}
