//! How one model marks its reasoning, answers and calls, from its parser and its template together.

use std::sync::Arc;

use toolsift_api::Error;
use toolsift_stream::{ArgumentStyle, CallIdRule, Framing, Parser, ReasoningMarkers};

use crate::control::Piece;
use crate::detect::Samples;
use crate::model::Model;

/// A parser, and the markup that it expects of the model.
pub struct Format {
    /// What reads the output.
    pub parser: Parser,
    /// A reasoning style to use in place of the parser's own.
    pub reasoning_style: Option<String>,
    /// The markers of reasoning blocks, the usual pair first.
    pub reasoning: Vec<ReasoningMarkers>,
    /// Whether the model is known to reason. Most parsers read reasoning from any model.
    pub reasons: bool,
    /// The text around calls and their arguments, without any token that ends the turn.
    pub framing: Option<Arc<Framing>>,
    /// What precedes an answer.
    pub answer_opening: String,
    /// What precedes the first call's name, for a parser without a framing.
    pub call_opening: Option<String>,
}

impl Format {
    /// `detected` is the template's parser, whose framing is used if `parser` reads many formats.
    pub fn new(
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
        } else if !model.template().writes_calls() && detected.dialect().fallback {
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
            let call_close = model
                .control_tokens()
                .before_end(&framing.call_close)
                .to_owned();
            framing.parallel &= call_close == framing.call_close;
            framing.call_close = call_close;
            framing.calls_close = model
                .control_tokens()
                .before_end(&framing.calls_close)
                .into();
            Arc::new(framing)
        });
        let is_mentioned = |pair: &ReasoningMarkers| model.template().mentions(pair.close.trim());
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

    /// Whether any of the markup is a token that the model's tokenizer calls special.
    pub fn has_special_markers(&self, model: &Model) -> bool {
        let markup =
            serde_json::json!([self.framing, self.reasoning, self.answer_opening]).to_string();
        let pieces = model.control_tokens().split(&markup);
        let is_special = |id| {
            model
                .encoder()
                .is_some_and(|encoder| encoder.is_special(id))
        };
        pieces.iter().filter_map(Piece::token).any(is_special)
    }

    /// The form of call ids, if the model reads meaning into them.
    pub fn id_pattern(&self) -> Option<&str> {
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
