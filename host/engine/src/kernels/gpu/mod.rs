//! Kernels for the GPU: WGSL on tensors of burn's wgpu backend, within WebGPU's default limits.
//!
//! A decoding pass is hundreds of dispatches of a few microseconds each, so the host must stay out of
//! the way. The decoder is recorded once as a plan. After that a pass is one upload, one submission
//! and the reading of its tokens, and it is encoded while the pass before it runs.

mod adapter;
mod batch;
mod buffer;
mod cache;
mod matrix;
mod plan;
#[cfg(not(target_family = "wasm"))]
mod profile;
mod recorder;
mod shader;
#[cfg(test)]
mod tests;
mod tiling;
mod variants;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

#[cfg(not(target_family = "wasm"))]
pub use adapter::hardware;
use burn::tensor::wgpu::wgpu;
use futures::FutureExt;
#[cfg(not(target_family = "wasm"))]
pub use profile::GpuProfile;

use self::{
    adapter::Adapter,
    batch::{PassShape, Words},
    buffer::{Buffer, Readback},
    cache::Cache,
    matrix::Matrix,
    plan::{Cost, Dispatch, Grid, PlanKey},
    recorder::Activation,
    variants::Variants,
};
use super::{
    AttentionShape, Batch, DECODE_ROWS, Draw, Forward, Kernels, MAX_SPANS, MatrixId, MatrixShape,
    PAGE_TOKENS, Pace, Pending,
};
use crate::{Error, Precision, counters::SharedCounters, weights::Rows};

/// The decoding jobs with their drafts, and the last row of each prompt.
const MAX_SCORED_ROWS: usize = DECODE_ROWS + MAX_SPANS;
/// The buffer of a pass's input starts at this size, and grows when one needs more.
const FIRST_BATCH_WORDS: usize = 1 << 16;

pub async fn open(
    precision: Precision,
    shape: AttentionShape,
    vocab_size: usize,
) -> Result<Box<dyn Kernels>, Error> {
    Ok(Box::new(Gpu::new(
        Adapter::shared().await?,
        precision,
        shape,
        vocab_size,
    )?))
}

pub struct Gpu {
    adapter: Arc<Adapter>,
    precision: Precision,
    vocab_size: usize,
    matrices: Vec<Matrix>,
    vectors: Vec<Buffer>,
    cache: Cache,
    activations: HashMap<Activation, Buffer>,
    /// The input of the current pass.
    batch: Buffer,
    /// The results of its draws.
    tokens: Buffer,
    readback: Readback,
    /// The variants that have not failed their check.
    variants: Variants,
    checked: HashSet<PlanKey>,
    plans: HashMap<PlanKey, Vec<Dispatch>>,
    latest: Option<(PlanKey, PassShape)>,
    /// The latest pass once more, since the next one is likely to have its shape.
    encoded: Option<Commands>,
    counters: SharedCounters,
    /// Last, so that it is dropped after the tensors.
    _cleanup: Cleanup,
}

/// Dispatches, followed by the copy of their draws' tokens.
struct Commands {
    buffer: wgpu::CommandBuffer,
    cost: Cost,
}

/// Returns freed tensors' memory to the driver, which burn otherwise leaves until its next allocation.
struct Cleanup(Arc<Adapter>);

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.burn.memory_cleanup();
    }
}

impl Gpu {
    fn new(
        adapter: Arc<Adapter>,
        precision: Precision,
        shape: AttentionShape,
        vocab_size: usize,
    ) -> Result<Self, Error> {
        Ok(Self {
            precision,
            vocab_size,
            matrices: Vec::new(),
            vectors: Vec::new(),
            cache: Cache::new(&adapter, shape, precision)?,
            activations: HashMap::new(),
            batch: Buffer::new(&adapter, [1, FIRST_BATCH_WORDS])?,
            tokens: Buffer::new(&adapter, [1, MAX_SCORED_ROWS])?,
            readback: Readback::new(&adapter, token_bytes(MAX_SCORED_ROWS)),
            variants: adapter.variants.at(precision),
            checked: HashSet::new(),
            plans: HashMap::new(),
            latest: None,
            encoded: None,
            counters: SharedCounters::default(),
            _cleanup: Cleanup(Arc::clone(&adapter)),
            adapter,
        })
    }

