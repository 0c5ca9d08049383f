//! Kernels for the CPU, on tensors of burn's flex backend.

mod arena;
mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod matrix;
mod pass;
mod rowwise;
mod sample;
mod simd;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod tiles;
mod workers;

use std::sync::Arc;

use burn::{
    backend::{Flex, flex::FlexTensor},
    tensor::{Device, Tensor, TensorData},
};
use futures::{FutureExt, future};
use half::f16;
use rayon::prelude::*;

use self::{
    arena::Arena,
    attention::Cache,
    matrix::Matrix,
    pass::Pass,
    simd::{Float, Portable, Simd},
    workers::Workers,
};
use super::{
    AttentionShape, Batch, Draw, Forward, Kernels, Linear, MatrixId, MatrixShape, Norm, Pace,
    Pending, Span,
};
use crate::{Error, Options, Precision, weights::Rows};

/// The fewest values that are worth a parallel task of their own in a row-wise operation.
const TASK_VALUES: usize = 4096;

/// Opens the CPU with the best instruction set that it has.
pub fn open(options: Options, shape: AttentionShape) -> Result<Box<dyn Kernels>, Error> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = avx512::Avx512::detect() {
        return open_with(avx512, options, shape);
    } else if let Some(avx2) = avx2::Avx2::detect() {
        return open_with(avx2, options, shape);
    }
    open_with(Portable, options, shape)
}

fn open_with<S: Simd>(
    simd: S,
    options: Options,
    shape: AttentionShape,
) -> Result<Box<dyn Kernels>, Error> {
    Ok(match options.precision {
        Precision::Full => Box::new(Cpu::<S, f32>::new(simd, options, shape)?),
        Precision::Int8 => Box::new(Cpu::<S, f16>::new(simd, options, shape)?),
    })
}

/// The CPU with the instruction set `S`, caching keys and values as `F`.
struct Cpu<S, F> {
    simd: S,
    device: Device,
    workers: Arc<Workers>,
    precision: Precision,
    shape: AttentionShape,
    arena: Arena,
    matrices: Vec<Matrix>,
    /// Each is `[1, length]`.
    vectors: Vec<Tensor<2>>,
    cache: Cache<F>,
    /// `[scored rows, vocab_size]` of the latest pass.
    logits: Vec<f32>,
    vocab_size: usize,
}

impl<S: Simd, F: Float> Cpu<S, F> {
    fn new(simd: S, options: Options, shape: AttentionShape) -> Result<Self, Error> {
        Ok(Self {
            simd,
            device: Device::flex(),
            workers: Arc::new(Workers::new(options.threads)?),
            precision: options.precision,
            shape,
            arena: Arena::default(),
            matrices: Vec::new(),
            vectors: Vec::new(),
            cache: Cache::new(shape),
            logits: Vec::new(),
            vocab_size: 0,
        })
    }

    /// Updates each row of `output` from the same row of `input`, in parallel if there are many.
    fn zip_rows(
        &self,
        input: Tensor<2>,
        output: &mut [f32],
        update: impl Fn(&[f32], &mut [f32]) + Sync,
    ) {
        let [rows, width] = input.dims();
        let input = contiguous(input);
        let pairs = values(&input)
            .par_chunks(width)
            .zip(output.par_chunks_mut(output.len() / rows));
        pairs
            .with_min_len(TASK_VALUES.div_ceil(width))
            .for_each(|(input, output)| {
                self.simd.vectorise(
                    #[inline(always)]
                    || update(input, output),
                );
            });
    }

    fn linear(&self, input: Tensor<2>, linear: Linear) -> Tensor<2> {
        let matrix = &self.matrices[linear.matrix.0];
        let output = matrix.multiply(self.simd, &self.arena, values(&contiguous(input)));
        let output = tensor(output, matrix.outputs);
        match linear.bias {
            Some(bias) => output + self.vectors[bias.0].clone(),
            None => output,
        }
    }

    fn rms_norm(&self, input: Tensor<2>, norm: Norm) -> Tensor<2> {
        let [rows, width] = input.dims();
        let weight = contiguous(self.vectors[norm.weight.0].clone());
        let weight = values(&weight);
        let mut output = vec![0.0; rows * width];
        self.zip_rows(
            input,
            &mut output,
            #[inline(always)]
            |input, output| rowwise::rms_norm(input, weight, norm.epsilon, output),
        );
        tensor(output, width)
    }

