//! The forms that calls take, and the parts they are put together from.

mod arguments;
mod elements;
mod json_call;
mod named;
mod scope;
mod section;

use std::pin::Pin;

pub use arguments::{Arguments, GemmaObject, JsonObject, Keywords};
pub use elements::Elements;
pub use json_call::{JSON_CALL, JSON_LIST, JsonCall};
pub use named::Named;
pub use scope::{Markup, Place, Scope, Scoped};
pub use section::Section;

use crate::pattern::{Patterns, usual};
use crate::wit::Framing;
use crate::{Failure, Reader};

/// A grammar at work: `Box::pin(async move { ... })`.
pub type Reading<'a> = Pin<Box<dyn Future<Output = Result<(), Failure>> + 'a>>;

/// One form that calls take.
pub trait Grammar {
    /// The patterns it looks for.
    fn markers(&self) -> Markers;

    /// Reads one or more calls, starting at an opener.
    ///
    /// If it fails before anything is settled, the text is read again as something else. If it
    /// fails inside a call, that call is reported incomplete.
    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a>;

    /// Where it counts.
    fn scope(&self) -> Scope {
        Scope::MARKED
    }

    /// How the model writes it, for constrained decoding.
    fn framing(&self) -> Option<Framing> {
        None
    }
}

/// The patterns of a grammar, by role.
#[derive(Default)]
pub struct Markers {
    /// What it starts with.
    pub openers: Vec<&'static str>,
    /// Its closing tags, which are markup when they stray right after a call.
    pub closers: Vec<&'static str>,
    /// All the others. They are listed so that their tokens are recognised.
    pub inner: Vec<&'static str>,
}

impl Markers {
    /// The markers of a grammar with these openers and closers.
    pub fn new(openers: Patterns, closers: Patterns) -> Self {
        Self {
            openers: openers.to_vec(),
            closers: closers.to_vec(),
            inner: Vec::new(),
        }
    }

    /// These, and the markers of a part that is read inside.
    pub fn around(mut self, part: Self) -> Self {
        self.closers.extend(part.closers);
        self.inner
            .extend(part.openers.into_iter().chain(part.inner));
        self
    }
}
