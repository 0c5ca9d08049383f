//! A grammar that says nothing yet of the notation that it will be written in.

use serde_json::Value;

/// An index into [`Grammar::rules`].
pub(super) type RuleId = usize;

#[derive(Clone, Debug)]
pub(super) enum Rule {
    /// This text. Any added token in it is that token.
    Text(String),
    /// A character class, which regular expressions and GBNF write alike. The GBNF writer also
    /// keeps its fixed expressions in this form.
    Class(String),
    /// A JSON value that fits `schema`, whose references point into [`Grammar::documents`].
    Json {
        schema: Value,
        document: usize,
        layout: JsonLayout,
    },
    /// An unquoted string that fits `schema`, then `close`, which it does not hold.
    RawString {
        schema: Value,
        close: String,
    },
    /// Any text up to and including the first occurrence of this marker.
    ProseThrough(String),
    /// Any text without this marker.
    ProseWithout(String),
    Sequence(Vec<RuleId>),
    Choice(Vec<RuleId>),
    Repeat {
        item: RuleId,
        min: u64,
        max: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JsonLayout {
    /// At most a space after each comma and colon, as templates write arguments.
    Line,
    /// Line breaks and indentation too.
    Free,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Grammar {
    pub rules: Vec<Rule>,
    /// The whole schemas that the rules' own were taken from.
    pub documents: Vec<Value>,
}

impl Grammar {
    pub(super) fn add(&mut self, rule: Rule) -> RuleId {
        self.rules.push(rule);
        self.rules.len() - 1
    }

    pub(super) fn add_document(&mut self, schema: &Value) -> usize {
        self.documents.push(schema.clone());
        self.documents.len() - 1
    }

    pub(super) fn text(&mut self, text: &str) -> RuleId {
        self.add(Rule::Text(text.into()))
    }

    pub(super) fn sequence(&mut self, items: impl Into<Vec<RuleId>>) -> RuleId {
        self.add(Rule::Sequence(items.into()))
    }

    pub(super) fn choice(&mut self, options: impl Into<Vec<RuleId>>) -> RuleId {
        self.add(Rule::Choice(options.into()))
    }

    pub(super) fn repeat(&mut self, item: RuleId, min: u64, max: Option<u64>) -> RuleId {
        self.add(Rule::Repeat { item, min, max })
    }

    pub(super) fn optional(&mut self, item: RuleId) -> RuleId {
        self.repeat(item, 0, Some(1))
    }

    pub(super) fn run_of(&mut self, class: &str, min: u64, max: Option<u64>) -> RuleId {
        let character = self.add(Rule::Class(class.into()));
        self.repeat(character, min, max)
    }

    pub(super) fn between(&mut self, open: &str, inner: RuleId, close: &str) -> RuleId {
        let (open, close) = (self.text(open), self.text(close));
        self.sequence([open, inner, close])
    }

    /// `min` to `max` items with `separator` between them.
    pub(super) fn list(
        &mut self,
        item: RuleId,
        separator: RuleId,
        min: u64,
        max: Option<u64>,
    ) -> RuleId {
        if max == Some(0) {
            return self.text("");
        }
        let next = self.sequence([separator, item]);
        let more = self.repeat(next, min.saturating_sub(1), max.map(|max| max - 1));
        let some = self.sequence([item, more]);
        if min == 0 { self.optional(some) } else { some }
    }

    /// The members in order with `separator` between them. Each comes with whether it is required.
    pub(super) fn members(&mut self, members: &[(RuleId, bool)], separator: RuleId) -> RuleId {
        // The members from here on, if none came before them and if one did.
        let mut leading = self.text("");
        let mut following = leading;
        for &(member, required) in members.iter().rev() {
            let first = self.sequence([member, following]);
            let later = self.sequence([separator, first]);
            (leading, following) = match required {
                true => (first, later),
                false => (
                    self.choice([first, leading]),
                    self.choice([later, following]),
                ),
            };
        }
        leading
    }
}

/// A repetition's suffix, which Lark and GBNF write alike.
pub(super) fn quantifier(min: u64, max: Option<u64>) -> String {
    match (min, max) {
        (0, None) => "*".into(),
        (0, Some(1)) => "?".into(),
        (_, None) => format!("{{{min},}}"),
        (_, Some(max)) => format!("{{{min},{max}}}"),
    }
}
