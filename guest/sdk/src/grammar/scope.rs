//! Grammars that change where, or for which tools, another one counts.

use super::form::{Grammar, Markers, Scope};
use crate::failure::Reading;
use crate::pattern::Patterns;
use crate::reader::{Reader, Trust};
use crate::wit::Framing;

impl Scope {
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
        Box::pin(async move { reader.skip_tag(self.0).await.map(|_| reader.markup()) })
    }

    fn scope(&self) -> Scope {
        Scope::STRUCTURAL
    }
}

/// A form of another format that the model sometimes falls into. It counts only for an offered
/// tool, and is reported as a mend.
pub struct Neighbour(pub &'static dyn Grammar);

impl Grammar for Neighbour {
    fn markers(&self) -> Markers {
        self.0.markers()
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let trust = reader.attempt.trust.replace(Trust::Doubtful);
            reader.mended("read a call that was written in a neighbouring format");
            let outcome = self.0.read(reader).await;
            reader.attempt.trust.set(trust);
            outcome
        })
    }

    fn scope(&self) -> Scope {
        Scope {
            doubtful: true,
            ..self.0.scope()
        }
    }
}
