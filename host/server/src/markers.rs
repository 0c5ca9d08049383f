//! Finds call markers that were left in a message's text, which is what the wrong parser looks like.

use toolsift::{Catalog, Framing, Message};

/// Shorter openings, such as a bracket, are too common in ordinary text.
const MIN_MARKER_BYTES: usize = 5;

/// A marker with which some parser's calls start, and which `message` has as text.
pub fn stray_call_marker<'a>(message: &Message, catalog: &'a Catalog) -> Option<&'a str> {
    // A model may draft a call as it reasons. That is a fault only if nothing else came of the turn.
    let has_answer = !message.content.is_empty() || !message.tool_calls.is_empty();
    let text = match has_answer {
        true => &message.content,
        false => &message.reasoning,
    };
    if !text.contains(['<', '[']) {
        return None;
    }
    let framings = catalog
        .parsers()
        .filter_map(|parser| parser.dialect().framing.as_ref());
    framings.filter_map(call_marker).find(|marker| {
        let mut places = text.match_indices(marker);
        places.any(|(start, _)| !text[..start].ends_with('`'))
    })
}

/// The first tag of a call, such as `<tool_call>` or `[TOOL_CALLS]`.
fn call_marker(framing: &Framing) -> Option<&str> {
    let opening = match framing.calls_open.trim_start() {
        "" => framing.call_open.trim_start(),
        opening => opening,
    };
    let opening = opening.split(['{', '\n']).next()?;
    let marker = opening.split_inclusive(['>', ']']).next()?;
    (marker.starts_with(['<', '[']) && marker.len() >= MIN_MARKER_BYTES).then_some(marker)
}
