//! From a checkpoint's files to a running engine.

use std::num::NonZeroUsize;
use std::sync::Arc;

use toolsift_engine::{Device, Loader, Options};
use toolsift_local::LocalGenerator;
use toolsift_template::{Model, ModelFiles};
use toolsift_web_bridge::seed;
use wasm_bindgen::prelude::*;

use crate::session::{Components, Session};

/// A model that has all but its weights.
#[wasm_bindgen]
pub struct Loading {
    model: Model,
    loader: Loader,
}

#[wasm_bindgen]
impl Loading {
    /// The names of the files that `start` reads, where the checkpoint has them.
    #[wasm_bindgen(js_name = fileNames)]
    pub fn file_names() -> Vec<String> {
        Model::FILES.map(String::from).into()
    }

    /// Opens the GPU for the model whose small files are in the JSON object `files`.
    pub async fn start(
        files: String,
        precision: String,
        context_length: Option<usize>,
    ) -> Result<Loading, JsError> {
        let files: ModelFiles = serde_json::from_str(&files)?;
        let options = Options {
            device: Device::Gpu,
            precision: precision
                .parse()
                .map_err(|why: String| JsError::new(&why))?,
            context_length: context_length.and_then(NonZeroUsize::new),
            threads: None,
        };
        let config = files.get("config.json").map_or("", String::as_str);
        let loader = Loader::new(config, options).await?;
        Ok(Self {
            model: Model::from_files(&files)?,
            loader,
        })
    }

    /// Quantises the next bytes of the safetensors files and sends them to the GPU.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), JsError> {
        Ok(self.loader.push(bytes)?)
    }

    /// Starts the engine. `name` is what answers call the model.
    pub fn finish(self, name: String, builtins: Components) -> Result<Session, JsError> {
        let engine = self.loader.finish()?;
        let handle = engine.handle();
        wasm_bindgen_futures::spawn_local(engine.run());
        let info = handle.info().clone();
        let generator = Arc::new(LocalGenerator::new(handle, &self.model, seed));
        Session::new(name, info, self.model, generator, builtins)
    }
}
