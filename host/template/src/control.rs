//! The added tokens of a vocabulary that are markup rather than text.

/// Some vocabularies add single characters and runs of whitespace. Those are ordinary text.
pub(crate) fn is_control(token: &str) -> bool {
    token.chars().nth(1).is_some() && !token.chars().all(|c| c.is_whitespace() || c == '▁')
}

/// A vocabulary's control tokens.
#[derive(Debug, Default)]
pub struct ControlTokens {
    /// In the order of their ids.
    tokens: Vec<(u32, String)>,
    end_ids: Vec<u32>,
}

/// A part of some markup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// Text with no control token in it.
    Text(&'a str),
    /// A control token's id.
    Token(u32),
}

impl Piece<'_> {
    /// The id, if it is a token.
    pub fn token(&self) -> Option<u32> {
        match self {
            Self::Token(id) => Some(*id),
            Self::Text(_) => None,
        }
    }
}

impl ControlTokens {
    pub(crate) fn new(added_tokens: &[(u32, String)], end_ids: Vec<u32>) -> Self {
        let mut tokens: Vec<_> = added_tokens
            .iter()
            .filter(|(_, text)| is_control(text))
            .cloned()
            .collect();
        tokens.sort();
        Self { tokens, end_ids }
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|(_, text)| text.as_str())
    }

    /// The text of `id`, if that is a control token.
    pub fn text(&self, id: u32) -> Option<&str> {
        let index = self.tokens.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(&self.tokens[index].1)
    }

    /// The tokens that end a turn.
    pub fn end_ids(&self) -> &[u32] {
        &self.end_ids
    }

    /// The tokens that can stand inside a turn, in order.
    pub fn inner_ids(&self) -> impl Iterator<Item = u32> {
        self.tokens
            .iter()
            .map(|(id, _)| *id)
            .filter(|id| !self.end_ids.contains(id))
    }

    /// Cuts short, trusted markup into its tokens and the text between them.
    pub fn split<'a>(&self, mut markup: &'a str) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        loop {
            let present = self
                .tokens
                .iter()
                .filter_map(|(id, text)| Some((markup.find(text.as_str())?, text.len(), *id)));
            let first =
                present.min_by_key(|&(start, length, _)| (start, std::cmp::Reverse(length)));
            let text = &markup[..first.map_or(markup.len(), |(start, ..)| start)];
            pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
            let Some((start, length, id)) = first else {
                return pieces;
            };
            pieces.push(Piece::Token(id));
            markup = &markup[start + length..];
        }
    }

    /// The part of `markup` before any token that ends the turn.
    pub fn before_end<'a>(&self, markup: &'a str) -> &'a str {
        let ends = self
            .end_ids
            .iter()
            .filter_map(|&id| markup.find(self.text(id)?));
        &markup[..ends.min().unwrap_or(markup.len())]
    }
}
