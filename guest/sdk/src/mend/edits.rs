//! The edits of one delimiter that are worth a trial.

use super::delimiters::{self, Tag, TagKind, tag_length};
use crate::byte_set::ByteSet;
use crate::excerpt::Excerpt;
use crate::fault::quote;
use crate::form::Form;
use crate::matcher::common_prefix;
use crate::pattern;
use crate::reader::Reader;
use crate::tokens::Tokens;
use crate::transcript;

/// The punctuation that may be added, and that which may be dropped or replaced.
const MARKS: [&str; 10] = [",", ":", "}", "]", ")", "{", "[", "(", "=", ">"];
const WRONG_MARKS: ByteSet = ByteSet::of(b",:}]){[(=>;");
/// What may stand for a tag's `>`. The other marks may as well be the start of the value.
const FOR_TAG_END: ByteSet = ByteSet::of(b"=:}])");
const BRACKETS: [[&str; 2]; 3] = [["{", "}"], ["[", "]"], ["(", ")"]];

/// How far after the settled text, and how far before the fault, edits are tried.
const AFTER_SETTLED_BYTES: usize = 128;
const BEFORE_FAULT_BYTES: usize = 64;
/// The most keys that tags are made for.
const MAX_KEYS: usize = 32;

/// One delimiter added, dropped or replaced.
pub(super) struct Edit {
    pub(super) at: usize,
    pub(super) removed: usize,
    pub(super) inserted: String,
    /// The call may end right with it: it adds no closer, or the next call follows the one it adds.
    pub(super) may_close: bool,
    /// It adds a key that the model did not write there.
    pub(super) adds_key: bool,
    /// It drops or replaces what cannot be the start of a value.
    removes_markup: bool,
    /// The bracket that it only adds or only drops.
    bracket: Option<&'static str>,
}

impl Edit {
    fn new(at: usize, removed: usize, inserted: &str) -> Self {
        Self {
            at,
            removed,
            inserted: inserted.into(),
            may_close: inserted.is_empty() || inserted == ">",
            adds_key: false,
            removes_markup: removed > 0,
            bracket: None,
        }
    }

    fn of_mark(at: usize, removed: usize, inserted: &str, mark: &'static str) -> Self {
        let is_bracket = BRACKETS.as_flattened().contains(&mark);
        Self {
            bracket: is_bracket.then_some(mark),
            ..Self::new(at, removed, inserted)
        }
    }

    pub(super) fn is_of_bracket(&self) -> bool {
        self.bracket.is_some()
    }

    pub(super) fn is_of_tag(&self) -> bool {
        self.inserted == ">" || self.inserted.len().max(self.removed) > 1
    }

    /// Whether, this being sound, `other` would only turn the wrong delimiter into part of a value.
    pub(super) fn supersedes(&self, other: &Self) -> bool {
        self.removes_markup && other.removed == 0 && other.is_of_tag() && other.at <= self.at
    }

    pub(super) fn applied_to(&self, text: &Excerpt, tokens: &Tokens) -> Excerpt {
        let inserted = Excerpt {
            tokens: tokens.indexes_in(&self.inserted),
            text: self.inserted.clone(),
        };
        let mut mended = Excerpt::default();
        mended.push(text, 0..self.at);
        mended.push_from(&inserted, 0);
        mended.push_from(text, self.at + self.removed);
        mended
    }

    pub(super) fn describe(&self, text: &Excerpt) -> String {
        let removed = &text.text[self.at..self.at + self.removed];
        match (removed, &*self.inserted) {
            ("", added) => ["added the missing ", &quote(added)].concat(),
            (_, "") => ["dropped a stray ", &quote(removed)].concat(),
            (_, added) => ["read ", &quote(removed), " as ", &quote(added)].concat(),
        }
    }
}

/// The text around a fault, and what is known there.
pub(super) struct Site<'a> {
    pub(super) reader: &'a Reader,
    pub(super) tags: Vec<Tag>,
    /// The transcript of what the client has.
    pub(super) sent: &'a str,
    /// The fault is only a suspicion about the tags after the reader's position.
    only_tags: bool,
    text: &'a str,
    /// The index up to which the text is settled, and the first that an edit may have.
    settled: usize,
    first: usize,
    /// The declared keys of the call that is open.
    keys: Vec<&'a str>,
}

