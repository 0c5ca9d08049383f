//! The vector operations in AVX-512 with VNNI, one register to the sixteen lanes.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "one argument covers all: the intrinsics take values, and an `Avx512` proves that they exist"
)]

use std::{arch::x86_64::*, mem::transmute};

use bytemuck::cast;
use half::f16;

use super::simd::{LANES, Simd};

/// Proof that the processor has AVX-512 F, BW and VNNI.
#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Self(()))
    }
}

impl Simd for Avx512 {
    const NAME: &str = "AVX-512";
    const FITS_ALL_PANELS: bool = true;

    type Floats = __m512;
    type Sums = __m512i;
    type Pairs = __m512i;

    #[inline(always)]
    fn vectorise<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
        fn with_features<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        unsafe { with_features(kernel) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_halves(self, values: &[f16; LANES]) -> Self::Floats {
        unsafe { _mm512_cvtph_ps(cast(*values)) }
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        unsafe { transmute(floats) }
    }

    #[inline(always)]
    fn multiply(self, left: Self::Floats, right: Self::Floats) -> Self::Floats {
        unsafe { _mm512_mul_ps(left, right) }
    }

    #[inline(always)]
    fn multiply_add(
        self,
        left: Self::Floats,
        right: Self::Floats,
        sum: Self::Floats,
    ) -> Self::Floats {
        unsafe { _mm512_fmadd_ps(left, right, sum) }
    }

    #[inline(always)]
    fn zero_sums(self) -> Self::Sums {
        unsafe { _mm512_setzero_si512() }
    }

    #[inline(always)]
    fn load_pairs(self, pairs: &[[i8; 2]; LANES]) -> Self::Pairs {
        unsafe { _mm512_cvtepi8_epi16(cast(*pairs)) }
    }

    #[inline(always)]
    fn dot_add(self, pairs: Self::Pairs, factors: [i16; 2], sums: Self::Sums) -> Self::Sums {
        unsafe { _mm512_dpwssd_epi32(sums, pairs, _mm512_set1_epi32(cast(factors))) }
    }

    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        unsafe { _mm512_cvtepi32_ps(sums) }
    }
}
