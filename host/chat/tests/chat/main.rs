//! Tests of a turn and its parts, with the real parser components and granite's real tokenizer.

mod constraints;
mod corpus;
mod detection;
mod history;
mod prompts;
mod repair;
mod support;
mod turns;
