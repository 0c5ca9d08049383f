//! OpenAI's custom tools, which take free text. The model sees each as a function of one string.

use serde_json::{Value, json};
use toolsift_stream::ToolCall;

use crate::fields::Function;

/// The one argument of the function that stands for a custom tool.
const INPUT_KEY: &str = "input";

/// Gives a custom tool its one string argument. A grammar is shown to the model and not enforced.
pub fn take_free_text(function: &mut Function, format: Option<&Value>) {
    // Chat completions keep a grammar's members one level down.
    let format = format.map(|format| format.get("grammar").unwrap_or(format));
    let grammar =
        format.and_then(|format| format["syntax"].as_str().zip(format["definition"].as_str()));
    let description = match grammar {
        Some((syntax, definition)) => {
            format!(
                "The tool's whole input, as text that follows this {syntax} grammar:\n{definition}"
            )
        }
        None => "The tool's whole input, as plain text.".into(),
    };
    let schema = json!({
        "type": "object",
        "properties": {INPUT_KEY: {"type": "string", "description": description}},
        "required": [INPUT_KEY],
    });
    function.parameters = schema.as_object().cloned();
}

/// The arguments that stand for a custom tool's input.
pub fn custom_arguments(input: &str) -> String {
    json!({INPUT_KEY: input}).to_string()
}

/// The input of a call to a custom tool. A model may give its one argument another name.
pub fn custom_input(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let only = arguments.as_object().filter(|members| members.len() == 1);
    match arguments.get(INPUT_KEY).or_else(|| only?.values().next()) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None if call.complete => call.arguments.clone(),
        None => String::new(),
    }
}
