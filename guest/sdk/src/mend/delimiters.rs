//! The tags of a form, taken from its patterns.

use crate::grammar::Markers;
use crate::pattern::{self, head};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TagKind {
    /// A whole tag, such as `</function>`.
    Whole,
    /// The start of a tag that has a slot, such as `<function=`.
    Start,
    /// A whole tag whose only slot is `{key}`.
    Keyed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tag {
    pub(super) text: &'static str,
    pub(super) kind: TagKind,
    /// A line break at its place comes before it.
    pub(super) starts_line: bool,
}

impl Tag {
    /// What is left of it without its `>`.
    pub(super) fn unended(&self) -> &'static str {
        self.text.strip_suffix('>').unwrap_or(self.text)
    }
}

/// Every tag in a form's patterns.
pub(super) fn tags(markers: &Markers) -> Vec<Tag> {
    let mut tags: Vec<Tag> = Vec::new();
    let patterns = [&markers.openers, &markers.closers, &markers.inner];
    for &pattern in patterns.into_iter().flatten() {
        let mut add = |text: &'static str, kind, starts_line| {
            let is_new = tags.iter().all(|known| known.text != text);
            if is_new && (kind == TagKind::Keyed || pattern::is_tag(text)) {
                tags.push(Tag {
                    text,
                    kind,
                    starts_line,
                });
            }
        };
        // A token that stands before each tag, as MiniMax M3's does, need not look like a tag.
        if let Some((prefix, _)) = pattern::split_last_tag(pattern)
            && !prefix.starts_with('<')
            && head(prefix) == prefix
        {
            add(prefix.trim_ascii(), TagKind::Whole, false);
        }
        let mut index = 0;
        while index < pattern.len() {
            let Some(length) = tag_length(&pattern.as_bytes()[index..]) else {
                index += 1;
                continue;
            };
            let (before, tag) = (&pattern[..index], &pattern[index..index + length]);
            if head(tag) == tag {
                add(tag, TagKind::Whole, index > 1 && before.ends_with('\n'));
            } else {
                add(head(tag), TagKind::Start, false);
            }
            if has_only_key(tag) {
                let is_padded = pattern.ends_with('\n');
                add(tag, TagKind::Keyed, !is_padded);
                add(pattern.trim_ascii(), TagKind::Keyed, !is_padded);
            }
            index += length;
        }
    }
    tags.retain(|tag| tag.kind != TagKind::Keyed || has_only_key(tag.text));
    tags
}

fn has_only_key(text: &str) -> bool {
    let rest = &text[head(text).len()..];
    let after = rest
        .strip_prefix("{key}")
        .or(rest.strip_prefix("\"{key}\""));
    after.is_some_and(|after| head(after) == after)
}

/// The length of the tag that `text` starts with: `<…>` on one line, or `[WORD]`.
pub(super) fn tag_length(text: &[u8]) -> Option<usize> {
    let (inside, close): (fn(&u8) -> bool, u8) = match text.first()? {
        b'<' => (|byte| !b"<>\n".contains(byte), b'>'),
        b'[' => (
            |byte| byte.is_ascii_uppercase() || b"_/".contains(byte),
            b']',
        ),
        _ => return None,
    };
    let length = text[1..].iter().take_while(|byte| inside(byte)).count();
    (length > 0 && text.get(length + 1) == Some(&close)).then_some(length + 2)
}
