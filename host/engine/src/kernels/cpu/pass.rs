//! A forward pass on the CPU: each operation runs at once, as a series of simple kernels.

use burn::tensor::{Int, Tensor};

use super::{
    Cpu, contiguous,
    simd::{Float, Simd},
    tensor, values,
};
use crate::kernels::{Attention, Batch, Linear, MatrixId, Norm, Operations};

pub struct Pass<'a, S, F> {
    pub cpu: &'a mut Cpu<S, F>,
    pub batch: &'a Batch<'a>,
}

impl<S: Simd, F: Float> Pass<'_, S, F> {
    fn normalise_heads(&self, qkv: Tensor<2>, norms: [Norm; 2]) -> Tensor<2> {
        let shape = self.cpu.shape;
        let widths = vec![shape.query_width(), shape.kv_width(), shape.kv_width()];
        let mut parts = qkv.split_with_sizes(widths, 1);
        for (part, norm) in parts.iter_mut().zip(norms) {
            let [rows, width] = part.dims();
            let heads = part
                .clone()
                .reshape([rows * width / shape.head_size, shape.head_size]);
            *part = self.cpu.rms_norm(heads, norm).reshape([rows, width]);
        }
        Tensor::cat(parts, 1)
    }
}

impl<S: Simd, F: Float> Operations for Pass<'_, S, F> {
    fn embed(&mut self, matrix: MatrixId, multiplier: f32) -> Tensor<2> {
        let matrix = &self.cpu.matrices[matrix.0];
        let mut output = Vec::with_capacity(self.batch.rows() * matrix.inputs);
        for &token in self.batch.spans.iter().flat_map(|span| span.tokens) {
            matrix.read_row(&self.cpu.arena, token as usize, &mut output);
        }
        scale(tensor(output, matrix.inputs), multiplier)
    }

    fn attend(&mut self, hidden: Tensor<2>, attention: &Attention) -> Tensor<2> {
        let normed = self.cpu.rms_norm(hidden, attention.norm);
        let mut qkv = self.cpu.linear(normed, attention.qkv);
        if let Some(norms) = attention.head_norms {
            qkv = self.normalise_heads(qkv, norms);
        }
        if attention.rotates {
            qkv = self.cpu.rotate(qkv, &self.batch.rotations);
        }
        self.cpu
            .attend(qkv, attention.layer, attention.window, self.batch.spans)
    }

    fn swiglu(&mut self, hidden: Tensor<2>, norm: Norm, gate_and_up: Linear) -> Tensor<2> {
        let normed = self.cpu.rms_norm(hidden, norm);
        self.cpu.swiglu(self.cpu.linear(normed, gate_and_up))
    }

    fn add_linear(
        &mut self,
        hidden: Tensor<2>,
        input: Tensor<2>,
        linear: Linear,
        multiplier: f32,
    ) -> Tensor<2> {
        hidden + scale(self.cpu.linear(input, linear), multiplier)
    }

    fn score(&mut self, hidden: Tensor<2>, norm: Norm, head: MatrixId, multiplier: f32) {
        let rows = Vec::from_iter(self.batch.scored_rows().map(|row| row as i32));
        let hidden = match rows.len() {
            0 => return,
            count if count == self.batch.rows() => hidden,
            _ => hidden.select(0, Tensor::<1, Int>::from_data(&rows[..], &self.cpu.device)),
        };
        let normed = contiguous(scale(self.cpu.rms_norm(hidden, norm), multiplier));
        let matrix = &self.cpu.matrices[head.0];
        self.cpu.logits = matrix.multiply(self.cpu.simd, &self.cpu.arena, values(&normed));
        self.cpu.vocab_size = matrix.outputs;
    }
}

fn scale(tensor: Tensor<2>, factor: f32) -> Tensor<2> {
    if factor == 1.0 {
        tensor
    } else {
        tensor * factor
    }
}
