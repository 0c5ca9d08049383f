//! What the WebAssembly modules of the npm package share.

mod component;
pub mod from_js;
pub mod token_table;
mod value;

pub use component::{JsComponent, Reply, Runner};
pub use value::Value;

use toolsift_stream::Description;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Math)]
    fn random() -> f64;
}

/// Reads a component's description from JSON, and validates it.
pub fn read_description(json: &str) -> Result<Description, JsError> {
    let invalid = |why: String| JsError::new(&format!("its description is not valid: {why}"));
    let description: Description =
        serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?;
    description.validate().map_err(invalid)?;
    Ok(description)
}

/// A seed for call ids and sampling, neither of which needs to be secret.
pub fn seed() -> u64 {
    (random() * (1u64 << f64::MANTISSA_DIGITS) as f64) as u64
}
