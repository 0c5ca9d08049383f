//! A made-up vocabulary in which whatever looks like a marker is an added token.

use std::collections::BTreeSet;

use toolsift_stream::{ArgumentStyle, Dialect, Token, Vocabulary};

/// The ids below this are the bytes.
const FIRST_MARKER_ID: u32 = 256;

/// The pieces of markup that a dialect's description names, slots and all.
pub(crate) fn described_markup(dialect: &Dialect) -> Vec<&str> {
    let mut markup: Vec<&String> = dialect
        .reasoning
        .iter()
        .flat_map(|block| [&block.open, &block.close])
        .collect();
    if let Some(framing) = &dialect.framing {
        markup.extend([&framing.calls_open, &framing.call_open, &framing.call_close]);
        markup.extend([&framing.call_separator, &framing.calls_close]);
        if let ArgumentStyle::Members(style) = &framing.arguments {
            let frames = style.raw_string.iter().chain([&style.value]);
            markup.extend(frames.flat_map(|frame| [&frame.open, &frame.close]));
        }
    }
    markup
        .into_iter()
        .map(String::as_str)
        .filter(|text| !text.is_empty())
        .collect()
}

/// The words in angle or square brackets that `texts` hold.
pub(crate) fn find<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut markers = BTreeSet::new();
    for text in texts {
        for (start, open) in text.match_indices(['<', '[']) {
            let close = if open == "<" { ">" } else { "]" };
            let is_outside =
                |character: char| character.is_whitespace() || "<>[]{}(),=".contains(character);
            let length = text[start + 1..].find(is_outside).unwrap_or_default();
            if length > 1 && text[start + 1 + length..].starts_with(close) {
                markers.insert(text[start..start + length + 2].to_owned());
            }
        }
    }
    markers.into_iter().collect()
}

pub(crate) fn vocabulary(markers: &[String]) -> Vocabulary {
    let bytes = (0..=u8::MAX).map(|byte| Token {
        id: byte.into(),
        bytes: vec![byte],
        added: false,
    });
    let added = (FIRST_MARKER_ID..).zip(markers).map(|(id, marker)| Token {
        id,
        bytes: marker.clone().into_bytes(),
        added: true,
    });
    Vocabulary::from_tokens(bytes.chain(added))
}

/// `text` as ids of a [`vocabulary`].
pub(crate) fn encode(vocabulary: &Vocabulary, text: &str) -> Vec<u32> {
    let (mut rest, mut ids) = (text.as_bytes(), Vec::new());
    while let Some(&byte) = rest.first() {
        let mut markers = vocabulary
            .added_tokens()
            .take_while(|_| b"<[".contains(&byte));
        let found = markers.find(|(_, marker)| rest.starts_with(marker.as_bytes()));
        let (id, length) = found.map_or((byte.into(), 1), |(id, marker)| (id, marker.len()));
        ids.push(id);
        rest = &rest[length..];
    }
    ids
}
