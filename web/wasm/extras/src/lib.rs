//! What parsing text with a built-in parser does not need, and so does not download.

use serde_json::json;
use toolsift_stream::{Catalog, Vocabulary};
use toolsift_web_bridge::{
    JsComponent, Runner, Value, from_js, read_description, seed, token_table,
};
use wasm_bindgen::prelude::*;

/// The bytes of every token in a `tokenizer.json`, packed for the parsing module. `configs` are the
/// texts of files that may name the end-of-turn tokens.
#[wasm_bindgen(js_name = readTokenizer)]
pub fn read_tokenizer(json: &str, configs: Vec<String>) -> Result<Vec<u8>, JsError> {
    let mut vocabulary = Vocabulary::from_tokenizer_json(json.as_bytes())?;
    for config in configs {
        vocabulary = vocabulary.with_end_of_turn_from_json(config.as_bytes())?;
    }
    Ok(token_table::write(&vocabulary))
}

/// Checks a plugin's description, given as JSON, as the native host does.
#[wasm_bindgen(js_name = checkDescription)]
pub fn check_description(json: &str) -> Result<(), JsError> {
    read_description(json).map(drop)
}

/// The parsers of one component that read `output` best, as a JSON list of names and ranks.
#[wasm_bindgen]
pub fn identify(
    runner: Runner,
    description: &Value,
    plugin_file: Option<String>,
    output: &str,
    options: &Value,
) -> Result<String, JsError> {
    let description = from_js::description(description);
    let component = JsComponent::on_this_thread(runner, description, plugin_file);
    let readings = Catalog::new([component], seed).identify(output, &from_js::options(options)?)?;
    let candidates = readings
        .iter()
        .map(|reading| json!({ "parser": reading.parser.dialect().name, "rank": reading.rank() }));
    Ok(json!(candidates.collect::<Vec<_>>()).to_string())
}