    pub(crate) fn counters(&self) -> SharedCounters {
        self.counters.clone()
    }

    pub(crate) fn loss(&self) -> Arc<OnceLock<String>> {
        Arc::clone(&self.adapter.loss)
    }

    /// A chunk of short prompts, a chunk of a long one, and the decoding jobs.
    fn max_rows(&self) -> usize {
        2 * self.pace().chunk_rows + DECODE_ROWS
    }

    /// Plans are bound to buffers, so they go when one is replaced.
    fn forget_plans(&mut self) {
        self.plans.clear();
        self.latest = None;
        self.encoded = None;
    }

    fn upload(&self, words: &Words) {
        let bytes = bytemuck::cast_slice(words.as_slice());
        self.adapter.queue.write_buffer(&self.batch.raw, 0, bytes);
    }

    fn encode<'a>(
        &self,
        dispatches: impl IntoIterator<Item = &'a Dispatch>,
        shape: PassShape,
    ) -> Commands {
        let mut encoder = self.adapter.encoder();
        let cost = plan::encode(&mut encoder, dispatches, shape);
        self.readback
            .copy(&mut encoder, &self.tokens, 0, token_bytes(shape.draws));
        Commands {
            buffer: encoder.finish(),
            cost,
        }
    }

    fn submit(&self, commands: Commands) {
        self.adapter.queue.submit([commands.buffer]);
        let mut counters = self.counters.lock();
        counters.submissions += 1;
        counters.dispatches += commands.cost.dispatches;
        counters.weight_bytes += commands.cost.weight_bytes;
    }

    async fn read_tokens(&mut self, draws: usize) -> Result<Vec<Option<u32>>, Error> {
        let bytes = token_bytes(draws);
        self.counters.lock().read_bytes += bytes;
        let tokens: Vec<u32> = self.readback.read(&self.adapter, bytes).await?;
        let found = |&token: &u32| ((token as usize) < self.vocab_size).then_some(token);
        Ok(tokens[..draws].iter().map(found).collect())
    }

    async fn read_row(&mut self, activation: Activation, row: usize) -> Result<Vec<f32>, Error> {
        let buffer = self.activations[&activation].clone();
        let bytes = buffer.row_bytes();
        let readback = Readback::new(&self.adapter, bytes);
        let mut encoder = self.adapter.encoder();
        readback.copy(&mut encoder, &buffer, row as u64 * bytes, bytes);
        self.submit(Commands {
            buffer: encoder.finish(),
            cost: Cost::default(),
        });
        self.counters.lock().read_bytes += bytes;
        readback.read(&self.adapter, bytes).await
    }

    async fn run(
        &mut self,
        batch: &Batch<'_>,
        forward: &Forward<'_>,
    ) -> Result<Vec<Option<u32>>, Error> {
        self.adapter.check()?;
        let key = self.checked_key(batch, forward).await?;
        let shape = self.upload_pass(batch, key)?;
        if !self.plans.contains_key(&key) {
            let plan = recorder::record(self, key, forward)?;
            self.plans.insert(key, plan);
        }
        let repeats = self.latest.replace((key, shape)) == Some((key, shape));
        let commands = match self.encoded.take() {
            Some(commands) if repeats => commands,
            _ => self.encode(&self.plans[&key], shape),
        };
        self.submit(commands);
        self.encoded = Some(self.encode(&self.plans[&key], shape));
        self.read_tokens(shape.draws).await
    }

    /// Uploads a pass's input as this plan reads it.
    fn upload_pass(&mut self, batch: &Batch<'_>, key: PlanKey) -> Result<PassShape, Error> {
        let tile_rows = tiling::attention_rows(key.layers);
        let splits = tiling::splits(&self.adapter, batch.spans, batch.rows());
        let (words, shape) = Words::of_pass(batch, tile_rows, splits, self.vocab_size);
        let room = Words::most_in_draw(self.vocab_size).max(words.as_slice().len());
        if room > self.batch.tensor.dims()[1] {
            self.forget_plans();
            self.batch = Buffer::new(&self.adapter, [1, room.next_power_of_two()])?;
        }
        self.upload(&words);
        Ok(shape)
    }

    /// The plan for a pass, without any variant that disagrees with the plain kernels on it.
    async fn checked_key(
        &mut self,
        batch: &Batch<'_>,
        forward: &Forward<'_>,
    ) -> Result<PlanKey, Error> {
        loop {
            let key = PlanKey::new(batch, self.variants);
            if key.variants == Variants::default() || self.checked.contains(&key) {
                return Ok(key);
            }
            let plain = PlanKey::new(batch, Variants::default());
            let expected = self.trial(plain, batch, forward).await?;
            let results = self.trial(key, batch, forward).await.unwrap_or_default();
            let agrees = |(row, expected): (&Vec<f32>, &Vec<f32>)| variants::agree(row, expected);
            if !results.is_empty() && results.iter().zip(&expected).all(agrees) {
                self.checked.insert(key);
            } else {
                self.variants.drop_one_of(key.variants);
            }
        }
    }

    /// Runs a pass without its draws, and returns its first and last hidden state and its last
    /// logits. Running a pass again only writes the same cache entries again.
    async fn trial(
        &mut self,
        key: PlanKey,
        batch: &Batch<'_>,
        forward: &Forward<'_>,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let shape = self.upload_pass(batch, key)?;
        let plan = recorder::record(self, key, forward)?;
        self.submit(self.encode(&plan, PassShape { draws: 0, ..shape }));
        let mut rows = Vec::new();
        for row in [0, shape.rows - 1] {
            rows.push(self.read_row(Activation::Hidden, row).await?);
        }
        if let Some(last) = shape.scored_rows.checked_sub(1) {
            rows.push(self.read_logits(last).await?);
        }
        Ok(rows)
    }
}

