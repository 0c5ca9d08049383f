//! What a check found.

use std::fmt;

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It holds.
    Passed,
    /// It does not apply.
    Skipped,
    /// Well-formed output is read correctly, but clients are served worse than they could be.
    Warning,
    /// The parser breaks a rule.
    Failed,
}

/// The outcome of one check. It displays as a row of a report.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The check's name.
    pub check: &'static str,
    /// How it ended.
    pub verdict: Verdict,
    /// What was tried, or what went wrong. It is safe to print.
    pub detail: String,
    /// The smallest failing input that was found, as a line for `toolsift parse --jsonl`.
    pub input: Option<String>,
}

impl Finding {
    /// A finding that has no input to show.
    pub fn new(check: &'static str, verdict: Verdict, detail: impl Into<String>) -> Self {
        Self {
            check,
            verdict,
            detail: detail.into(),
            input: None,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Passed => "ok",
            Verdict::Skipped => "skip",
            Verdict::Warning => "warn",
            Verdict::Failed => "FAIL",
        };
        let detail = self.detail.replace('\n', "\n          ");
        write!(formatter, "  {verdict:<5} {:<15} {detail}", self.check)?;
        match &self.input {
            Some(input) => write!(formatter, "\n          smallest input: {input}"),
            None => Ok(()),
        }
    }
}

/// A rule that one input shows to be broken.
#[derive(Debug)]
pub(crate) struct Violation {
    /// Shrinking keeps this the same, so that it does not wander off to another fault.
    pub problem: &'static str,
    pub evidence: String,
}

impl Violation {
    pub fn new(problem: &'static str, evidence: String) -> Self {
        Self { problem, evidence }
    }

    pub fn finding(self, check: &'static str, input: String) -> Finding {
        let detail = format!("{}\n{}", self.problem, self.evidence);
        Finding {
            input: Some(input),
            ..Finding::new(check, Verdict::Failed, detail)
        }
    }
}
