//! Finding a parser by name.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{nearest, shortened};
use crate::guest::Component;
use crate::{Error, Parser};

/// An unchanging set of parsers.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    parsers: Vec<Parser>,
    /// From each name and alias, in lower case, to its index in `parsers`.
    names: HashMap<String, usize>,
}

impl Catalog {
    /// Lists the dialects of `components` in order. Of two that claim a name, the later one gets it.
    /// `seed` supplies the randomness for call ids.
    pub fn new(
        components: impl IntoIterator<Item = Arc<dyn Component>>,
        seed: fn() -> u64,
    ) -> Self {
        let mut all = Vec::new();
        for component in components {
            all.extend(Parser::all_of(component, seed));
        }
        let mut catalog = Self::default();
        for parser in all {
            let own_name = parser.dialect().name.to_ascii_lowercase();
            let same_name = (catalog.names.get(&own_name).copied()).filter(|&index| {
                catalog.parsers[index]
                    .dialect()
                    .name
                    .eq_ignore_ascii_case(&own_name)
            });
            let index = same_name.unwrap_or(catalog.parsers.len());
            let names = parser.dialect().names();
            catalog
                .names
                .extend(names.map(|name| (name.to_ascii_lowercase(), index)));
            match same_name {
                Some(index) => catalog.parsers[index] = parser,
                None => catalog.parsers.push(parser),
            }
        }
        catalog
    }

    /// Every parser, once. One that replaced another of its name stands in that one's place, and
    /// also answers to its aliases.
    pub fn parsers(&self) -> impl Iterator<Item = &Parser> {
        self.parsers.iter()
    }

    /// The parser of this name or alias, in any letter case. The error suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<Parser, Error> {
        let index = (self.names.get(name)).or_else(|| self.names.get(&name.to_ascii_lowercase()));
        let Some(&index) = index else {
            let known = self
                .parsers
                .iter()
                .flat_map(|parser| parser.dialect().names());
            let name = shortened(name);
            return Err(Error::UnknownParser {
                nearest: nearest(&name, known),
                name,
            });
        };
        Ok(self.parsers[index].clone())
    }
}
