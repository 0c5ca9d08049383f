//! What every grammar is.

use crate::failure::Reading;
use crate::pattern::Patterns;
use crate::reader::Reader;
use crate::wit::Framing;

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

/// Where in the text a form may start.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Anywhere.
    Anywhere,
    /// At the start of a line, or after markup.
    LineStart,
    /// Before any text, or right after markup.
    AfterMarkup,
    /// Before any text.
    Start,
}

/// When a form is looked for.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Where it may start.
    pub place: Place,
    /// It also occurs as prose or data: it needs an offered tool, and is text in a code fence.
    pub doubtful: bool,
    /// It is raw JSON: text after a marked call, and inside JSON that is no call.
    pub raw_json: bool,
    /// It structures the turn, so it counts in reasoning and when no tool is offered.
    pub structural: bool,
}

impl Scope {
    /// A form with a distinctive marker.
    pub const MARKED: Self = Self {
        place: Place::Anywhere,
        doubtful: false,
        raw_json: false,
        structural: false,
    };
    /// A form that looks like prose.
    pub const DOUBTFUL: Self = Self {
        doubtful: true,
        ..Self::MARKED
    };
    /// JSON with no marker.
    pub const RAW_JSON: Self = Self {
        raw_json: true,
        ..Self::DOUBTFUL
    };
    /// A message header.
    pub const STRUCTURAL: Self = Self {
        structural: true,
        ..Self::MARKED
    };

    /// This scope, narrowed to `place`.
    pub const fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }
}
