//! Reads `<think>` blocks, and calls such as `<call>find {"q": "tea"}</call>`.
//!
//! `cargo doc --open -p toolsift-sdk` shows the other parts that a format can be made of.

use toolsift_sdk::Dialect;
use toolsift_sdk::grammar::{JsonObject, Named};

const CALL: Named = Named::new(&["<call>{name} "], &[&JsonObject], &["</call>"]).between("\n");

const DIALECTS: &[Dialect] = &[Dialect::new("PARSER_NAME", &[&CALL])];

toolsift_sdk::export!(DIALECTS);
