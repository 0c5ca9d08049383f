//! The decoder's hot operations, with one implementation for each kind of device.
//!
//! A row's result never depends on the other rows of its pass: every sum runs in an order that the
//! row alone fixes. That is why batching, drafting, chunking and prefix reuse leave output unchanged.

#[cfg(not(target_family = "wasm"))]
mod cpu;
mod gpu;
mod quantise;

use std::ops::Range;

use burn::tensor::{Device as BurnDevice, Tensor};

use crate::{Device, Error, Options, weights::Rows};

/// Tokens in one page of the key-value cache.
pub const PAGE_TOKENS: usize = 32;

/// A device with a model's matrices and its key-value cache. Tensors are `[rows, width]` in f32.
pub trait Kernels: Send {
    /// Where tensors must live.
    fn device(&self) -> &BurnDevice;

    /// The device, in words.
    fn description(&self) -> String;

    /// Prompt tokens in one pass: enough to be efficient, few enough not to stall other jobs.
    fn prefill_rows(&self) -> usize;

    /// The most tokens that the cache can grow to.
    fn cache_limit(&self) -> usize;

    /// Makes room for an `[outputs, inputs]` matrix.
    fn add_matrix(&mut self, outputs: usize, inputs: usize) -> Result<MatrixId, Error>;

    /// Stores rows of a matrix in the device's own layout. Each row is written once.
    fn write_rows(&mut self, matrix: MatrixId, first_row: usize, rows: Rows<'_>);

    /// Grows the cache to at least this many pages.
    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error>;

    /// Overwrites one page of the cache with another.
    fn copy_page(&mut self, from: usize, to: usize);

    /// Calls `forward` once, with the device ready to run the operations below on `spans`.
    fn run_pass(&mut self, spans: &[Span<'_>], forward: &mut Forward<'_>);

    /// The matrix's rows for the given tokens.
    fn embed(&mut self, matrix: MatrixId, tokens: &[u32]) -> Tensor<2>;

    /// `input` times the transposed matrix.
    fn linear(&mut self, input: Tensor<2>, matrix: MatrixId) -> Tensor<2>;

    /// Each row over its root mean square, times `weight`.
    fn rms_norm(&mut self, input: Tensor<2>, weight: Tensor<2>, epsilon: f32) -> Tensor<2>;

    /// SiLU of each row's first half, times its second half.
    fn swiglu(&mut self, gate_and_up: Tensor<2>) -> Tensor<2>;

    /// Rotates each query and key head by its row's angles: cosines, then sines, in `rotations`.
    fn rotate(&mut self, qkv: Tensor<2>, rotations: Tensor<2>) -> Tensor<2>;

    /// Caches each row's keys and values, then attends to its sequence up to its own position.
    fn attend(
        &mut self,
        qkv: Tensor<2>,
        layer: usize,
        window: Option<usize>,
        spans: &[Span<'_>],
    ) -> Tensor<2>;
}

/// The body of a forward pass.
pub type Forward<'a> = dyn FnMut(&mut dyn Kernels) + Send + 'a;

/// Names a matrix that a device holds.
#[derive(Clone, Copy)]
pub struct MatrixId(usize);

/// One sequence's share of a forward pass.
pub struct Span<'a> {
    pub tokens: &'a [u32],
    /// The position of the first token. All before it are cached.
    pub start: usize,
    /// The sequence's cache pages, enough for these tokens too.
    pub pages: &'a [usize],
    /// How many of the last tokens need logits.
    pub scored: usize,
}

impl Span<'_> {
    pub fn positions(&self) -> Range<usize> {
        self.start..self.start + self.tokens.len()
    }
}

/// The sizes of attention. A `qkv` row holds the query heads, the key heads, then the value heads.
#[derive(Clone, Copy)]
pub struct AttentionShape {
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    /// Multiplies the scores before the softmax.
    pub scale: f32,
}

impl AttentionShape {
    pub fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    pub fn kv_width(&self) -> usize {
        self.kv_heads * self.head_size
    }

    pub fn qkv_width(&self) -> usize {
        self.query_width() + 2 * self.kv_width()
    }
}

/// Opens the device that the options ask for.
pub async fn open(options: Options, shape: AttentionShape) -> Result<Box<dyn Kernels>, Error> {
    match options.device {
        #[cfg(target_family = "wasm")]
        Device::Cpu => Err(Error::device("in a browser the engine runs on WebGPU only")),
        #[cfg(not(target_family = "wasm"))]
        Device::Cpu => cpu::open(options, shape),
        #[cfg(not(target_family = "wasm"))]
        Device::Auto if !gpu::has_hardware().await => cpu::open(options, shape),
        Device::Auto | Device::Gpu => gpu::open(options.precision, shape).await,
    }
}
