//! JSON as text that is all there. Reading it as it streams is the job of `json`.

pub(crate) mod escapes;
pub(crate) mod scalar;
pub mod slices;

/// The deepest nesting of arrays and objects. A deeper value is unreadable.
pub const MAX_DEPTH: usize = 200;
