//! One lenient, streaming reader for JSON, Python literals and Gemma's values. It writes JSON.

mod gemma;
mod members;
mod nested;
mod scalar;
mod string;
mod syntax;
mod values;

pub use members::Members;
pub(crate) use members::StillDue;
pub use nested::{literal, read_arguments};
pub use string::read_text;
pub use syntax::Syntax;
pub(crate) use values::read_members_in;
pub use values::{read_key, read_members, read_value};

pub use crate::json_text::escapes::escape_into;
pub use crate::json_text::{MAX_DEPTH, slices};
