//! Has parsers read a template's samples, and grades them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};
use toolsift_stream::{
    Catalog, Delta, FinishReason, Message, Options, Parser, ReasoningMarkers, ReasoningStyle,
    Token, Vocabulary,
};

use super::markup;
use super::samples::{ANSWER, FIRST_TOOL, REASONING, Sample, Samples};
use crate::control::{ControlTokens, Piece};
use crate::markers::is_reasoning_open;
use crate::template::ChatTemplate;

/// How well a parser read the sample. The fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub(super) specific: bool,
    /// Outranks the measures below, so that a plugin cannot take over a built-in's model.
    pub(super) built_in: bool,
    pub(super) exact_arguments: usize,
    reasoning_returned: bool,
    little_left_over: Reverse<usize>,
    /// The template writes calls exactly as the parser's framing does.
    same_framing: bool,
    own_reasoning: bool,
    /// Otherwise, the length of the framing's opening of a call, if the template writes that. A
    /// parser may also read the formats that its models slip into.
    shared_opening_bytes: usize,
}

pub(super) struct Candidate<'a> {
    pub(super) parser: &'a Parser,
    pub(super) style: Option<&'a ReasoningStyle>,
    pub(super) score: Score,
}

pub(super) struct Trial<'a> {
    samples: &'a Samples,
    options: Options,
    /// What is fed to the parsers as ids.
    tokens: ControlTokens,
}

impl<'s> Trial<'s> {
    pub(super) fn new(template: &ChatTemplate, samples: &'s Samples) -> Self {
        let options = Options {
            tools: Some(samples.tools.as_slice().into()),
            dialect_options: template.dialect_options(),
            ..Options::default()
        };
        Self {
            samples,
            options,
            tokens: ControlTokens::default(),
        }
    }

    /// For the dialects that learn their markers from the vocabulary.
    pub(super) fn with_tags_as_tokens(&self) -> Self {
        let texts = self
            .samples
            .calls
            .iter()
            .flat_map(|sample| [&sample.prompt, &sample.output]);
        let tags: BTreeSet<&str> = texts.flat_map(|text| markup::tags(text)).collect();
        let tokens: Vec<(u32, String)> = (0..).zip(tags.into_iter().map(String::from)).collect();
        let vocabulary = Vocabulary::from_tokens(tokens.iter().map(|(id, bytes)| Token {
            id: *id,
            bytes,
            added: true,
        }));
        let options = Options {
            vocabulary: Some(Arc::new(vocabulary)),
            ..self.options.clone()
        };
        Self {
            samples: self.samples,
            options,
            tokens: ControlTokens::new(&tokens, Vec::new()),
        }
    }

