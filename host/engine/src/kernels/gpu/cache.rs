//! The paged key-value cache: a tensor for each layer, laid out as in `cache.wgsl`.

use super::{
    adapter::Adapter,
    buffer::Buffer,
    shader::{Shader, wgsl},
};
use crate::{
    Error, Precision,
    kernels::{AttentionShape, PAGE_TOKENS},
};

/// The cache starts at this many pages and doubles.
const FIRST_PAGES: usize = 16;

pub struct Cache {
    pub shape: AttentionShape,
    precision: Precision,
    /// Each is `[pages, words in a page]`.
    layers: Vec<Buffer>,
    /// wgpu cannot copy within a buffer, so a page goes through this one.
    spare_page: Buffer,
}

impl Cache {
    pub fn new(
        adapter: &Adapter,
        shape: AttentionShape,
        precision: Precision,
    ) -> Result<Self, Error> {
        let value_bytes = match precision {
            Precision::Full => 4,
            Precision::Int8 => 2,
        };
        let page_words = 2 * shape.kv_width() * PAGE_TOKENS * value_bytes / 4;
        let layer = |_| Buffer::new(adapter, [1, page_words]);
        Ok(Self {
            shape,
            precision,
            layers: (0..shape.layers).map(layer).collect::<Result<_, _>>()?,
            spare_page: Buffer::new(adapter, [1, page_words])?,
        })
    }

    /// The pages that every layer holds. Layers grow in order, and growing can fail halfway.
    pub fn pages(&self) -> usize {
        self.layers[self.layers.len() - 1].tensor.dims()[0]
    }

    pub fn page_limit(&self, adapter: &Adapter) -> usize {
        adapter.binding_bytes / self.spare_page.row_bytes() as usize
    }

    /// Moves the cache to larger buffers, a layer at a time so that it is never held twice.
    pub fn grow(&mut self, adapter: &Adapter, pages: usize) -> Result<(), Error> {
        let pages = pages
            .next_power_of_two()
            .max(FIRST_PAGES)
            .min(self.page_limit(adapter));
        for layer in &mut self.layers {
            let [held, page_words] = layer.tensor.dims();
            if held >= pages {
                continue;
            }
            let grown = Buffer::new(adapter, [pages, page_words])?;
            let mut encoder = adapter.encoder();
            encoder.copy_buffer_to_buffer(
                &layer.raw,
                0,
                &grown.raw,
                0,
                held as u64 * layer.row_bytes(),
            );
            adapter.queue.submit([encoder.finish()]);
            *layer = grown;
            adapter.burn.memory_cleanup();
            adapter.wait()?;
        }
        Ok(())
    }

    pub fn copy_page(&self, adapter: &Adapter, from: usize, to: usize) {
        let (spare, bytes) = (&self.spare_page.raw, self.spare_page.row_bytes());
        let mut encoder = adapter.encoder();
        for layer in &self.layers {
            encoder.copy_buffer_to_buffer(&layer.raw, from as u64 * bytes, spare, 0, bytes);
            encoder.copy_buffer_to_buffer(spare, 0, &layer.raw, to as u64 * bytes, bytes);
        }
        adapter.queue.submit([encoder.finish()]);
    }

    /// Gives a shader access to one layer.
    pub fn bind(&self, layer: usize, shader: Shader) -> Shader {
        let format = match self.precision {
            Precision::Full => wgsl!("cache_f32"),
            Precision::Int8 => wgsl!("cache_f16"),
        };
        shader
            .piece(wgsl!("cache"))
            .piece(format)
            .size("HEADS", self.shape.heads)
            .size("KV_HEADS", self.shape.kv_heads)
            .size("HEAD_QUADS", self.shape.head_size / 4)
            .size("PAGE_TOKENS", PAGE_TOKENS)
            .buffer("cache", &self.layers[layer])
    }
}
