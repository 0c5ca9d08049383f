//! The model: a decoder, bound to the device that holds its weights and its cache.

mod config;
mod decoder;
mod rope;

pub use config::Config;
pub use decoder::Decoder;

use crate::{
    Error,
    kernels::{Batch, Draw, Kernels, Span},
};

/// A decoder whose weights have all arrived.
pub struct Model {
    pub decoder: Decoder,
    pub kernels: Box<dyn Kernels>,
}

impl Model {
    /// Runs all spans in one pass, caching their keys and values, and returns a token for each draw.
    /// The logits that the spans ask for stay on the device until the next pass.
    pub async fn forward(
        &mut self,
        spans: &[Span<'_>],
        draws: &[Draw],
    ) -> Result<Vec<Option<u32>>, Error> {
        let Self { decoder, kernels } = self;
        let batch = Batch {
            spans,
            rotations: decoder.rotations(spans),
            draws,
        };
        kernels
            .run_pass(&batch, &|pass| decoder.forward(pass))
            .await
    }
}
