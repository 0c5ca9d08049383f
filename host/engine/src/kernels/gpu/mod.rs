//! Kernels for the GPU: WGSL on tensors of burn's wgpu backend, within WebGPU's default limits.

mod adapter;
mod matrix;
mod shader;

use std::collections::HashMap;

#[cfg(not(target_family = "wasm"))]
pub use adapter::has_hardware;
use burn::tensor::{Device, Int, Tensor};

use self::{
    adapter::Adapter,
    matrix::Matrix,
    shader::{Buffer, Shader, floats, integers, tensor},
};
use super::{AttentionShape, Forward, Kernels, MatrixId, PAGE_TOKENS, Span};
use crate::{Error, Precision, weights::Rows};

const RMS_NORM: &str = include_str!("shaders/rms_norm.wgsl");
const SWIGLU: &str = include_str!("shaders/swiglu.wgsl");
const ROTATE: &str = include_str!("shaders/rotate.wgsl");
const CACHE: &str = include_str!("shaders/cache.wgsl");
const STORE: &str = include_str!("shaders/store.wgsl");
const ATTEND: &str = include_str!("shaders/attend.wgsl");

/// The workgroup size of the shaders that give each value a thread.
const THREADS: usize = 64;
/// The cache starts at this many pages and doubles.
const FIRST_PAGES: usize = 16;

pub async fn open(precision: Precision, shape: AttentionShape) -> Result<Box<dyn Kernels>, Error> {
    Ok(Box::new(Gpu {
        adapter: Adapter::shared().await?,
        precision,
        shape,
        matrices: Vec::new(),
        cache: Vec::new(),
        layout: None,
        row_counts: HashMap::new(),
    }))
}

struct Gpu {
    adapter: Adapter,
    precision: Precision,
    shape: AttentionShape,
    matrices: Vec<Matrix>,
    /// `[pages, values in a page]` for each layer, laid out as in `cache.wgsl`.
    cache: Vec<Tensor<2>>,
    /// The positions and page tables of the current pass.
    layout: Option<Buffer>,
    /// Buffers that hold their key, so that a launch needs no upload.
    row_counts: HashMap<usize, Buffer>,
}

impl Gpu {
    fn page_values(&self) -> usize {
        2 * self.shape.kv_width() * PAGE_TOKENS
    }

    fn page_limit(&self) -> usize {
        // Shaders index with 32 bits, and some drivers count a binding's bytes in 31.
        self.adapter.binding_bytes.min(1 << 30) as usize / (self.page_values() * size_of::<f32>())
    }

    fn empty(&self, rows: usize, width: usize) -> Buffer {
        floats(Tensor::empty([rows, width], self.device()))
    }

    fn attention_shader(&self, sources: &[&'static str]) -> Shader {
        Shader::new(sources)
            .size("HEADS", self.shape.heads)
            .size("KV_HEADS", self.shape.kv_heads)
            .size("HEAD_SIZE", self.shape.head_size)
            .size("QKV_WIDTH", self.shape.qkv_width())
            .size("PAGE_TOKENS", PAGE_TOKENS)
    }
}

impl Kernels for Gpu {
    fn device(&self) -> &Device {
        &self.adapter.device
    }

    fn description(&self) -> String {
        format!("GPU ({})", self.adapter.name)
    }

    fn prefill_rows(&self) -> usize {
        256
    }

    fn cache_limit(&self) -> usize {
        self.page_limit() * PAGE_TOKENS
    }

    fn add_matrix(&mut self, outputs: usize, inputs: usize) -> Result<MatrixId, Error> {
        self.matrices
            .push(Matrix::new(outputs, inputs, self.precision));
        Ok(MatrixId(self.matrices.len() - 1))
    }

    fn write_rows(&mut self, matrix: MatrixId, first_row: usize, rows: Rows<'_>) {
        self.matrices[matrix.0].write_rows(first_row, rows, &self.adapter.device);
    }

    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error> {
        let held = self.cache.first().map_or(0, |layer| layer.dims()[0]);
        if pages <= held {
            return Ok(());
        }
        let pages = pages
            .next_power_of_two()
            .max(FIRST_PAGES)
            .min(self.page_limit());
        let width = self.page_values();
        let mut old_layers = std::mem::take(&mut self.cache).into_iter();
        for _ in 0..self.shape.layers {
            let grown = Tensor::empty([pages, width], self.device());
            self.cache.push(match old_layers.next() {
                Some(old) => grown.slice_assign([0..held, 0..width], old),
                None => grown,
            });
        }
        self.device().memory_cleanup();
        self.device().flush().map_err(Error::device)
    }

