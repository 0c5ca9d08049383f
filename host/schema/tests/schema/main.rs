//! Schemas and their grammars.
//!
//! Every grammar is run by llguidance. If `GBNF_ENGINE` names one of the programs in
//! `tests/grammars`, its GBNF is run by that too.

mod engines;
mod generate;
mod grammars;
mod limits;
mod prefixes;
mod properties;
#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../../../chat/tests/chat/support.rs"]
mod support;
mod validation;
