//! The forms that calls take, and the parts they are put together from.

mod arguments;
mod elements;
mod form;
mod json_call;
mod named;
mod scope;
mod section;

pub use arguments::{Arguments, GemmaObject, GemmaParentheses, JsonObject, Keywords, Opening};
pub use elements::Elements;
pub use form::{Grammar, Markers, Place, Scope};
pub use json_call::{JSON_CALL, JSON_LIST, JsonCall};
pub use named::Named;
pub use scope::{Markup, Neighbour, Scoped};
pub use section::Section;

pub use crate::failure::Reading;
