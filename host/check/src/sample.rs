//! One input, and the ways to feed it to a parser.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolsift_stream::{Error, FinishReason, Message, Options, Parser, Tool};

use crate::markers;
use crate::shrink::{Candidates, Shrink, with_parts_removed};

/// What a model generated, and under which settings.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The text, in the pieces that it arrives in.
    pub chunks: Vec<String>,
    /// With a [`Subject::vocabulary`](crate::Subject::vocabulary), the text goes in as token ids. A
    /// marker is then its token if it lies within one chunk, and is otherwise spelt out.
    pub options: Options,
    /// Why generation ended.
    pub finish: FinishReason,
}

/// Where the input is cut.
#[derive(Clone, Copy)]
pub(crate) enum Cuts {
    Nowhere,
    AsGiven,
    /// After each character, or each token.
    Everywhere,
}

impl Sample {
    pub(crate) fn text(&self) -> String {
        self.chunks.concat()
    }

    /// The same text in chunks of random lengths.
    pub(crate) fn cut_at_random(&self, rng: &mut Rng) -> Self {
        let (text, longest) = (self.text(), 2 << rng.usize(..6));
        let (mut rest, mut chunks) = (text.as_str(), Vec::new());
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.ceil_char_boundary(rng.usize(1..=longest)));
            chunks.push(chunk.to_owned());
            rest = after;
        }
        Self {
            chunks,
            options: self.options.clone(),
            finish: self.finish,
        }
    }

    /// The message that `parser` makes of it, under `options` in place of its own.
    pub(crate) fn read(
        &self,
        parser: &Parser,
        cuts: Cuts,
        options: &Options,
    ) -> Result<Message, Error> {
        let mut stream = parser.open(options)?;
        let mut message = Message::default();
        if let Some(vocabulary) = &options.vocabulary {
            let chunks = self
                .chunks
                .iter()
                .map(|chunk| markers::encode(vocabulary, chunk));
            let batches: Vec<Vec<u32>> = match cuts {
                Cuts::Nowhere => vec![chunks.flatten().collect()],
                Cuts::AsGiven => chunks.collect(),
                Cuts::Everywhere => chunks.flatten().map(|id| vec![id]).collect(),
            };
            for ids in batches {
                message.extend(stream.push_tokens(&ids)?);
            }
        } else {
            let text = self.text();
            let chunks: Vec<&str> = match cuts {
                Cuts::Nowhere => return stream.parse(&text, self.finish),
                Cuts::AsGiven => self.chunks.iter().map(String::as_str).collect(),
                Cuts::Everywhere => text.split_inclusive(|_| true).collect(),
            };
            for chunk in chunks {
                message.extend(stream.push_text(chunk)?);
            }
        }
        message.extend(stream.finish(self.finish)?);
        Ok(message)
    }

    /// The sample as a line of a case file, without the fields that have their defaults.
    pub(crate) fn to_line(&self, parser: &Parser) -> String {
        let options = &self.options;
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
        let define =
            |tool: &Tool| json!({"name": tool.name, "parameters": parse(&tool.parameters)});
        let text = self.text();
        let marker_tokens = options.vocabulary.as_ref().map(|vocabulary| {
            let tokens = vocabulary.added_tokens().map(|(_, token)| token);
            tokens
                .filter(|token| text.contains(token))
                .collect::<Vec<_>>()
        });
        let fields = [
            ("parser", json!(parser.dialect().name)),
            match self.chunks.len() {
                0 | 1 => ("text", json!(text)),
                _ => ("chunks", json!(self.chunks)),
            },
            ("marker_tokens", json!(marker_tokens)),
            (
                "finish",
                json!((self.finish != FinishReason::Stop).then_some(self.finish)),
            ),
            (
                "reasoning_open",
                json!(options.reasoning_open.then_some(true)),
            ),
            ("reasoning_parser", json!(options.reasoning_style)),
            ("unknown_tools", json!(options.unknown_tools)),
            (
                "tools",
                json!(
                    options
                        .tools
                        .as_ref()
                        .map(|tools| tools.iter().map(define).collect::<Vec<_>>())
                ),
            ),
            (
                "options",
                json!(options.dialect_options.as_deref().map(parse)),
            ),
        ];
        let given = fields.into_iter().filter(|(_, value)| !value.is_null());
        Value::Object(
            given
                .map(|(key, value)| (key.to_owned(), value))
                .collect::<Map<_, _>>(),
        )
        .to_string()
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut sample = self.clone();
        change(&mut sample);
        sample
    }

    fn with_simpler_settings(&self) -> impl Iterator<Item = Self> {
        let options = &self.options;
        let simpler = [
            options
                .vocabulary
                .is_some()
                .then(|| self.changed(|sample| sample.options.vocabulary = None)),
            options
                .tools
                .is_some()
                .then(|| self.changed(|sample| sample.options.tools = None)),
            options
                .unknown_tools
                .is_some()
                .then(|| self.changed(|sample| sample.options.unknown_tools = None)),
            options
                .reasoning_style
                .is_some()
                .then(|| self.changed(|sample| sample.options.reasoning_style = None)),
            options
                .reasoning_open
                .then(|| self.changed(|sample| sample.options.reasoning_open = false)),
            (self.finish != FinishReason::Stop)
                .then(|| self.changed(|sample| sample.finish = FinishReason::Stop)),
            (self.chunks.len() > 1)
                .then(|| self.changed(|sample| sample.chunks = vec![self.text()])),
        ];
        simpler.into_iter().flatten()
    }
}

impl Shrink for Sample {
    fn smaller(&self) -> Candidates<'_, Self> {
        // A cut counts as one more character, so that it stays in place while others go.
        let chunks: Vec<Vec<_>> = self
            .chunks
            .iter()
            .map(|chunk| chunk.chars().map(Some).collect())
            .collect();
        let shorter = with_parts_removed(chunks.join(&None)).map(|characters| {
            let chunks = characters
                .split(Option::is_none)
                .map(|chunk| chunk.iter().flatten().collect());
            self.changed(|sample| sample.chunks = chunks.collect())
        });
        let tools = self.options.tools.as_deref().unwrap_or_default().to_vec();
        let fewer_tools = with_parts_removed(tools)
            .map(|tools| self.changed(|sample| sample.options.tools = Some(Arc::from(tools))));
        Box::new(
            self.with_simpler_settings()
                .chain(shorter)
                .chain(fewer_tools),
        )
    }
}
