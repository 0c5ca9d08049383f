//! The few vector operations that the CPU kernels are written in, and their portable form.

use std::array;

use bytemuck::Pod;
use half::{f16, slice::HalfFloatSliceExt};

/// Outputs that are computed side by side.
pub const LANES: usize = 16;

/// An instruction set. Holding a value proves that the processor has it.
pub trait Simd: Copy + Send + Sync + 'static {
    const NAME: &str;
    /// Whether the registers hold a full tile's sums for all panels of a task.
    const FITS_ALL_PANELS: bool = false;

    /// A float in each lane.
    type Floats: Copy;
    /// A 32-bit integer in each lane.
    type Sums: Copy;
    /// Two 16-bit integers in each lane.
    type Pairs: Copy;

    /// Runs `kernel` compiled for this instruction set, as far as it is inlined: mark the closure
    /// and all that it calls `#[inline(always)]`.
    fn vectorise<T>(self, kernel: impl FnOnce() -> T) -> T;

    /// Hints that memory will be read soon. Any address will do.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it never faults.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(_address.cast());
        }
    }

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32; LANES]) -> Self::Floats;
    fn load_halves(self, values: &[f16; LANES]) -> Self::Floats;
    fn store(self, floats: Self::Floats) -> [f32; LANES];
    fn multiply(self, left: Self::Floats, right: Self::Floats) -> Self::Floats;
    fn multiply_add(
        self,
        left: Self::Floats,
        right: Self::Floats,
        sum: Self::Floats,
    ) -> Self::Floats;

    fn zero_sums(self) -> Self::Sums;
    fn load_pairs(self, pairs: &[[i8; 2]; LANES]) -> Self::Pairs;
    /// Adds the dot product of each lane's pair with `factors`.
    fn dot_add(self, pairs: Self::Pairs, factors: [i16; 2], sums: Self::Sums) -> Self::Sums;
    fn to_floats(self, sums: Self::Sums) -> Self::Floats;
}

/// A float format that operands are stored in.
pub trait Float: Pod + Send + Sync {
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Floats;

    fn convert(values: &[f32], converted: &mut [Self]);
}

impl Float for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Floats {
        simd.load(values)
    }

    fn convert(values: &[f32], converted: &mut [Self]) {
        converted.copy_from_slice(values);
    }
}

impl Float for f16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Floats {
        simd.load_halves(values)
    }

    fn convert(values: &[f32], converted: &mut [Self]) {
        converted.convert_from_f32_slice(values);
    }
}

/// Plain arrays, which the compiler vectorises for whatever the target always has.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    const NAME: &str = "portable";

    type Floats = [f32; LANES];
    type Sums = [i32; LANES];
    type Pairs = [[i16; 2]; LANES];

    fn vectorise<T>(self, kernel: impl FnOnce() -> T) -> T {
        kernel()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [value; LANES]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        *values
    }

    #[inline(always)]
    fn load_halves(self, values: &[f16; LANES]) -> Self::Floats {
        let mut floats = [0.0; LANES];
        values.convert_to_f32_slice(&mut floats);
        floats
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        floats
    }

    #[inline(always)]
    fn multiply(self, left: Self::Floats, right: Self::Floats) -> Self::Floats {
        array::from_fn(|lane| left[lane] * right[lane])
    }

    #[inline(always)]
    fn multiply_add(
        self,
        left: Self::Floats,
        right: Self::Floats,
        sum: Self::Floats,
    ) -> Self::Floats {
        array::from_fn(|lane| left[lane] * right[lane] + sum[lane])
    }

    #[inline(always)]
    fn zero_sums(self) -> Self::Sums {
        [0; LANES]
    }

    #[inline(always)]
    fn load_pairs(self, pairs: &[[i8; 2]; LANES]) -> Self::Pairs {
        array::from_fn(|lane| [pairs[lane][0].into(), pairs[lane][1].into()])
    }

    #[inline(always)]
    fn dot_add(self, pairs: Self::Pairs, factors: [i16; 2], sums: Self::Sums) -> Self::Sums {
        let product =
            |lane: usize, half: usize| i32::from(pairs[lane][half]) * i32::from(factors[half]);
        array::from_fn(|lane| sums[lane] + (product(lane, 0) + product(lane, 1)))
    }

    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        array::from_fn(|lane| sums[lane] as f32)
    }
}
