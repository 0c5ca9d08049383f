//! Where a form counts.

use super::{Grammar, Markers, Reading};
use crate::Reader;
use crate::pattern::Patterns;
use crate::wit::Framing;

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

    /// `grammar` in this scope.
    pub const fn of(self, grammar: &'static dyn Grammar) -> Scoped {
        Scoped {
            grammar,
            scope: self,
            openers: &[],
        }
    }
}

/// A grammar in a scope other than its own.
#[derive(Clone, Copy)]
pub struct Scoped {
    grammar: &'static dyn Grammar,
    scope: Scope,
    openers: Patterns,
}

impl Scoped {
    /// Tries the grammar only at these patterns, in place of its own openers.
    pub const fn opening(self, openers: Patterns) -> Self {
        Self { openers, ..self }
    }
}

impl Grammar for Scoped {
    fn markers(&self) -> Markers {
        let markers = self.grammar.markers();
        if self.openers.is_empty() {
            markers
        } else {
            Markers::new(self.openers, &[]).around(markers)
        }
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        self.grammar.read(reader)
    }

    fn scope(&self) -> Scope {
        self.scope
    }

    fn framing(&self) -> Option<Framing> {
        self.grammar.framing()
    }
}

/// Markers that mean nothing and are dropped.
pub struct Markup(pub Patterns);

impl Grammar for Markup {
    fn markers(&self) -> Markers {
        Markers::new(self.0, &[])
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move { reader.tag(self.0).await.map(|_| reader.markup()) })
    }

    fn scope(&self) -> Scope {
        Scope::STRUCTURAL
    }
}