impl<'a> Site<'a> {
    pub(super) fn new(
        reader: &'a Reader,
        form: &Form<'_>,
        text: &'a Excerpt,
        settled: usize,
        sent: &'a str,
        only_tags: bool,
    ) -> Self {
        let text = text.text.as_str();
        let open_call = transcript::calls(&sent[transcript::ended_length(sent)..]).next();
        let tool = open_call.and_then(|(name, _)| reader.offered(name));
        // Where the call could be valid as it is, only the lack of a required key speaks against it.
        let is_wanted = |key: &&str| !only_tags || tool.is_some_and(|tool| tool.requires(key));
        let keys = tool
            .into_iter()
            .flat_map(|tool| tool.keys())
            .filter(is_wanted);
        // The marker is what shows that a call was meant, so it stays.
        let solid = text.trim_ascii_start();
        let marker = form.markers.iter().find(|tag| solid.starts_with(**tag));
        Self {
            reader,
            tags: delimiters::tags(&form.grammar.markers()),
            sent,
            only_tags,
            text,
            settled,
            first: text.len() - solid.len() + marker.map_or(1, |marker| marker.len()),
            keys: keys.filter(|key| !key.is_empty()).take(MAX_KEYS).collect(),
        }
    }

    /// The edits between the settled text and `fault`, those that remove something first.
    pub(super) fn edits_near(&self, fault: usize) -> Vec<Edit> {
        let only_tags = self.only_tags;
        let bytes = self.text.as_bytes();
        // A bracket that was settled may be the one too many.
        let is_closing = |byte: &&u8| b"}]) \n".contains(byte) && !only_tags;
        let closing = bytes[..self.settled].iter().rev().take_while(is_closing);
        let mut at = self.first.max(self.settled - closing.take(4).count());
        if only_tags {
            at = self.settled + self.reader.position() - self.reader.input.settled.get();
        }
        let (mut removals, mut additions) = (Vec::new(), Vec::new());
        while at <= fault.min(bytes.len()) {
            let is_near =
                at < self.settled + AFTER_SETTLED_BYTES || at + BEFORE_FAULT_BYTES > fault;
            if !is_near || !self.text.is_char_boundary(at) {
                at += 1;
                continue;
            }
            self.add_removals(at, &mut removals);
            if self.reader.tools.are_listed() {
                self.add_additions(at, &mut additions);
            }
            at += self.known_tag_at(at).map_or(1, |tag| tag.text.len());
        }
        // Without declared keys to check a reading by, nothing may be made up.
        removals.retain(|edit| {
            self.reader.tools.are_listed() || edit.inserted.is_empty() && edit.is_of_tag()
        });
        removals.append(&mut additions);
        removals
    }

    fn known_tag_at(&self, at: usize) -> Option<&Tag> {
        let starts_here = |tag: &&Tag| self.text[at..].starts_with(tag.text);
        let tags = self.tags.iter().filter(|tag| tag.kind != TagKind::Keyed);
        tags.filter(starts_here).max_by_key(|tag| tag.text.len())
    }

    /// The tags of one kind, with each declared key in those that need one.
    fn spelt_tags(&self, kind: TagKind) -> Vec<(String, &Tag)> {
        let mut spelt = Vec::new();
        for tag in self.tags.iter().filter(|tag| tag.kind == kind) {
            match kind {
                TagKind::Keyed => {
                    let with_key = |key: &&str| (tag.text.replace("{key}", key), tag);
                    spelt.extend(self.keys.iter().map(with_key));
                }
                _ => spelt.push((tag.text.into(), tag)),
            }
        }
        spelt
    }

    fn add_removals(&self, at: usize, edits: &mut Vec<Edit>) {
        let only_tags = self.only_tags;
        let rest = &self.text.as_bytes()[at..];
        let known = self.known_tag_at(at);
        if let Some(start) = known.filter(|tag| tag.kind == TagKind::Start) {
            for (other, _) in self.spelt_tags(TagKind::Start) {
                edits.push(Edit::new(at, start.text.len(), &other));
            }
        }
        let whole = known.filter(|tag| tag.kind == TagKind::Whole);
        let length = whole.map(|tag| tag.text.len()).or(tag_length(rest));
        if let Some(length) = length.filter(|&length| !self.names_tool(at, length)) {
            let is_like = |tag: &Tag| common_prefix(tag.text.as_bytes(), rest) >= 4;
            let removes_markup = known.is_some() || self.tags.iter().any(is_like);
            let mut others = self.spelt_tags(TagKind::Whole);
            // An unknown tag with a slot's text in it is kept, with only its start replaced.
            if let Some(slot) = rest[..length].iter().position(|&byte| byte == b'=') {
                for (other, _) in self.spelt_tags(TagKind::Start) {
                    edits.push(Edit::new(at, slot + 1, &other));
                }
            } else if !only_tags {
                others.append(&mut self.spelt_tags(TagKind::Keyed));
            }
            edits.push(Edit {
                removes_markup,
                ..Edit::new(at, length, "")
            });
            for (other, tag) in others {
                edits.push(Edit {
                    removes_markup,
                    ..self.of_tag(at, length, &other, tag)
                });
            }
        }
        let Some(&found) = rest.first().filter(|&&byte| WRONG_MARKS.contains(byte)) else {
            return;
        };
        let mark = MARKS.into_iter().find(|mark| mark.as_bytes() == [found]);
        if !only_tags || found == b'>' {
            edits.push(Edit::of_mark(at, 1, "", mark.unwrap_or_default()));
        }
        for other in MARKS {
            let may_replace = match other {
                ">" => FOR_TAG_END.contains(found),
                _ => !only_tags,
            };
            edits.extend((may_replace && Some(other) != mark).then(|| Edit::new(at, 1, other)));
        }
    }

