//! Turns what an open model generates into reasoning, content and tool calls.
//!
//! Each format is read by a WebAssembly component that runs in a sandbox. [`Parsers`] loads the
//! built-in ones, and plugins from a folder.
//!
//! ```
//! use toolsift::{FinishReason, Message, Options, Parsers};
//!
//! let parser = Parsers::builtin()?.find("hermes")?;
//! let mut stream = parser.open(&Options::default())?;
//! let mut message = Message::default();
//! for chunk in ["<tool_call>{\"name\": \"find\", \"argu", "ments\": {\"q\": \"tea\"}}</tool_call>"] {
//!     message.extend(stream.push_text(chunk)?);
//! }
//! message.extend(stream.finish(FinishReason::Stop)?);
//! assert_eq!(message.tool_calls[0].name, "find");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bindings;
mod builtins;
mod cache;
mod code;
mod compilers;
mod component;
mod config;
mod folder;
mod fork;
mod instance;
mod lease;
mod listing;
mod meter;
mod parsers;
mod reload;
mod sandbox;
mod snapshot;
mod ticker;
mod wasi;
mod watch;

pub use config::{Config, Limits};
pub use listing::{ListedParser, Listing, PluginError};
pub use parsers::{LoadError, Parsers};
pub use toolsift_stream::*;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
