//! What toolsift's side of the benchmark and the peers' side share: the job, and the stopwatch.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How long one contestant is repeated on one workload.
const BUDGET: Duration = Duration::from_millis(60);

/// One generation. It is also a line of `toolsift parse --jsonl`.
#[derive(Serialize, Deserialize)]
pub struct Job<'a> {
    pub id: String,
    pub parser: String,
    pub tools: Vec<Value>,
    /// One token each.
    #[serde(borrow)]
    pub chunks: Vec<Chunk<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Chunk<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A stream's deltas, joined.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Parsed {
    pub reasoning: String,
    pub content: String,
    /// Names and arguments.
    pub calls: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Timed<T> {
    /// Of the last run.
    pub result: T,
    /// Of the fastest run.
    pub seconds: f64,
}

pub fn time<T>(mut run: impl FnMut() -> T) -> Timed<T> {
    let began = Instant::now();
    let mut seconds = f64::INFINITY;
    loop {
        let start = Instant::now();
        let result = std::hint::black_box(run());
        seconds = seconds.min(start.elapsed().as_secs_f64());
        if began.elapsed() > BUDGET {
            return Timed { result, seconds };
        }
    }
}
