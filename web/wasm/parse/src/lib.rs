//! The stream core for JavaScript. `package/src/parser.ts` is the API that users see.

mod stream;

use std::sync::Arc;

use toolsift_stream::guest::Component;
use toolsift_stream::{Catalog, Error, Options, Vocabulary};
use toolsift_web_bridge::{JsComponent, Runner, Value, from_js, seed, token_table};
use wasm_bindgen::prelude::*;

use crate::stream::{Sink, Stream};

/// Some components, and their parsers by name.
#[wasm_bindgen]
#[derive(Default)]
pub struct Parsers {
    components: Vec<Arc<dyn Component>>,
    catalog: Catalog,
}

/// A tokenizer's vocabulary, or none.
#[wasm_bindgen]
pub struct Tokens(Option<Arc<Vocabulary>>);

#[wasm_bindgen]
impl Tokens {
    /// Reads what the tokenizer module packed.
    #[wasm_bindgen(constructor)]
    pub fn new(table: Option<Vec<u8>>) -> Self {
        Self(table.map(|table| Arc::new(token_table::read(&table))))
    }
}

#[wasm_bindgen]
impl Parsers {
    /// An empty set.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a component whose description is valid, and whose runner answers at once.
    pub fn add(&mut self, runner: Runner, description: &Value, plugin_file: Option<String>) {
        let description = from_js::description(description);
        let component = JsComponent::on_this_thread(runner, description, plugin_file);
        self.components.push(component);
        self.catalog = Catalog::new(self.components.iter().cloned(), seed);
    }

    /// The own name of the dialect that has this name or alias.
    pub fn resolve(&self, name: &str) -> Result<String, JsError> {
        Ok(self.catalog.find(name)?.dialect().name.clone())
    }

    /// Starts a stream.
    pub fn open(
        &self,
        name: &str,
        options: &Value,
        tokens: &Tokens,
        sink: Sink,
    ) -> Result<Stream, JsValue> {
        let options = Options {
            vocabulary: tokens.0.clone(),
            ..from_js::options(options)?
        };
        let stream = self
            .catalog
            .find(name)
            .and_then(|parser| parser.open(&options));
        Ok(Stream::new(stream.map_err(js_error)?, sink, options.spans))
    }
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = Error)]
    type ErrorObject;

    #[wasm_bindgen(constructor, js_class = "Error")]
    fn new(message: &str) -> ErrorObject;

    #[wasm_bindgen(method, setter)]
    fn set_undelivered(this: &ErrorObject, text: &str);
}

/// An `Error` object, with `undelivered` if a parser failed.
#[cold]
fn js_error(error: Error) -> JsValue {
    let object = ErrorObject::new(&error.to_string());
    if let Error::Failed(failure) = error {
        object.set_undelivered(&failure.undelivered);
    }
    object.into()
}