    pub(super) fn candidates<'a>(&self, catalog: &'a Catalog) -> Vec<Candidate<'a>> {
        catalog
            .parsers()
            .filter_map(|parser| self.best_candidate(parser))
            .collect()
    }

    /// Tries the parser with its own reasoning style, and with each whose marker is in the sample.
    fn best_candidate<'a>(&self, parser: &'a Parser) -> Option<Candidate<'a>> {
        let sample = self.samples.calls.as_ref()?;
        let styles = styles_in(parser, sample).map(Some).chain([None]);
        let candidates = styles.filter_map(|style| {
            Some(Candidate {
                parser,
                style,
                score: self.score(parser, style, sample)?,
            })
        });
        candidates.min_by_key(|candidate| Reverse(candidate.score))
    }

    fn score(
        &self,
        parser: &Parser,
        style: Option<&ReasoningStyle>,
        sample: &Sample,
    ) -> Option<Score> {
        let (message, content_before_calls) = self.parse(parser, style, sample)?;
        let expected = &self.samples.expected;
        if message.tool_calls.len() != expected.len() {
            return None;
        }
        let mut exact_arguments = 0;
        for (call, (name, arguments)) in message.tool_calls.iter().zip(expected) {
            let returned: Map<String, Value> = serde_json::from_str(&call.arguments).ok()?;
            let exact = arguments
                .iter()
                .filter(|&(key, value)| returned.get(key) == Some(value))
                .count();
            if call.name != *name || exact == 0 {
                return None;
            }
            exact_arguments += exact;
        }

        let framing = parser.dialect().framing.as_ref();
        let calls: Vec<_> = expected
            .iter()
            .map(|(name, arguments)| (name.as_str(), arguments))
            .collect();
        let same_framing = framing.is_some_and(|framing| {
            sample
                .output
                .trim_end()
                .ends_with(framing.render(&calls).trim())
        });
        let opening = framing
            .filter(|_| !same_framing)
            .map(|framing| framing.open_call(FIRST_TOOL, 0));
        // Bare JSON is in too many formats to count. Some checkpoints add a suffix to each tag's name.
        let is_written = |opening: &&str| {
            opening.contains('>') && opening.split('>').all(|part| sample.output.contains(part))
        };
        let shared_opening = opening.as_deref().map(str::trim).filter(is_written);
        // Calls found amid unread markup are bare JSON inside some other parser's format.
        (!content_before_calls).then_some(Score {
            specific: !parser.dialect().fallback,
            built_in: parser.is_builtin(),
            exact_arguments,
            reasoning_returned: message.reasoning.trim() == REASONING,
            little_left_over: Reverse(message.content.trim().len()),
            same_framing,
            own_reasoning: style.is_none(),
            shared_opening_bytes: shared_opening.map_or(0, str::len),
        })
    }

    /// A style that reads the reasoning of a plain answer, if the parser's own does not.
    pub(super) fn style_of_answer<'a>(&self, parser: &'a Parser) -> Option<&'a ReasoningStyle> {
        let sample = self.samples.answer.as_ref()?;
        let reads = |style| {
            self.parse(parser, style, sample)
                .is_some_and(|(message, _)| message.content.trim() == ANSWER)
        };
        if !reads(None) {
            return styles_in(parser, sample).find(|&style| reads(Some(style)));
        }
        // Many templates leave reasoning out of past turns, but open a block for the next.
        let opens = |markers: &[ReasoningMarkers]| {
            markers.iter().any(|pair| {
                !pair.open.is_empty()
                    && is_reasoning_open(&sample.next_prompt, std::slice::from_ref(pair))
            })
        };
        let mut styles = parser.description().reasoning_styles.iter();
        styles.find(|style| opens(&style.markers) && !opens(&parser.dialect().reasoning))
    }

    /// Also says whether any content came before a call.
    fn parse(
        &self,
        parser: &Parser,
        style: Option<&ReasoningStyle>,
        sample: &Sample,
    ) -> Option<(Message, bool)> {
        let markers = style.map_or(&parser.dialect().reasoning, |style| &style.markers);

        let options = Options {
            reasoning_open: is_reasoning_open(&sample.prompt, markers)
                || sample.output.trim_start().starts_with(REASONING),
            reasoning_style: style.map(|style| style.name.clone()),
            ..self.options.clone()
        };
        let (mut message, mut content_before_calls) = (Message::default(), false);
        let mut add = |delta: Delta<&str>| {
            content_before_calls |=
                matches!(delta, Delta::CallStart { .. }) && !message.content.trim().is_empty();
            message.add(delta);
        };
        let mut stream = parser.open(&options).ok()?;
        for piece in self.tokens.split(&sample.output) {
            let deltas = match piece {
                Piece::Text(text) => stream.push_text(text),
                Piece::Token(id) => stream.push_token(id),
            };
            deltas.ok()?.for_each(&mut add);
        }
        stream.finish(FinishReason::Stop).ok()?.for_each(&mut add);
        Some((message, content_before_calls))
    }
}

fn styles_in<'a>(parser: &'a Parser, sample: &Sample) -> impl Iterator<Item = &'a ReasoningStyle> {
    let is_in_sample = |style: &&ReasoningStyle| {
        style
            .markers
            .iter()
            .any(|pair| sample.output.contains(&pair.close))
    };
    parser
        .description()
        .reasoning_styles
        .iter()
        .filter(is_in_sample)
}
