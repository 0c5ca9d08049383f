//! The public interface always picks the best instruction set, so the others are tested here.

use super::*;
use crate::{kernels::Pairs, weights::Format};

const SHAPE: AttentionShape = AttentionShape {
    layers: 1,
    heads: 6,
    kv_heads: 2,
    head_size: 20,
    scale: 0.2,
};
const INPUTS: usize = 300;

/// A linear layer, then attention over its output.
fn attend<F: Float>(simd: impl Simd, precision: Precision, rows: usize) -> Vec<f32> {
    let options = Options {
        precision,
        ..Options::default()
    };
    let mut kernels = Cpu::<_, F>::new(simd, options, SHAPE).unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    let mut values = |count| Vec::from_iter((0..count).map(|_| 0.7 * (random.f32() - 0.5)));
    let matrix = kernels
        .add_matrix(MatrixShape {
            outputs: SHAPE.qkv_width(),
            inputs: INPUTS,
            pairs: Pairs::NONE,
        })
        .unwrap();
    let weights = values(SHAPE.qkv_width() * INPUTS);
    let bytes = bytemuck::cast_slice(&weights);
    kernels.write_rows(
        matrix,
        0,
        Rows {
            bytes,
            format: Format::F32,
            row_bytes: 4 * INPUTS,
        },
    );
    kernels.reserve_pages(2).unwrap();

    let qkv = kernels.linear(
        tensor(values(rows * INPUTS), INPUTS),
        Linear { matrix, bias: None },
    );
    let span = Span {
        tokens: &vec![0; rows],
        start: 0,
        pages: &[1, 0],
        scored: 0,
    };
    kernels
        .attend(qkv, 0, None, &[span])
        .into_data()
        .try_into_vec()
        .unwrap()
}

fn assert_agrees_with_portable_code(simd: impl Simd) {
    for rows in [1, 2, 7, 11, 40] {
        let full = [
            attend::<f32>(simd, Precision::Full, rows),
            attend::<f32>(Portable, Precision::Full, rows),
        ];
        let int8 = [
            attend::<f16>(simd, Precision::Int8, rows),
            attend::<f16>(Portable, Precision::Int8, rows),
        ];
        for [vectorised, portable] in [full, int8] {
            assert!(portable.iter().any(|value| value.abs() > 0.5));
            for (vectorised, portable) in vectorised.iter().zip(portable) {
                assert!((vectorised - portable).abs() < 2e-3, "{rows} rows");
            }
        }
    }
}

#[test]
fn every_instruction_set_agrees_with_portable_code() {
    if let Some(avx512) = avx512::Avx512::detect() {
        assert_agrees_with_portable_code(avx512);
    }
    if let Some(avx2) = avx2::Avx2::detect() {
        assert_agrees_with_portable_code(avx2);
    }
}
