//! The model: a decoder, bound to the device that holds its weights and its cache.

mod config;
mod decoder;
mod rope;

use burn::tensor::Tensor;
pub use config::Config;
pub use decoder::Decoder;
use decoder::Pass;

use crate::{
    Error,
    kernels::{Kernels, Span},
};

/// A decoder whose weights have all arrived.
pub struct Model {
    decoder: Decoder,
    pub kernels: Box<dyn Kernels>,
    vectors: Vec<Tensor<2>>,
}

impl Model {
    pub fn new(decoder: Decoder, kernels: Box<dyn Kernels>, vectors: Vec<Tensor<2>>) -> Self {
        Self {
            decoder,
            kernels,
            vectors,
        }
    }

    /// Runs all spans in one pass, caching their keys and values, and returns the logits that
    /// they ask for, one row after another.
    pub async fn forward(&mut self, spans: &[Span<'_>]) -> Result<Vec<f32>, Error> {
        let Self {
            decoder,
            kernels,
            vectors,
        } = self;
        let mut logits = None;
        kernels.run_pass(spans, &mut |kernels| {
            logits = decoder.forward(&mut Pass {
                kernels,
                vectors,
                spans,
            });
        });
        let Some(logits) = logits else {
            return Ok(Vec::new());
        };
        let data = logits.into_data_async().await.map_err(Error::device)?;
        data.try_into_vec().map_err(Error::device)
    }
}
