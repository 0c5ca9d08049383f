//! Reads JavaScript's plain objects in place. Going through JSON and serde
//! would make the parsing module a third larger.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// An object, a list, a string or a number, of a shape that the caller knows.
    pub type Value;

    /// The member `key`, unless it is absent or null.
    #[wasm_bindgen(method, indexing_getter)]
    pub fn get(this: &Value, key: &str) -> Option<Value>;
    #[wasm_bindgen(method, indexing_getter)]
    fn item(this: &Value, index: usize) -> Value;
    #[wasm_bindgen(method, getter)]
    fn length(this: &Value) -> usize;

    /// The value as a string.
    #[wasm_bindgen(method, js_name = toString)]
    pub fn text(this: &Value) -> String;
    #[wasm_bindgen(js_name = Number)]
    fn to_number(value: &Value) -> f64;
}

impl Value {
    /// The items of a list.
    pub fn items(&self) -> impl Iterator<Item = Value> {
        (0..self.length()).map(|index| self.item(index))
    }

    /// The value as a number.
    pub fn number(&self) -> f64 {
        to_number(self)
    }
}
