//! A stream's marker tokens, and how a dialect's tags may differ from their patterns.

/// Ways in which a dialect's tags may differ from their patterns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quirks {
    pub(crate) escaped_newlines: bool,
    pub(crate) tag_suffixes: bool,
}

impl Quirks {
    /// How the patterns in `markup` spell a token.
    pub(crate) fn spelling(self, token: &str, markup: &str) -> String {
        let may_have_suffix = self.tag_suffixes && token.ends_with('>') && !markup.contains(token);
        match token.rsplit_once(':') {
            Some((tag, _)) if may_have_suffix => [tag, ">"].concat(),
            _ => token.to_owned(),
        }
    }

    /// The length of the whitespace that starts `bytes`, and whether what follows it may yet
    /// become whitespace.
    pub(crate) fn gap(self, bytes: &[u8]) -> (usize, bool) {
        let mut rest = bytes.trim_ascii_start();
        while self.escaped_newlines
            && let Some(after) = rest.strip_prefix(b"\\n")
        {
            rest = after.trim_ascii_start();
        }
        (
            bytes.len() - rest.len(),
            self.escaped_newlines && rest == b"\\",
        )
    }
}

/// The marker tokens of a vocabulary.
#[derive(Default)]
pub struct Tokens {
    /// How patterns spell each of them.
    pub(crate) spellings: Vec<String>,
    pub(crate) quirks: Quirks,
}

impl Tokens {
    pub(crate) fn new(texts: &[String], quirks: Quirks, markup: &str) -> Self {
        let spell = |text: &String| quirks.spelling(text, markup);
        Self {
            spellings: texts.iter().map(spell).collect(),
            quirks,
        }
    }

    /// The length in `pattern` of the longest token that it starts with. Whitespace in a pattern
    /// may match nothing, so it hides no token.
    pub(crate) fn starting(&self, pattern: &[u8]) -> Option<usize> {
        let length_in_pattern = |spelling: &String| {
            spelling.bytes().try_fold(0, |length, byte| {
                let rest = &pattern[length..];
                let solid = if length == 0 {
                    rest
                } else {
                    rest.trim_ascii_start()
                };
                (solid.first() == Some(&byte)).then(|| pattern.len() - solid.len() + 1)
            })
        };
        self.spellings.iter().filter_map(length_in_pattern).max()
    }

    /// Where tokens start in `markup`.
    pub(crate) fn indexes_in(&self, markup: &str) -> Vec<usize> {
        let starts_token = |&index: &usize| self.starting(&markup.as_bytes()[index..]).is_some();
        (0..markup.len()).filter(starts_token).collect()
    }
}
