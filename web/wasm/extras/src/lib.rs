//! What parsing text with a built-in parser does not need, and so does not download.

use toolsift_stream::Vocabulary;
use toolsift_web_bridge::{read_description, token_table};
use wasm_bindgen::prelude::*;

/// The bytes of every token in a `tokenizer.json`, packed for the parsing module.
#[wasm_bindgen(js_name = readTokenizer)]
pub fn read_tokenizer(json: &str) -> Result<Vec<u8>, JsError> {
    Ok(token_table::write(&Vocabulary::from_tokenizer_json(
        json.as_bytes(),
    )?))
}

/// Checks a plugin's description, given as JSON, as the native host does.
#[wasm_bindgen(js_name = checkDescription)]
pub fn check_description(json: &str) -> Result<(), JsError> {
    read_description(json).map(drop)
}
