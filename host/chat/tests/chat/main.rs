//! Tests of `toolsift-chat`, with the real parser components and granite's real tokenizer.

mod constraints;
mod corpus;
mod detection;
mod drafts;
mod history;
mod prompts;
mod support;
mod turns;
