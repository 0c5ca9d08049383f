//! How time grows with the input. It is the thread's processor time, so other load matters little.

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ThreadTime;
use serde_json::Map;
use toolsift_stream::{Error, FinishReason};

use crate::generate::{PARAMETERS, TOOL_NAMES};
use crate::turn::{Turn, plain_terminator};
use crate::{Finding, Subject, Verdict};

const SIZES: [usize; 3] = [4 << 10, 32 << 10, 256 << 10];
const CHUNK_BYTES: usize = 16;
/// How many times more a byte may cost than in a smaller input. Quadratic time gives 8 at each step.
const MAX_GROWTH: f64 = 4.0;
/// After a run this long, no larger input is tried.
const LONG_RUN: Duration = Duration::from_millis(400);
/// A suspect run is repeated this often, and a reported one.
const REPEATS: usize = 3;
/// About the length of a real token.
const TOKEN_BYTES: usize = 4;

const PROSE: &str = "Steep the leaves for four minutes, then pour. ";
const CODE: &str = "if (count < 4) { brew(\"tea\", cups[count]); }\n";

/// An input that can be made in any size.
struct Shape {
    name: String,
    head: String,
    unit: String,
    tail: String,
}

impl Shape {
    fn repeating(name: impl Into<String>, unit: &str) -> Self {
        Self {
            name: name.into(),
            head: String::new(),
            unit: unit.into(),
            tail: String::new(),
        }
    }

    fn text(&self, bytes: usize) -> String {
        [
            self.head.as_str(),
            &self.unit.repeat(bytes / self.unit.len()),
            &self.tail,
        ]
        .concat()
    }
}

/// A call whose string argument is `unit` over and over, if the dialect says how to write one.
fn long_argument(subject: &Subject, unit: &str) -> Option<Shape> {
    const EDGE: &str = "§";
    let unit = match plain_terminator(subject.parser.dialect()) {
        Some(terminator) => unit.replace(terminator, ""),
        None => unit.to_owned(),
    };
    let arguments = Map::from_iter([(
        PARAMETERS[0].0.to_owned(),
        [EDGE, &unit, EDGE].concat().into(),
    )]);
    let text = Turn {
        calls: vec![(TOOL_NAMES[0], arguments)],
        ..Turn::default()
    }
    .render(subject.parser.dialect());
    let [head, unit, tail] = text
        .split(EDGE)
        .map(String::from)
        .collect::<Vec<_>>()
        .try_into()
        .ok()?;
    Some(Shape {
        name: "a long argument".into(),
        head,
        unit,
        tail,
    })
}

fn shapes(subject: &Subject) -> Vec<Shape> {
    let mut shapes = vec![Shape::repeating("prose", PROSE)];
    let openers = subject
        .markup
        .iter()
        .chain(&subject.markers)
        .filter(|text| !text.contains('/'))
        .take(2);
    let units = ["[", "<", "{", " "]
        .into_iter()
        .chain(openers.map(String::as_str));
    shapes.extend(units.map(|unit| Shape::repeating(format!("{unit:?} repeated"), unit)));
    if let Some(argument) = long_argument(subject, CODE) {
        let half = &argument.head[..argument.head.ceil_char_boundary(argument.head.len() / 2)];
        shapes.extend([
            Shape::repeating("false starts", half),
            Shape::repeating("unfinished calls", &argument.head),
        ]);
        shapes.push(argument);
    }
    shapes.extend(
        subject
            .cases
            .first()
            .map(|case| Shape::repeating("a case repeated", &case.sample.text())),
    );
    shapes.retain(|shape| (1..SIZES[0]).contains(&shape.unit.len()));
    shapes
}

fn time(subject: &Subject, text: &str, chunk_bytes: usize) -> Result<Duration, Error> {
    let mut stream = subject
        .parser
        .open(&subject.sample(String::new()).options)?;
    let start = ThreadTime::now();
    let mut rest = text;
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.ceil_char_boundary(chunk_bytes));
        black_box(stream.push_text(chunk)?.count());
        rest = after;
    }
    black_box(stream.finish(FinishReason::Stop)?.count());
    Ok(start.elapsed())
}

/// The most that the time for a byte grows by, from one size to a larger one.
fn growth(subject: &Subject, shape: &Shape) -> Result<f64, Error> {
    let (mut cheapest, mut growth) = (f64::INFINITY, 1.0_f64);
    for (step, size) in SIZES.into_iter().enumerate() {
        let text = shape.text(size);
        let elapsed = time(subject, &text, CHUNK_BYTES)?;
        let cost = elapsed.as_secs_f64() / text.len() as f64;
        growth = growth.max(cost / cheapest);
        cheapest = cheapest.min(cost);
        if step > 0 && elapsed > LONG_RUN {
            break;
        }
    }
    Ok(growth)
}

pub(crate) fn linearity(subject: &Subject) -> Finding {
    const CHECK: &str = "linear time";
    let shapes = shapes(subject);
    for shape in &shapes {
        let mut runs = (0..REPEATS).map(|_| growth(subject, shape));
        let mut least = f64::INFINITY;
        while least > MAX_GROWTH {
            let problem = match runs.next() {
                Some(Ok(growth)) => {
                    least = least.min(growth);
                    continue;
                }
                Some(Err(error)) => error.to_string(),
                None => format!(
                    "a byte costs {least:.0} times more in a long input than in a short one"
                ),
            };
            return Finding::new(
                CHECK,
                Verdict::Failed,
                format!("on {}, {problem}", shape.name),
            );
        }
    }
    let (count, smallest, largest) = (shapes.len(), SIZES[0] >> 10, SIZES[SIZES.len() - 1] >> 10);
    Finding::new(
        CHECK,
        Verdict::Passed,
        format!("{count} kinds of input, from {smallest} KB to at most {largest} KB"),
    )
}

pub(crate) fn speed(subject: &Subject) -> Finding {
    const CHECK: &str = "speed";
    let measure = |shape: Shape| {
        let text = shape.text(SIZES[1] / 2);
        let mut best = Duration::MAX;
        for _ in 0..REPEATS {
            best = best.min(time(subject, &text, TOKEN_BYTES)?);
        }
        Ok(format!(
            "{} ns in {}",
            best.as_nanos() / text.len().div_ceil(TOKEN_BYTES) as u128,
            shape.name
        ))
    };
    let shapes = [Shape::repeating("prose", PROSE)]
        .into_iter()
        .chain(long_argument(subject, CODE));
    match shapes.map(measure).collect::<Result<Vec<_>, Error>>() {
        Ok(times) => Finding::new(
            CHECK,
            Verdict::Passed,
            format!("per token of {TOKEN_BYTES} bytes, {}", times.join(", ")),
        ),
        Err(error) => Finding::new(CHECK, Verdict::Failed, error.to_string()),
    }
}
