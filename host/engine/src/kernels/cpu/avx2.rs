//! The vector operations in AVX2, two registers to the sixteen lanes.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "one argument covers all: the intrinsics take values, and an `Avx2` proves that they exist"
)]

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use super::simd::{LANES, Simd};

/// Proof that the processor has AVX2, FMA and F16C.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        present.then_some(Self(()))
    }
}

impl Simd for Avx2 {
    const NAME: &str = "AVX2";

    type Floats = [__m256; 2];
    type Sums = [__m256i; 2];
    type Pairs = [__m256i; 2];

    #[inline(always)]
    fn vectorise<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_features<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        unsafe { with_features(kernel) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [unsafe { _mm256_set1_ps(value) }; 2]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        cast(*values)
    }

    #[inline(always)]
    fn load_halves(self, values: &[f16; LANES]) -> Self::Floats {
        let [low, high]: [__m128i; 2] = cast(*values);
        unsafe { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] }
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        cast(floats)
    }

    #[inline(always)]
    fn multiply(self, left: Self::Floats, right: Self::Floats) -> Self::Floats {
        unsafe {
            [
                _mm256_mul_ps(left[0], right[0]),
                _mm256_mul_ps(left[1], right[1]),
            ]
        }
    }

    #[inline(always)]
    fn multiply_add(
        self,
        left: Self::Floats,
        right: Self::Floats,
        sum: Self::Floats,
    ) -> Self::Floats {
        unsafe {
            [
                _mm256_fmadd_ps(left[0], right[0], sum[0]),
                _mm256_fmadd_ps(left[1], right[1], sum[1]),
            ]
        }
    }

    #[inline(always)]
    fn zero_sums(self) -> Self::Sums {
        [unsafe { _mm256_setzero_si256() }; 2]
    }

    #[inline(always)]
    fn load_pairs(self, pairs: &[[i8; 2]; LANES]) -> Self::Pairs {
        let [low, high]: [__m128i; 2] = cast(*pairs);
        unsafe { [_mm256_cvtepi8_epi16(low), _mm256_cvtepi8_epi16(high)] }
    }

    #[inline(always)]
    fn dot_add(self, pairs: Self::Pairs, factors: [i16; 2], sums: Self::Sums) -> Self::Sums {
        unsafe {
            let factors = _mm256_set1_epi32(cast(factors));
            [
                _mm256_add_epi32(sums[0], _mm256_madd_epi16(pairs[0], factors)),
                _mm256_add_epi32(sums[1], _mm256_madd_epi16(pairs[1], factors)),
            ]
        }
    }

    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        unsafe { [_mm256_cvtepi32_ps(sums[0]), _mm256_cvtepi32_ps(sums[1])] }
    }
}
