//! Builds an engine from a configuration and safetensors bytes that arrive in pieces.

use std::num::NonZeroUsize;

use crate::{
    Device, Engine, Error, Info, Options,
    kernels::{self, Kernels},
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
    pub(crate) info: Info,
}

impl Loader {
    /// Opens the device and prepares it for the model that `config_json` describes.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`], [`Error::Config`] or [`Error::Device`].
    pub async fn new(config_json: &str, options: Options) -> Result<Self, Error> {
        let config = Config::parse(config_json)?;
        let kernels = match options.device {
            #[cfg(target_family = "wasm")]
            Device::Cpu => {
                return Err(Error::device("in a browser the engine runs on WebGPU only"));
            }
            #[cfg(target_family = "wasm")]
            Device::Auto => {
                kernels::gpu::open(options.precision, config.attention, config.vocab_size).await?
            }
            #[cfg(not(target_family = "wasm"))]
            Device::Cpu => kernels::cpu::open(options, config.attention)?,
            #[cfg(not(target_family = "wasm"))]
            Device::Auto => return crate::auto::open(config, options).await,
            Device::Gpu => {
                kernels::gpu::open(options.precision, config.attention, config.vocab_size).await?
            }
        };
        Self::on(kernels, config, options)
    }

    /// Makes room for the model on a device that is open.
    pub(crate) fn on(
        kernels: Box<dyn Kernels>,
        config: Config,
        options: Options,
    ) -> Result<Self, Error> {
        let info = Info {
            architecture: config.architecture.clone(),
            device: kernels.description(),
            device_reason: None,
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

    /// Fills the tensors that have not arrived with random values, the same for the same seed.
    ///
    /// The model then writes nonsense at its real speed, so it can be timed without a download.
    pub fn fill_seeded(&mut self, seed: u64) {
        self.weights.fill_seeded(seed);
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
        let model = Model {
            decoder: self.decoder,
            kernels: self.weights.finish()?,
        };
        Ok(Engine::new(model, self.info))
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
