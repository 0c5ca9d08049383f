//! The rule for the characters of a string that a schema allows.

use std::collections::HashMap;

use toolsift_template::dumps;

use super::characters::Spelling;
use super::formats;
use super::patterns::{self, Matches};
use crate::branch::{Count, Strings};
use crate::grammar::{Grammar, RuleId};

/// Makes the rules of strings, and that of each pattern only once.
#[derive(Default)]
pub(super) struct StringRules {
    patterns: HashMap<(String, Spelling), Option<Matches>>,
    characters: HashMap<Spelling, RuleId>,
}

impl StringRules {
    /// The text of the strings, without any quotes.
    pub(super) fn text(
        &mut self,
        grammar: &mut Grammar,
        strings: &Strings,
        spelling: Spelling,
    ) -> RuleId {
        let formats = strings
            .formats
            .iter()
            .filter_map(|name| formats::pattern(name));
        // The first part is the one that is kept where an engine cannot have them all.
        let mut parts: Vec<RuleId> = (strings.patterns.iter().cloned().chain(formats))
            .filter_map(|pattern| Some(self.matches(grammar, &pattern, spelling)?.rule))
            .collect();
        if parts.is_empty() || strings.length != Count::ANY {
            let entry = self.characters.entry(spelling);
            let character = *entry.or_insert_with(|| spelling.any_character(grammar));
            parts.push(grammar.repeat(character, strings.length));
        }
        let allowed = (parts[1..].iter()).fold(parts[0], |all, &part| grammar.both(all, part));
        let excluded = literals(
            grammar,
            strings.excluded.iter().map(String::as_str),
            spelling,
        );
        grammar.except(allowed, excluded)
    }

    pub(super) fn matches(
        &mut self,
        grammar: &mut Grammar,
        pattern: &str,
        spelling: Spelling,
    ) -> Option<Matches> {
        let entry = self.patterns.entry((pattern.into(), spelling));
        *entry.or_insert_with(|| patterns::matches(grammar, pattern, spelling))
    }
}

/// The text of one of these strings, without any quotes.
pub(super) fn literals<'a>(
    grammar: &mut Grammar,
    texts: impl IntoIterator<Item = &'a str>,
    spelling: Spelling,
) -> RuleId {
    let literal = |text: &str| match spelling {
        Spelling::Raw => grammar.text(text),
        Spelling::Json => {
            let quoted = dumps(&text.into());
            grammar.text(&quoted[1..quoted.len() - 1])
        }
    };
    let options: Vec<RuleId> = texts.into_iter().map(literal).collect();
    grammar.choice(options)
}
