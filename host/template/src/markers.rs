//! Finding a format's markers in text.

use toolsift_stream::ReasoningMarkers;

/// The reasoning block that `prompt` ends in. Only its very end counts: a marker further back may be a
/// message's text.
pub fn open_reasoning<'a>(
    prompt: &str,
    markers: &'a [ReasoningMarkers],
) -> Option<&'a ReasoningMarkers> {
    markers
        .iter()
        .find(|pair| ends_with_marker(prompt, &pair.open) && !ends_with_marker(prompt, &pair.close))
}

/// Whether `prompt` ends with `marker`, whitespace aside.
pub fn ends_with_marker(prompt: &str, marker: &str) -> bool {
    prompt.trim_end().ends_with(marker.trim())
}

pub(crate) fn is_reasoning_open(prompt: &str, markers: &[ReasoningMarkers]) -> bool {
    open_reasoning(prompt, markers).is_some()
}

/// The fixed text that calls start with, up to the first name or counter.
pub fn fixed_start(pattern: &str) -> &str {
    let placeholders = ["{name}", "{index}"]
        .into_iter()
        .filter_map(|name| pattern.find(name));
    &pattern[..placeholders.min().unwrap_or(pattern.len())]
}
