//! The bytes that each token id stands for.

use std::fmt;

/// One token of a [`Vocabulary`].
#[derive(Clone, Debug)]
pub struct Token<B = Vec<u8>> {
    /// Its id.
    pub id: u32,
    /// What it decodes to, which may be part of a character.
    pub bytes: B,
    /// Whether it is an added token, `special` or not. Only those can be markers.
    pub added: bool,
}

/// The bytes that each token id stands for, and which ids are added tokens.
#[derive(Default)]
pub struct Vocabulary {
    entries: Vec<Entry>,
    /// The tokens that are whole characters, end to end.
    text: String,
    /// The other tokens, end to end.
    fragments: Vec<u8>,
    /// In order.
    added_ids: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    start: u32,
    end: u32,
    kind: Kind,
    ends_turn: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Missing,
    Text,
    Added,
    Fragment,
}

impl Vocabulary {
    /// Ids from here on are left out: no model has so many, and the table is dense.
    pub const MAX_SIZE: u32 = 1 << 24;

    /// Collects tokens in any order. Ids may be missing, and of two with one id the later wins.
    pub fn from_tokens<B: AsRef<[u8]>>(tokens: impl IntoIterator<Item = Token<B>>) -> Self {
        let mut vocabulary = Self::default();
        for token in tokens {
            vocabulary.insert(token.id, token.bytes.as_ref(), token.added);
        }
        vocabulary.added_ids = (0..vocabulary.size() as u32)
            .filter(|&id| vocabulary.is_added(id))
            .collect();
        vocabulary
    }

    fn insert(&mut self, id: u32, bytes: &[u8], added: bool) {
        let stored = self.text.len() + self.fragments.len() + bytes.len();
        if id >= Self::MAX_SIZE || u32::try_from(stored).is_err() {
            return;
        }
        let (end, kind) = match str::from_utf8(bytes) {
            Ok(text) => {
                self.text.push_str(text);
                let is_added = added && !text.is_empty();
                (
                    self.text.len(),
                    if is_added { Kind::Added } else { Kind::Text },
                )
            }
            Err(_) => {
                self.fragments.extend_from_slice(bytes);
                (self.fragments.len(), Kind::Fragment)
            }
        };
        let size = self.size().max(id as usize + 1);
        self.entries.resize(size, Entry::default());
        self.entries[id as usize] = Entry {
            start: (end - bytes.len()) as u32,
            end: end as u32,
            kind,
            ends_turn: false,
        };
    }

    /// Names the tokens that end a turn. A stream drops them where only others of them follow, so
    /// that a generator's output can be pushed as it is. Ids that are no tokens are ignored.
    pub fn with_end_of_turn(mut self, ids: impl IntoIterator<Item = u32>) -> Self {
        for id in ids {
            if let Some(entry) = self.entries.get_mut(id as usize) {
                entry.ends_turn = true;
            }
        }
        self
    }

    /// Whether `id` was named as a token that ends a turn.
    #[inline]
    pub fn ends_turn(&self, id: u32) -> bool {
        (self.entries.get(id as usize)).is_some_and(|entry| entry.ends_turn)
    }

    /// One more than the highest id.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// What `id` decodes to, or `None` if there is no such token.
    #[inline]
    pub fn bytes(&self, id: u32) -> Option<&[u8]> {
        let entry = self.entries.get(id as usize)?;
        let store = match entry.kind {
            Kind::Missing => return None,
            Kind::Text | Kind::Added => self.text.as_bytes(),
            Kind::Fragment => &self.fragments,
        };
        store.get(entry.start as usize..entry.end as usize)
    }

    /// Whether `id` is an added token.
    #[inline]
    pub fn is_added(&self, id: u32) -> bool {
        (self.entries.get(id as usize)).is_some_and(|entry| entry.kind == Kind::Added)
    }

    /// The ids and texts of the added tokens, in the order of their ids.
    pub fn added_tokens(&self) -> impl Iterator<Item = (u32, &str)> {
        (self.added_ids.iter()).filter_map(|&id| Some((id, self.text_of(id, Kind::Added)?)))
    }

    /// The text of a token that is whole characters, cannot be a marker and does not end the turn.
    #[inline]
    pub(crate) fn plain_text(&self, id: u32) -> Option<&str> {
        if self.ends_turn(id) {
            return None;
        }
        self.text_of(id, Kind::Text)
    }

    #[inline]
    fn text_of(&self, id: u32, kind: Kind) -> Option<&str> {
        let entry = self
            .entries
            .get(id as usize)
            .filter(|entry| entry.kind == kind)?;
        self.text.get(entry.start as usize..entry.end as usize)
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, added) = (self.size(), self.added_ids.len());
        write!(formatter, "Vocabulary({size} tokens, {added} added)")
    }
}
