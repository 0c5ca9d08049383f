//! A component made with the SDK, called directly so that its coverage is seen.

use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::{Value, json};
use toolsift_sdk::wit::bindings::exports::toolsift::parser::tool_parser::Guest;
use toolsift_sdk::{Exports, wit};
use toolsift_stream::guest::{Component, Fault, Instance, Settings};
use toolsift_stream::{Description, UnknownTools};

pub fn component<C: toolsift_sdk::Component + 'static>() -> Arc<dyn Component> {
    let described = Exports::<C>::describe();
    let dialects: Vec<_> = described.dialects.into_iter().map(dialect).collect();
    let style = |style: wit::ReasoningStyle| json!({"name": style.name, "aliases": style.aliases, "markers": []});
    let styles: Vec<_> = described.reasoning_styles.into_iter().map(style).collect();
    let description =
        json!({"name": "native", "version": "0", "dialects": dialects, "reasoning_styles": styles});
    Arc::new(Described(
        serde_json::from_value(description).unwrap(),
        || {
            Box::new(Native::<Exports<C>> {
                exports: PhantomData,
                reply: Vec::new(),
            })
        },
    ))
}

/// As much of a dialect as generating its examples takes.
fn dialect(dialect: wit::Dialect) -> Value {
    let frame = |frame: wit::Frame| json!({"open": frame.open, "close": frame.close});
    let arguments = |style| match style {
        wit::ArgumentStyle::Json => json!("json"),
        wit::ArgumentStyle::Members(style) => json!({"members": {
            "value": frame(style.value), "raw_string": style.raw_string.map(frame),
            "separator": style.separator, "nested_json": style.nested_json,
        }}),
    };
    let framing = dialect.framing.map(|framing| {
        json!({
            "calls_open": framing.calls_open, "call_open": framing.call_open, "arguments": arguments(framing.arguments),
            "call_close": framing.call_close, "call_separator": framing.call_separator,
            "calls_close": framing.calls_close, "parallel": framing.parallel,
        })
    });
    let reasoning: Vec<_> = dialect
        .reasoning
        .iter()
        .map(|block| json!({"open": block.open, "close": block.close}))
        .collect();
    json!({
        "name": dialect.name, "aliases": dialect.aliases, "models": "", "fallback": false, "call_id": "any",
        "reasoning": reasoning, "framing": framing,
    })
}

struct Described(Description, fn() -> Box<dyn Instance>);

impl Component for Described {
    fn description(&self) -> &Description {
        &self.0
    }

    fn plugin_file(&self) -> Option<&str> {
        None
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        Ok(self.1())
    }
}

/// The SDK keeps the stream itself, one for each thread.
struct Native<G> {
    exports: PhantomData<fn() -> G>,
    reply: Vec<u8>,
}

impl<G: Guest> Instance for Native<G> {
    fn select_markers(
        &mut self,
        given: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        G::select_markers(
            settings(given),
            added_tokens.iter().map(|&token| token.into()).collect(),
        )
        .map_err(Fault::Reported)
    }

    fn open(&mut self, given: &Settings<'_>) -> Result<(), Fault> {
        G::open(settings(given)).map_err(Fault::Reported)
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        self.reply = toolsift_sdk::exchange(request, <[u8]>::to_vec);
        Ok(&self.reply)
    }
}

fn settings(settings: &Settings<'_>) -> wit::Settings {
    let tool = |tool: &toolsift_stream::Tool| wit::Tool {
        name: tool.name.clone(),
        parameters: tool.parameters.clone(),
    };
    wit::Settings {
        dialect: settings.dialect.into(),
        tools: settings.tools.map(|tools| tools.iter().map(tool).collect()),
        unknown_tools: (settings.unknown_tools == Some(UnknownTools::Text))
            .then_some(wit::UnknownTools::Text),
        reasoning_open: settings.reasoning_open,
        reasoning_style: settings.reasoning_style.map(String::from),
        options: settings.options.into(),
        marker_tokens: settings.marker_tokens.to_vec(),
        spans: settings.spans,
    }
}
