//! The portable core of toolsift: everything between a model's tokens and OpenAI deltas except
//! the parser component itself.
//!
//! A [`Catalog`] names the [`Parser`]s of some components. A parser opens a [`Stream`], which takes
//! text or token ids and releases [`Delta`]s, and those add up to a [`Message`]. A host supplies the
//! components by implementing the traits in [`guest`]. This crate knows no wire format, does no I/O
//! and trusts nothing that a component says.

mod call_ids;
mod catalog;
mod characters;
mod checker;
mod delta;
mod description;
mod error;
mod framing;
pub mod guest;
mod json;
mod lane;
mod message;
mod options;
mod pending;
mod stream;
#[cfg(feature = "tokenizer")]
mod tokenizer;
mod tools;
mod vocabulary;

pub use catalog::{Catalog, Parser};
pub use delta::{Delta, Deltas, OpenAiDelta};
pub use description::{CallIdRule, Description, Dialect, ReasoningMarkers, ReasoningStyle};
pub use error::{Error, Failure};
pub use framing::{ArgumentStyle, Frame, Framing, MemberStyle, type_of};
pub use guest::{Diagnostic, DiagnosticKind, FinishReason, Span};
pub use message::{Message, ToolCall};
pub use options::{Options, UnknownTools};
pub use stream::Stream;
#[cfg(feature = "tokenizer")]
pub use tokenizer::TokenizerError;
pub use tools::{Tool, ToolsError, read_tools};
pub use vocabulary::{Token, Vocabulary};
