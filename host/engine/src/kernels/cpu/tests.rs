//! The public interface always picks the best instruction set, so the others are tested here.

use super::*;
use crate::weights::Format;

const SHAPE: AttentionShape = AttentionShape {
    layers: 1,
    heads: 6,
    kv_heads: 2,
    head_size: 20,
    scale: 0.2,
};
const INPUTS: usize = 300;

/// A linear layer, then attention over its output.
fn attend(mut kernels: Box<dyn Kernels>, rows: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut values = |count| Vec::from_iter((0..count).map(|_| 0.7 * (random.f32() - 0.5)));
    let matrix = kernels.add_matrix(SHAPE.qkv_width(), INPUTS).unwrap();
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

    let qkv = kernels.linear(tensor(values(rows * INPUTS), INPUTS), matrix);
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

fn assert_agrees_with_the_fastest(simd: impl Simd) {
    for precision in [Precision::Full, Precision::Int8] {
        let options = Options {
            precision,
            ..Options::default()
        };
        for rows in [1, 2, 7, 11, 40] {
            let slower = attend(open_with(simd, options, SHAPE).unwrap(), rows);
            let fastest = attend(open(options, SHAPE).unwrap(), rows);
            assert!(fastest.iter().any(|value| value.abs() > 0.5));
            for (slower, fastest) in slower.iter().zip(fastest) {
                assert!((slower - fastest).abs() < 2e-3, "{precision}, {rows} rows");
            }
        }
    }
}

#[test]
fn every_instruction_set_agrees_with_the_fastest() {
    assert_agrees_with_the_fastest(Portable);
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        assert_agrees_with_the_fastest(avx2);
    }
}
