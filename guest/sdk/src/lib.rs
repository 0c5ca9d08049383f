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
//! Streaming, reasoning, false starts, unknown tools and cut-off calls are handled for every dialect.

#![deny(missing_docs)]

mod byte_set;
mod component;
mod dialect;
pub mod forms;
pub mod grammar;
mod interpreter;
pub mod json;
mod machine;
pub mod pattern;
mod reader;
pub mod reasoning;
mod setters;
mod stream;
mod tools;
pub mod untyped;

pub use byte_set::ByteSet;
pub use component::{Component, Exports, describe, select_markers};
pub use dialect::{CallIds, Dialect};
pub use grammar::Grammar;
pub use interpreter::{Interpreter, Running};
pub use reader::{Channel, Failure, Outcome, Reader};
pub use stream::{MAX_HELD_BYTES, Stream};
pub use tools::{Step, Tool, Types};

#[doc(hidden)]
#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "parser",
        pub_export_macro: true,
        additional_derives: [PartialEq],
    });
}

/// The types of the `tool-parser` interface.
pub mod wit {
    pub use crate::bindings::toolsift::parser::promises::Promise;
    pub use crate::bindings::toolsift::parser::{descriptions::*, promises::*, streams::*};
}
