//! Descriptions and options, from the objects that `package/src/types.ts` defines.

use toolsift_stream::{
    CallIdRule, Description, Dialect, Options, ReasoningStyle, UnknownTools, read_tools,
};
use wasm_bindgen::JsError;

use crate::Value;

fn text(object: &Value, key: &str) -> Option<String> {
    Some(object.get(key)?.text())
}

fn number(object: &Value, key: &str) -> f64 {
    object.get(key).map_or(0.0, |value| value.number())
}

fn list<T>(object: &Value, key: &str, read: fn(&Value) -> T) -> Vec<T> {
    let items = |list: Value| list.items().map(|item| read(&item)).collect();
    object.get(key).map(items).unwrap_or_default()
}

fn name(object: &Value) -> String {
    text(object, "name").unwrap_or_default()
}

/// The part of a valid description that parsing uses: the names and the rules for call ids.
pub fn description(description: &Value) -> Description {
    Description {
        name: name(description),
        version: text(description, "version").unwrap_or_default(),
        dialects: list(description, "dialects", |dialect| Dialect {
            name: name(dialect),
            aliases: list(dialect, "aliases", Value::text),
            call_id: dialect
                .get("call_id")
                .and_then(call_id)
                .unwrap_or(CallIdRule::Any),
            models: String::new(),
            fallback: false,
            reasoning: Vec::new(),
            framing: None,
        }),
        reasoning_styles: list(description, "reasoning_styles", |style| ReasoningStyle {
            name: name(style),
            aliases: list(style, "aliases", Value::text),
            markers: Vec::new(),
        }),
    }
}

fn call_id(rule: Value) -> Option<CallIdRule> {
    let length = rule.get("alphanumeric").map(|length| length.number() as u8);
    length
        .map(CallIdRule::Alphanumeric)
        .or_else(|| text(&rule, "pattern").map(CallIdRule::Pattern))
}

/// The options but for the vocabulary. `tools` and `dialectOptions` are JSON by now.
pub fn options(options: &Value) -> Result<Options, JsError> {
    let tools = (text(options, "tools")
        .as_deref()
        .map_or(Ok(None), read_tools))
    .map_err(|error| JsError::new(&format!("the tools are not valid: {error}")))?;
    let unknown_tools = match text(options, "unknownTools").as_deref() {
        None => None,
        Some("forward") => Some(UnknownTools::Forward),
        Some("text") => Some(UnknownTools::Text),
        Some(_) => {
            return Err(JsError::new(
                r#"`unknownTools` must be "forward" or "text""#,
            ));
        }
    };
    Ok(Options {
        tools,
        unknown_tools,
        reasoning_open: number(options, "reasoningOpen") != 0.0,
        reasoning_style: text(options, "reasoningParser"),
        dialect_options: text(options, "dialectOptions"),
        earlier_calls: number(options, "earlierCalls") as usize,
        spans: number(options, "spans") != 0.0,
        ..Options::default()
    })
}