    #[expect(
        clippy::redundant_closure,
        reason = "only a closure can be marked inline"
    )]
    fn swiglu(&self, gate_and_up: Tensor<2>) -> Tensor<2> {
        let [rows, width] = gate_and_up.dims();
        let mut output = vec![0.0; rows * width / 2];
        self.zip_rows(
            gate_and_up,
            &mut output,
            #[inline(always)]
            |input, output| rowwise::swiglu(input, output),
        );
        tensor(output, width / 2)
    }

    fn rotate(&self, qkv: Tensor<2>, rotations: &[f32]) -> Tensor<2> {
        let rotated_width = self.shape.query_width() + self.shape.kv_width();
        let mut qkv = contiguous(qkv);
        self.zip_rows(
            tensor(rotations.to_vec(), self.shape.head_size),
            qkv.storage_mut(),
            #[inline(always)]
            |rotation, row| rowwise::rotate(&mut row[..rotated_width], rotation),
        );
        Tensor::from_primitive::<Flex>(qkv)
    }

    fn attend(
        &mut self,
        qkv: Tensor<2>,
        layer: usize,
        window: Option<usize>,
        spans: &[Span<'_>],
    ) -> Tensor<2> {
        let qkv = contiguous(qkv);
        self.cache.store(values(&qkv), layer, spans);
        let output = self
            .cache
            .attend(self.simd, values(&qkv), layer, window, spans);
        tensor(output, self.shape.query_width())
    }

    fn logits_row(&mut self, row: usize) -> &mut [f32] {
        &mut self.logits[row * self.vocab_size..][..self.vocab_size]
    }
}

impl<S: Simd, F: Float> Kernels for Cpu<S, F> {
    fn description(&self) -> String {
        format!("CPU ({}, {} threads)", S::NAME, self.workers.count())
    }

    fn pace(&self) -> Pace {
        Pace {
            // Whole tiles, whose quantised input still fits a core's second-level cache.
            chunk_rows: 96,
            tile_rows: 12,
            // More cores speed up arithmetic more than they speed up reading the weights.
            decoding_rows: (4 * self.workers.count()).clamp(8, 24),
            attention_cost: 2,
        }
    }

    fn cache_limit(&self) -> usize {
        usize::MAX
    }

    fn add_matrix(&mut self, shape: MatrixShape) -> Result<MatrixId, Error> {
        self.matrices.push(Matrix::new(
            shape.outputs,
            shape.inputs,
            self.precision,
            &mut self.arena,
        )?);
        Ok(MatrixId(self.matrices.len() - 1))
    }

    fn write_rows(&mut self, matrix: MatrixId, first_row: usize, rows: Rows<'_>) {
        let matrix = &self.matrices[matrix.0];
        self.workers
            .run(|| matrix.write_rows(self.simd, &mut self.arena, first_row, rows));
    }

    fn write_vectors(&mut self, vectors: Vec<Vec<f32>>) -> Result<(), Error> {
        let row = |values: Vec<f32>| {
            let length = values.len();
            tensor(values, length)
        };
        self.vectors = vectors.into_iter().map(row).collect();
        Ok(())
    }

    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error> {
        self.cache.reserve(pages)
    }

    fn copy_page(&mut self, from: usize, to: usize) {
        self.cache.copy_page(from, to);
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn run_pass<'a>(
        &'a mut self,
        batch: &'a Batch<'a>,
        forward: &'a Forward<'a>,
    ) -> Pending<'a, Vec<Option<u32>>> {
        Arc::clone(&self.workers).run_awake(|| forward(&mut Pass { cpu: self, batch }));
        let tokens = batch
            .draws
            .iter()
            .map(|draw| sample::sample(self.logits_row(draw.row), draw));
        future::ok(tokens.collect()).boxed()
    }

    fn sample<'a>(&'a mut self, draw: &'a Draw) -> Pending<'a, Option<u32>> {
        future::ok(sample::sample(self.logits_row(draw.row), draw)).boxed()
    }

    fn read_logits(&mut self, row: usize) -> Pending<'_, Vec<f32>> {
        future::ok(self.logits_row(row).to_vec()).boxed()
    }
}

/// The tensor's storage, row by row. It is copied only if it is a view.
fn contiguous(tensor: Tensor<2>) -> FlexTensor {
    tensor
        .try_into_primitive::<Flex>()
        .expect("the decoder keeps to this device")
        .to_contiguous()
}

fn values(tensor: &FlexTensor) -> &[f32] {
    tensor.storage()
}

fn tensor(values: Vec<f32>, width: usize) -> Tensor<2> {
    let shape = [values.len() / width, width];
    Tensor::from_primitive::<Flex>(FlexTensor::from_data(TensorData::new(values, shape)))
}
