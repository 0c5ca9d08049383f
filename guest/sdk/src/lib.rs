//! Write a toolsift parser component.
//!
//! A format is a [`Dialect`]: a row of data that names its reasoning markers and the forms its calls
//! take. Most forms are put together from the grammars in [`grammar`]; a new one implements
//! [`Grammar`]. [`export!`] makes a component of the rows.
//!
//! ```
//! use toolsift_sdk::grammar::{JSON_CALL, Section};
//! use toolsift_sdk::Dialect;
//!
//! const DIALECTS: &[Dialect] = &[Dialect::new(
//!     "acme",
//!     &[&Section::each(&["<call>"], &["</call>"], &[&JSON_CALL])],
//! )];
//!
//! toolsift_sdk::export!(DIALECTS);
//! ```
//!
//! Streaming, reasoning, quoted calls, slips, unknown tools and cut-off calls are handled for every
//! dialect.

#![deny(missing_docs)]

pub mod attempt;
mod byte_set;
mod bytes;
mod component;
mod dialect;
mod excerpt;
mod failure;
mod fault;
mod form;
pub mod forms;
pub mod grammar;
mod hold;
mod input;
pub mod interpreter;
pub mod json;
mod json_text;
mod lexicon;
mod machine;
mod matcher;
mod mend;
mod packed;
pub mod pattern;
mod prose;
mod quotes;
mod reader;
pub mod reasoning;
mod schema;
mod setters;
mod stops;
mod stream;
mod tokens;
mod tools;
mod transcript;
mod types;
pub mod untyped;
pub mod wit;
mod writer;

pub use byte_set::ByteSet;
pub use component::{Component, Exports, describe, exchange, exchange_lowered, select_markers};
pub use dialect::{CallIds, Dialect};
pub use failure::Failure;
pub use form::Form;
pub use grammar::Grammar;
pub use lexicon::Lexicon;
pub use prose::Channel;
pub use quotes::Quotes;
pub use reader::{Bookmark, Reader};
pub use schema::Step;
pub use stops::Stops;
pub use stream::{MAX_HELD_BYTES, Stream};
pub use tokens::Tokens;
pub use tools::Tool;
pub use types::Types;

/// It is quicker than the C library's allocator, and a fraction of its size.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