impl Kernels for Gpu {
    fn description(&self) -> String {
        format!("GPU ({})", self.adapter.name)
    }

    fn pace(&self) -> Pace {
        tiling::pace(self.adapter.variants.at(self.precision))
    }

    fn cache_limit(&self) -> usize {
        self.cache.page_limit(&self.adapter) * PAGE_TOKENS
    }

    fn as_gpu(&mut self) -> Option<&mut Gpu> {
        Some(self)
    }

    fn add_matrix(&mut self, shape: MatrixShape) -> Result<MatrixId, Error> {
        self.matrices
            .push(Matrix::new(&self.adapter, shape, self.precision)?);
        Ok(MatrixId(self.matrices.len() - 1))
    }

    fn write_rows(&mut self, matrix: MatrixId, first_row: usize, rows: Rows<'_>) {
        self.matrices[matrix.0].write_rows(&self.adapter, first_row, rows);
    }

    fn write_vectors(&mut self, vectors: Vec<Vec<f32>>) -> Result<(), Error> {
        for values in vectors {
            let buffer = Buffer::new(&self.adapter, [1, values.len()])?;
            self.adapter
                .queue
                .write_buffer(&buffer.raw, 0, bytemuck::cast_slice(&values));
            self.vectors.push(buffer);
        }
        Ok(())
    }

    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error> {
        if pages <= self.cache.pages() {
            return Ok(());
        }
        self.forget_plans();
        self.cache.grow(&self.adapter, pages)
    }

    fn copy_page(&mut self, from: usize, to: usize) {
        self.cache.copy_page(&self.adapter, from, to);
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn run_pass<'a>(
        &'a mut self,
        batch: &'a Batch<'a>,
        forward: &'a Forward<'a>,
    ) -> Pending<'a, Vec<Option<u32>>> {
        self.run(batch, forward).boxed()
    }

    fn sample<'a>(&'a mut self, draw: &'a Draw) -> Pending<'a, Option<u32>> {
        let (key, _) = self.latest.expect("a pass has run");
        let sampling = self.plans[&key]
            .iter()
            .filter(|dispatch| matches!(dispatch.grid, Grid::Draws));
        self.upload(&Words::of_draw(draw, self.vocab_size));
        self.submit(self.encode(
            sampling,
            PassShape {
                draws: 1,
                ..PassShape::default()
            },
        ));
        async { Ok(self.read_tokens(1).await?[0]) }.boxed()
    }

    fn read_logits(&mut self, row: usize) -> Pending<'_, Vec<f32>> {
        async move {
            let mut logits = self.read_row(Activation::Logits, row).await?;
            logits.truncate(self.vocab_size);
            Ok(logits)
        }
        .boxed()
    }
}

/// A pass without draws reads one word too, which is how the host waits for it.
fn token_bytes(draws: usize) -> u64 {
    4 * draws.max(1) as u64
}