    /// Whether the tag at `at` is the header of another call, which no mend may drop.
    fn names_tool(&self, at: usize, length: usize) -> bool {
        let tag = &self.text[at..at + length];
        if self.text[..at].trim_ascii_end().ends_with(tag) {
            return false;
        }
        let mut headers = self.reader.lexicon.headers.iter();
        let name = headers.find_map(|header| tag.strip_prefix(pattern::head(header)));
        let name = name.map(|name| name.trim_matches(['"', '\'', '/', '>', ' ']));
        let is_offered =
            |name| !self.reader.tools.are_listed() || self.reader.offered(name).is_some();
        name.is_some_and(|name| !name.is_empty() && is_offered(name))
    }

    fn add_additions(&self, at: usize, edits: &mut Vec<Edit>) {
        let only_tags = self.only_tags;
        let (before, after) = self.text.split_at(at);
        let is_word = |byte: u8| ByteSet::WORD.contains(byte) || !byte.is_ascii();
        let previous = before.bytes().last().unwrap_or_default();
        let is_in_word = is_word(previous) && after.bytes().next().is_some_and(is_word);
        let splits_word = || {
            let mut names = self.reader.tools().iter().map(|tool| tool.name());
            let is_at_key = |key: &&str| before.ends_with(key) || after.starts_with(key);
            names.any(|name| before.ends_with(name))
                || self.keys.iter().any(is_at_key)
                || self.tags.iter().any(|tag| before.ends_with(tag.unended()))
        };
        if previous.is_ascii_whitespace() || is_in_word && !splits_word() {
            return;
        }
        for mark in MARKS.into_iter().filter(|&mark| !only_tags || mark == ">") {
            edits.push(Edit::of_mark(at, 0, mark, mark));
        }
        let line_break = ["\n", "\r\n"]
            .into_iter()
            .find(|end| after.starts_with(end));
        let gap = after.len() - after.trim_ascii_start().len();
        for kind in [TagKind::Whole, TagKind::Start, TagKind::Keyed] {
            for (text, tag) in self.spelt_tags(kind) {
                let skipped = match kind {
                    TagKind::Start => gap,
                    _ if tag.starts_line => line_break.map_or(0, str::len),
                    _ => 0,
                };
                edits.push(self.of_tag(at + skipped, 0, &text, tag));
            }
        }
    }

    fn of_tag(&self, at: usize, removed: usize, text: &str, tag: &Tag) -> Edit {
        let lexicon = &self.reader.lexicon;
        let after = self.text[at + removed..].trim_ascii_start();
        let headers = lexicon.headers.iter().map(|header| pattern::head(header));
        let mut openers = headers.chain(lexicon.openers.iter().copied());
        Edit {
            may_close: openers.any(|opener| after.starts_with(opener)),
            adds_key: tag.kind == TagKind::Keyed,
            ..Edit::new(at, removed, text)
        }
    }

    /// The edits further back that would balance the brackets as `edit` does. What they change has
    /// gone out, so they cannot be made, but a sound one shows that `edit` is a guess.
    pub(super) fn rivals_of(&self, edit: &Edit) -> Vec<Edit> {
        let mut rivals = Vec::new();
        let is_pair = |pair: &&[&str; 2]| edit.bracket.is_some_and(|mark| pair.contains(&mark));
        let Some(&[open, close]) = BRACKETS.iter().find(is_pair) else {
            return rivals;
        };
        let lacks_closer = (edit.removed == 0) == (edit.bracket == Some(close));
        let (to_add, to_drop) = if lacks_closer {
            (close, open)
        } else {
            (open, close)
        };
        for (at, byte) in self.text.bytes().enumerate().take(edit.at).skip(self.first) {
            if to_drop.as_bytes() == [byte] {
                rivals.push(Edit::new(at, 1, ""));
            }
            match byte {
                b',' | b'}' | b']' if lacks_closer => rivals.push(Edit::new(at, 0, to_add)),
                b',' | b':' | b'=' | b'[' if !lacks_closer => {
                    rivals.push(Edit::new(at + 1, 0, to_add));
                }
                _ => {}
            }
        }
        rivals
    }
}
