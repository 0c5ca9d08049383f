//! How one model marks its reasoning, answers and calls, from its parser and its template together.

use std::sync::Arc;

use toolsift_stream::{ArgumentStyle, CallIdRule, Framing, Parser, ReasoningMarkers};

use crate::detect::Samples;
use crate::{ChatTemplate, Error, Model, Tool};

/// A parser, and the markup that it expects of the model.
pub(crate) struct Format {
    pub parser: Parser,
    pub reasoning_style: Option<String>,
    pub reasoning: Vec<ReasoningMarkers>,
    /// Whether the model is known to reason. Most parsers read reasoning from any model.
    pub reasons: bool,
    /// Ends where the turn does.
    pub framing: Option<Arc<Framing>>,
    /// What precedes an answer.
    pub answer_opening: String,
    /// What precedes the first call's name, for a parser without a framing.
    pub call_opening: Option<String>,
}

impl Format {
    /// `detected` is the template's parser, whose framing serves a `parser` that reads many.
    pub(crate) fn new(
        model: &Model,
        samples: &Samples,
        parser: Parser,
        reasoning_style: Option<&str>,
        detected: &Parser,
    ) -> Result<Self, Error> {
        let style = reasoning_style
            .map(|name| parser.reasoning_style(name))
            .transpose()?;
        let dialect = parser.dialect();
        let mut reasoning = style
            .map_or(&dialect.reasoning, |style| &style.markers)
            .clone();
        if style.is_none() && dialect.name == detected.dialect().name && !dialect.fallback {
            samples.complete_markers(&mut reasoning);
        }
        let framing = if !dialect.fallback && dialect.name != detected.dialect().name {
            dialect.framing.clone()
        } else if !model.template.writes_calls() && detected.dialect().fallback {
            Some(bare_json())
        } else {
            // One dialect may read several generations of a format, and frame only the latest.
            let own = detected
                .dialect()
                .framing
                .clone()
                .filter(|framing| samples.agree_with(framing));
            own.or_else(|| samples.framing(&reasoning))
        };
        let framing = framing.map(|mut framing| {
            let call_close = model.control.before_end(&framing.call_close).to_owned();
            framing.parallel &= call_close == framing.call_close;
            framing.call_close = call_close;
            framing.calls_close = model.control.before_end(&framing.calls_close).into();
            Arc::new(framing)
        });
        let is_mentioned = |pair: &ReasoningMarkers| model.template.mentions(pair.close.trim());
        Ok(Self {
            reasons: style.is_some()
                || samples.have_reasoning()
                || reasoning.first().is_some_and(is_mentioned),
            reasoning_style: style.map(|style| style.name.clone()),
            answer_opening: samples.answer_opening(&reasoning).into(),
            call_opening: samples.call_opening(&reasoning).map(String::from),
            reasoning,
            framing,
            parser,
        })
    }

    pub(crate) fn id_pattern(&self) -> Option<&str> {
        match &self.parser.dialect().call_id {
            CallIdRule::Pattern(pattern) => Some(pattern),
            CallIdRule::Any | CallIdRule::Alphanumeric(_) => None,
        }
    }
}

/// Calls as a history spells them for a template that has no form of its own.
fn bare_json() -> Framing {
    Framing {
        calls_open: String::new(),
        call_open: r#"{"name": "{name}", "arguments": "#.into(),
        arguments: ArgumentStyle::Json,
        call_close: "}".into(),
        call_separator: "\n".into(),
        calls_close: String::new(),
        parallel: true,
    }
}

/// The block that `prompt` ends in. Only its very end counts: a marker further back may be a
/// message's text.
pub(crate) fn open_reasoning<'a>(
    prompt: &str,
    markers: &'a [ReasoningMarkers],
) -> Option<&'a ReasoningMarkers> {
    markers
        .iter()
        .find(|pair| ends_with_marker(prompt, &pair.open) && !ends_with_marker(prompt, &pair.close))
}

pub(crate) fn ends_with_marker(prompt: &str, marker: &str) -> bool {
    prompt.trim_end().ends_with(marker.trim())
}

pub(crate) fn is_reasoning_open(prompt: &str, markers: &[ReasoningMarkers]) -> bool {
    open_reasoning(prompt, markers).is_some()
}

/// The fixed text that calls start with, up to the first name or counter.
pub(crate) fn fixed_start(pattern: &str) -> &str {
    let placeholders = ["{name}", "{index}"]
        .into_iter()
        .filter_map(|name| pattern.find(name));
    &pattern[..placeholders.min().unwrap_or(pattern.len())]
}

pub(crate) fn parser_tools(tools: &[Tool]) -> Arc<[toolsift_stream::Tool]> {
    let convert = |tool: &Tool| toolsift_stream::Tool {
        name: tool.name.clone(),
        parameters: tool
            .parameters
            .as_ref()
            .and_then(|schema| serde_json::to_string(schema).ok())
            .unwrap_or_else(|| "{}".into()),
    };
    tools.iter().map(convert).collect()
}

pub(crate) fn dialect_options(template: &ChatTemplate) -> Option<String> {
    template
        .response_template()
        .map(|spec| serde_json::json!({"response_template": spec}).to_string())
}