    fn copy_page(&mut self, from: usize, to: usize) {
        let width = self.page_values();
        // A slice would share the layer's buffer, and the assignment would then copy all of it.
        let from = Tensor::<1, Int>::from_data([from as i32], self.device());
        for layer in &mut self.cache {
            let page = layer.clone().select(0, from.clone());
            layer.inplace(|layer| layer.slice_assign([to..to + 1, 0..width], page));
        }
    }

    fn run_pass(&mut self, spans: &[Span<'_>], forward: &mut Forward<'_>) {
        self.layout = Some(upload(layout(spans), self.device()));
        forward(self);
    }

    fn embed(&mut self, matrix: MatrixId, tokens: &[u32]) -> Tensor<2> {
        let matrix = &self.matrices[matrix.0];
        let output = self.empty(tokens.len(), matrix.inputs);
        let ids = upload(tokens.iter().map(|&token| token as usize), self.device());
        matrix.embed(tokens.len(), &ids, &output);
        tensor(output)
    }

    fn linear(&mut self, input: Tensor<2>, matrix: MatrixId) -> Tensor<2> {
        let [rows, _] = input.dims();
        let matrix = &self.matrices[matrix.0];
        let output = self.empty(rows, matrix.outputs);
        let row_count = self
            .row_counts
            .entry(rows)
            .or_insert_with(|| upload([rows], &self.adapter.device));
        matrix.multiply(rows, row_count, &floats(input), &output);
        tensor(output)
    }

    fn rms_norm(&mut self, input: Tensor<2>, weight: Tensor<2>, epsilon: f32) -> Tensor<2> {
        let [rows, width] = input.dims();
        let output = self.empty(rows, width);
        Shader::new(&[RMS_NORM])
            .size("WIDTH", width)
            .float("EPSILON", epsilon)
            .launch([1, rows], &[&floats(input), &floats(weight), &output]);
        tensor(output)
    }

    fn swiglu(&mut self, gate_and_up: Tensor<2>) -> Tensor<2> {
        let [rows, both_widths] = gate_and_up.dims();
        let width = both_widths / 2;
        let output = self.empty(rows, width);
        Shader::new(&[SWIGLU]).size("WIDTH", width).launch(
            [width.div_ceil(THREADS), rows],
            &[&floats(gate_and_up), &output],
        );
        tensor(output)
    }

    fn rotate(&mut self, qkv: Tensor<2>, rotations: Tensor<2>) -> Tensor<2> {
        let [rows, _] = qkv.dims();
        let pairs = (self.shape.query_width() + self.shape.kv_width()) / 2;
        let qkv = floats(qkv);
        self.attention_shader(&[ROTATE])
            .launch([pairs.div_ceil(THREADS), rows], &[&qkv, &floats(rotations)]);
        tensor(qkv)
    }

    fn attend(
        &mut self,
        qkv: Tensor<2>,
        layer: usize,
        window: Option<usize>,
        _spans: &[Span<'_>],
    ) -> Tensor<2> {
        let [rows, _] = qkv.dims();
        let qkv = floats(qkv);
        let layout = self.layout.as_ref().expect("a pass is running");
        let cache = floats(self.cache[layer].clone());
        let output = self.empty(rows, self.shape.query_width());
        self.attention_shader(&[CACHE, STORE]).launch(
            [self.shape.kv_width().div_ceil(THREADS), rows],
            &[&qkv, layout, &cache],
        );
        self.attention_shader(&[CACHE, ATTEND])
            .size("WINDOW", window.unwrap_or(u32::MAX as usize))
            .float("SCALE", self.shape.scale)
            .launch([self.shape.heads, rows], &[&qkv, layout, &cache, &output]);
        tensor(output)
    }
}

/// For each row, its position and where its page table starts; then the page tables.
fn layout(spans: &[Span<'_>]) -> Vec<usize> {
    let mut table_start = 2 * spans.iter().map(|span| span.tokens.len()).sum::<usize>();
    let mut layout = Vec::new();
    for span in spans {
        layout.extend(
            span.positions()
                .flat_map(|position| [position, table_start]),
        );
        table_start += span.pages.len();
    }
    layout.extend(spans.iter().flat_map(|span| span.pages));
    layout
}

fn upload(values: impl IntoIterator<Item = usize>, device: &Device) -> Buffer {
    let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
    integers(Tensor::from_data(&values[..], device))
}
