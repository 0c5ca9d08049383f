//! Checks that a parser keeps the rules, knowing only what its description and its cases say.
//!
//! `toolsift plugin check`, the property tests of the built-in parsers and the fuzz targets all run
//! this code. A [`Subject`] is a parser under one set of options. Its checks generate [`Sample`]s
//! from a seed, read each in several ways, and shrink the first that fails.

mod case;
mod delimiters;
mod finding;
mod generate;
mod invariants;
mod markers;
mod properties;
mod sample;
mod shrink;
mod slips;
mod subject;
mod timing;
mod turn;

pub use case::{Case, CaseError, read_cases};
pub use finding::{Finding, Verdict};
pub use sample::Sample;
pub use subject::Subject;
