//! Kernels for the CPU, on tensors of burn's flex backend.

mod arena;
mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod matrix;
mod rowwise;
mod simd;
#[cfg(test)]
mod tests;
mod tiles;
mod workers;

use std::sync::Arc;

use burn::{
    backend::{Flex, flex::FlexTensor},
    tensor::{Device, Tensor, TensorData},
};
use half::f16;
use rayon::prelude::*;

use self::{
    arena::Arena,
    attention::Cache,
    matrix::Matrix,
    simd::{Float, Portable, Simd},
    workers::Workers,
};
use super::{AttentionShape, Forward, Kernels, MatrixId, Span};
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
    cache: Cache<F>,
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
            cache: Cache::new(shape),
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
}

impl<S: Simd, F: Float> Kernels for Cpu<S, F> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn description(&self) -> String {
        format!("CPU ({}, {} threads)", S::NAME, self.workers.count())
    }

    fn prefill_rows(&self) -> usize {
        // Whole tiles, whose quantised input still fits a core's second-level cache.
        96
    }

    fn cache_limit(&self) -> usize {
        usize::MAX
    }

    fn add_matrix(&mut self, outputs: usize, inputs: usize) -> Result<MatrixId, Error> {
        self.matrices.push(Matrix::new(
            outputs,
            inputs,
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

    fn reserve_pages(&mut self, pages: usize) -> Result<(), Error> {
        self.cache.reserve(pages)
    }

    fn copy_page(&mut self, from: usize, to: usize) {
        self.cache.copy_page(from, to);
    }

    fn run_pass(&mut self, _spans: &[Span<'_>], forward: &mut Forward<'_>) {
        Arc::clone(&self.workers).run_awake(|| forward(self));
    }

    fn embed(&mut self, matrix: MatrixId, tokens: &[u32]) -> Tensor<2> {
        let matrix = &self.matrices[matrix.0];
        let mut output = Vec::with_capacity(tokens.len() * matrix.inputs);
        for &token in tokens {
            matrix.read_row(&self.arena, token as usize, &mut output);
        }
        tensor(output, matrix.inputs)
    }

    fn linear(&mut self, input: Tensor<2>, matrix: MatrixId) -> Tensor<2> {
        let matrix = &self.matrices[matrix.0];
        let output = matrix.multiply(self.simd, &self.arena, values(&contiguous(input)));
        tensor(output, matrix.outputs)
    }

    fn rms_norm(&mut self, input: Tensor<2>, weight: Tensor<2>, epsilon: f32) -> Tensor<2> {
        let [rows, width] = input.dims();
        let weight = contiguous(weight);
        let weight = values(&weight);
        let mut output = vec![0.0; rows * width];
        self.zip_rows(
            input,
            &mut output,
            #[inline(always)]
            |input, output| rowwise::rms_norm(input, weight, epsilon, output),
        );
        tensor(output, width)
    }

    #[expect(
        clippy::redundant_closure,
        reason = "only a closure can be marked inline"
    )]
    fn swiglu(&mut self, gate_and_up: Tensor<2>) -> Tensor<2> {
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

    fn rotate(&mut self, qkv: Tensor<2>, rotations: Tensor<2>) -> Tensor<2> {
        let rotated_width = self.shape.query_width() + self.shape.kv_width();
        let mut qkv = contiguous(qkv);
        self.zip_rows(
            rotations,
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
