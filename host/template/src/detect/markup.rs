//! The markup that can be read off a template's samples.

use serde_json::{Map, Value};
use toolsift_stream::{ArgumentStyle, Framing, ReasoningMarkers};

use super::samples::{ANSWER, CALL_ID, FIRST_TOOL, REASONING, Samples};
use crate::markers::fixed_start;
use crate::template::dumps;

impl Samples {
    /// Puts the template's own reasoning markers first if they are not among `markers`. A
    /// description cannot list those that depend on the vocabulary or on a `response_template`.
    pub(crate) fn complete_markers(&self, markers: &mut Vec<ReasoningMarkers>) {
        let own = self
            .calls
            .as_ref()
            .or(self.answer.as_ref())
            .and_then(|sample| {
                let (before, after) = sample.output.split_once(REASONING)?;
                let before = format!("{}{before}", sample.prompt);
                let open = tags(&before)
                    .last()
                    .filter(|tag| before.trim_end().ends_with(tag))?;
                let close = tags(after)
                    .next()
                    .filter(|tag| after.trim_start().starts_with(tag))?;
                let is_known = markers.iter().any(|pair| after.contains(pair.close.trim()));
                (!is_known).then(|| ReasoningMarkers {
                    open: open.into(),
                    close: close.into(),
                })
            });
        markers.splice(..0, own);
    }

    /// The markup that the template writes between the reasoning and an answer.
    pub(crate) fn answer_opening(&self, markers: &[ReasoningMarkers]) -> &str {
        let before = self
            .answer
            .as_ref()
            .and_then(|sample| sample.output.strip_suffix(ANSWER));
        before
            .and_then(|before| after_reasoning(before, markers))
            .unwrap_or_default()
    }

    /// Whether the template opens a call as `framing` does, spacing aside, or writes none.
    pub(crate) fn agree_with(&self, framing: &Framing) -> bool {
        let opening = squeezed_opening(framing);
        self.calls
            .as_ref()
            .is_none_or(|calls| squeezed(&calls.output).contains(&opening))
    }

    /// How many bytes of `framing`'s opening the template's instructions show, if they show the
    /// whole of its first tag.
    pub(crate) fn instructed_length(&self, framing: &Framing) -> Option<usize> {
        let (opening, instructions) = (squeezed_opening(framing), squeezed(&self.instructions));
        let tag_end = opening
            .find(['>', ']'])
            .filter(|_| opening.starts_with(['<', '[']))?;
        let mut lengths = (tag_end + 1..=opening.len()).rev();
        lengths.find(|&length| {
            opening
                .get(..length)
                .is_some_and(|start| instructions.contains(start))
        })
    }

    /// The frame of a single call, if the template writes the arguments as one JSON object.
    pub(crate) fn framing(&self, markers: &[ReasoningMarkers]) -> Option<Framing> {
        let output = after_reasoning(&self.calls.as_ref()?.output, markers)?;
        let json = |(_, arguments): &(String, Map<String, Value>)| dumps(&arguments.clone().into());
        let (open, _) = output.split_once(&json(self.expected.first()?))?;
        let (_, close) = output.rsplit_once(&json(self.expected.last()?))?;
        // The host makes up for an id that the model leaves out.
        let without_id = |close: &str| {
            let (before, after) = close.split_once(CALL_ID)?;
            Some(format!(
                "{}{}",
                before.rsplit_once(',')?.0,
                after.split_once('"')?.1
            ))
        };
        (open.contains(FIRST_TOOL) && !open.contains(CALL_ID)).then(|| Framing {
            calls_open: String::new(),
            call_open: open.replace(FIRST_TOOL, "{name}"),
            arguments: ArgumentStyle::Json,
            call_close: without_id(close).unwrap_or_else(|| close.into()),
            call_separator: String::new(),
            calls_close: String::new(),
            parallel: false,
        })
    }

    /// The markup that the template writes between the reasoning and the first call's name.
    pub(crate) fn call_opening(&self, markers: &[ReasoningMarkers]) -> Option<&str> {
        after_reasoning(
            self.calls.as_ref()?.output.split_once(FIRST_TOOL)?.0,
            markers,
        )
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The markup before the first call's name, without whitespace.
fn squeezed_opening(framing: &Framing) -> String {
    squeezed(&framing.calls_open) + &squeezed(fixed_start(&framing.call_open))
}

/// The stretches of `text` that are in angle brackets.
pub(super) fn tags(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split_inclusive('>').filter(|part| part.ends_with('>'));
    parts.filter_map(|part| Some(&part[part.rfind('<')?..]))
}

fn after_reasoning<'a>(text: &'a str, markers: &[ReasoningMarkers]) -> Option<&'a str> {
    let after = markers
        .iter()
        .find_map(|pair| text.split_once(&pair.close))
        .map_or(text, |(_, after)| after);
    (!after.contains(REASONING)).then_some(after.trim_start())
}
