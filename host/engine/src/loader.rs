//! Builds an engine from a configuration and safetensors bytes that arrive in pieces.

use std::num::NonZeroUsize;

use crate::{
    Engine, Error, Info, Options, kernels,
    model::{Config, Decoder, Model},
    weights::{SafetensorsReader, Weights},
};

/// Keeps the cache of a model with a very long context within a laptop's memory.
const DEFAULT_CONTEXT_LIMIT: usize = 32_768;

/// Loads a model without ever holding its files: rows are quantised and stored as they arrive.
pub struct Loader {
    decoder: Decoder,
    weights: Weights,
    reader: SafetensorsReader,
    info: Info,
}

impl Loader {
    /// Opens the device and prepares it for the model that `config_json` describes.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`], [`Error::Config`] or [`Error::Device`].
    pub async fn new(config_json: &str, options: Options) -> Result<Self, Error> {
        let config = Config::parse(config_json)?;
        let kernels = kernels::open(options, config.attention).await?;
        let info = Info {
            architecture: config.architecture.clone(),
            device: kernels.description(),
            precision: options.precision,
            context_length: context_length(options, &config, kernels.cache_limit())?,
            vocab_size: config.vocab_size,
        };
        let mut weights = Weights::new(kernels);
        let decoder = Decoder::new(config, &mut weights)?;
        Ok(Self {
            decoder,
            weights,
            reader: SafetensorsReader::default(),
            info,
        })
    }

    /// Takes the next bytes of the safetensors files, which follow one another in any order.
    ///
    /// # Errors
    ///
    /// [`Error::Weights`] or [`Error::Device`], after which the loader is of no further use.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.reader.push(bytes, &mut self.weights)
    }

    /// Checks that the bytes so far end where a file ends.
    pub(crate) fn end_file(&self) -> Result<(), Error> {
        self.reader.end_file()
    }

    /// Hands over the engine.
    ///
    /// # Errors
    ///
    /// [`Error::Weights`] if the last file was cut short or a tensor is missing.
    pub fn finish(self) -> Result<Engine, Error> {
        self.end_file()?;
        let (kernels, vectors) = self.weights.finish()?;
        Ok(Engine::new(
            Model::new(self.decoder, kernels, vectors),
            self.info,
        ))
    }
}

fn context_length(options: Options, config: &Config, cache_limit: usize) -> Result<usize, Error> {
    let model_limit = config.max_positions;
    match options.context_length.map(NonZeroUsize::get) {
        None => Ok(DEFAULT_CONTEXT_LIMIT.min(model_limit).min(cache_limit)),
        Some(length) if length > model_limit => Err(Error::Config(format!(
            "a context length of {length} is more than the model's {model_limit}"
        ))),
        Some(length) if length > cache_limit => Err(Error::Device(format!(
            "a context length of {length} is more than the {cache_limit} that this GPU can cache"
        ))),
        Some(length) => Ok(length),
    }
}
