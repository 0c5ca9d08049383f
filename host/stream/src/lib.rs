//! The portable core of toolsift: everything between a model's tokens and OpenAI deltas except
//! the parser component itself.
//!
//! A [`Catalog`] names the [`Parser`]s of some components. A parser opens a [`Stream`], which takes
//! text or token ids and releases [`Delta`]s, and those add up to a [`Message`]. A host supplies the
//! components by implementing the traits in [`guest`]. This crate knows no wire format, does no I/O
//! and trusts nothing that a component says.

mod cache;
mod call_ids;
mod catalog;
mod checker;
mod decoder;
mod delta;
mod description;
mod diagnostic;
mod driver;
mod error;
mod framing;
pub mod guest;
mod identify;
#[doc(hidden)]
pub mod json;
mod lane;
mod markers;
mod message;
mod options;
mod parser;
mod pending;
mod session;
mod stream;
#[cfg(feature = "tokenizer")]
mod tokenizer;
mod tools;
mod utf8;
mod vocabulary;

pub use catalog::Catalog;
pub use delta::{Delta, Deltas, OpenAiDelta};
pub use description::{CallIdRule, Description, Dialect, ReasoningMarkers, ReasoningStyle};
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use error::{Error, Failure};
pub use framing::{ArgumentStyle, Frame, Framing, MemberStyle, type_of};
pub use guest::{FinishReason, Span};
pub use identify::Reading;
pub use message::{CallStatus, Message, ToolCall};
pub use options::{Options, UnknownTools};
pub use parser::Parser;
pub use stream::Stream;
#[cfg(feature = "tokenizer")]
pub use tokenizer::TokenizerError;
pub use tools::{Tool, ToolsError, read_tools};
pub use vocabulary::{Token, Vocabulary};
