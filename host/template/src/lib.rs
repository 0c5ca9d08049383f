//! A model's text side: its chat template, its tokenizer, and the format of its output.
//!
//! A [`Model`] turns a [`Conversation`] into a prompt in which no message can spell a control token.
//! [`detect`] finds the parser for a template, and a [`Format`] says how the model marks its
//! reasoning and calls. The crate does no I/O, so it runs in a browser as well.

mod control;
mod detect;
mod encoder;
mod files;
mod format;
mod guard;
mod markers;
mod model;
mod prompter;
mod template;
mod tiktoken;

pub use control::{ControlTokens, Piece};
pub use detect::{Basis, Detection, Samples, detect, detect_with};
pub use encoder::Encoder;
pub use files::ModelFiles;
pub use format::Format;
pub use guard::{Guard, PromptText};
pub use markers::{ends_with_marker, fixed_start, open_reasoning};
pub use model::Model;
pub use prompter::{PromptSettings, Prompter};
pub use template::{ChatTemplate, Conversation, Renderer, dumps};
