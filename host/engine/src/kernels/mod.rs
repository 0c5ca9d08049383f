//! The decoder's operations and sampling, with one implementation for each kind of device.
//!
//! On the CPU, a row's result never depends on the other rows of its pass: every sum runs in an
//! order that the row alone fixes. So batching, drafting, chunking and prefix reuse leave output
//! unchanged. A GPU picks its kernels by the size of the pass, and results differ by rounding.

#[cfg(not(target_family = "wasm"))]
pub mod cpu;
mod draw;
pub mod gpu;
mod operations;
mod quantise;

use std::ops::Range;

pub use draw::{Adjustment, Draw};
use futures::future::BoxFuture;
pub use operations::{Attention, Linear, MatrixId, MatrixShape, Norm, Operations, Pairs, VectorId};

use crate::{Error, weights::Rows};

/// Tokens in one page of the key-value cache.
pub const PAGE_TOKENS: usize = 32;
/// Jobs that share a pass. Beyond this the CPU is bound by arithmetic and gains no throughput.
pub const MAX_SPANS: usize = 16;
/// Rows for the decoding jobs and their drafts together, so drafts give way as the load rises.
pub const DECODE_ROWS: usize = 24;

/// A device with a model's weights and its key-value cache.
pub trait Kernels: Send {
    /// The device, in words.
    fn description(&self) -> String;

    /// How many prompt tokens its passes should take.
    fn pace(&self) -> Pace;

    /// The most tokens that the cache can grow to.
    fn cache_limit(&self) -> usize;

    /// The device itself, if it is a GPU.
    fn as_gpu(&mut self) -> Option<&mut gpu::Gpu> {
        None
    }

    /// Makes room for a matrix.
    fn add_matrix(&mut self, shape: MatrixShape) -> Result<MatrixId, Error>;

    /// Stores rows of a matrix in the device's own layout. Each row is written once.
    fn write_rows(&mut self, matrix: MatrixId, first_row: usize, rows: Rows<'_>);

    /// Stores the norms' weights and the biases, in the order of their [`VectorId`]s.
    fn write_vectors(&mut self, vectors: Vec<Vec<f32>>) -> Result<(), Error>;

    /// Grows the cache to at least this many pages.
    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error>;

    /// Overwrites one page of the cache with another.
    fn copy_page(&mut self, from: usize, to: usize);

    /// Whether [`sample`](Self::sample) costs a round trip, which draws within the pass save.
    fn is_remote(&self) -> bool;

    /// Runs `forward` on a batch, then makes the batch's draws as [`sample`](Self::sample) does.
    fn run_pass<'a>(
        &'a mut self,
        batch: &'a Batch<'a>,
        forward: &'a Forward<'a>,
    ) -> Pending<'a, Vec<Option<u32>>>;

    /// Chooses a token, unless no allowed one has a finite logit. Adjustments stay in the logits.
    fn sample<'a>(&'a mut self, draw: &'a Draw) -> Pending<'a, Option<u32>>;

    /// One row of the latest pass's logits.
    fn read_logits(&mut self, row: usize) -> Pending<'_, Vec<f32>>;
}

/// The sizes by which the scheduler shares a device between prompts and decoding. Rows are counted
/// at the start of a prompt.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The most rows of one prompt in a pass: enough to be efficient, few enough that a new job
    /// does not wait long.
    pub chunk_rows: usize,
    /// The fewest rows that are read efficiently. It divides `chunk_rows`.
    pub tile_rows: usize,
    /// The rows of a prompt that take about as long as a decoding pass.
    pub decoding_rows: usize,
    /// How many times slower a multiplication is in attention than in a matrix product.
    pub attention_cost: usize,
}

/// A result that the device may still be working on.
pub type Pending<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// The body of a forward pass.
pub type Forward<'a> = dyn Fn(&mut dyn Operations) + Sync + 'a;

/// The input of one forward pass.
pub struct Batch<'a> {
    pub spans: &'a [Span<'a>],
    /// `[rows, head_size]`: the cosines of each row's angles, then their sines. May be empty.
    pub rotations: Vec<f32>,
    pub draws: &'a [Draw],
}

impl Batch<'_> {
    pub fn rows(&self) -> usize {
        self.spans.iter().map(|span| span.tokens.len()).sum()
    }

    /// The rows whose logits are wanted: the head is too large to run on a whole prompt.
    pub fn scored_rows(&self) -> impl Iterator<Item = usize> {
        let mut end = 0;
        self.spans.iter().flat_map(move |span| {
            end += span.tokens.len();
            end - span.scored..end
        })
    }
}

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
