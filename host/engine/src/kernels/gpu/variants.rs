//! Kernels that need optional features of the adapter.
//!
//! Tests cannot run them on every driver. So a plan that uses one is compared with the plain kernels
//! on its first pass, and the variant is dropped if they disagree.

use burn::tensor::wgpu::{WgpuSetup, wgpu};

use crate::Precision;

/// The largest error that passes, as a share of the values' size. Inputs of 16 bits stay well below.
const TOLERANCE: f64 = 0.02;

/// A set of variants. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variants {
    /// Sums within subgroups, which have at least this many threads.
    pub subgroups: Option<usize>,
    /// Products of 16 by 16 matrices of f16 on the GPU's matrix units.
    pub cooperative: bool,
}

impl Variants {
    pub fn supported(setup: &WgpuSetup) -> Self {
        let info = setup.adapter.get_info();
        let features = setup.device.features();
        let has_subgroups = features.contains(wgpu::Features::SUBGROUP)
            && info.subgroup_min_size > 0
            && info.device_type != wgpu::DeviceType::Cpu
            // wgpu's WGSL for subgroups is not the browsers'.
            && info.backend != wgpu::Backend::BrowserWebGpu;
        let fits = |shape: &wgpu::CooperativeMatrixProperties| {
            [shape.m_size, shape.n_size, shape.k_size] == [16; 3]
                && shape.ab_type == wgpu::CooperativeScalarType::F16
                && shape.cr_type == wgpu::CooperativeScalarType::F32
        };
        let needed = wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX | wgpu::Features::SHADER_F16;
        let cooperative = has_subgroups
            && features.contains(needed)
            && [info.subgroup_min_size, info.subgroup_max_size] == [32; 2]
            && setup
                .adapter
                .cooperative_matrix_properties()
                .iter()
                .any(fits);
        Self {
            subgroups: has_subgroups.then_some(info.subgroup_min_size as usize),
            cooperative,
        }
    }

    /// Without the one that uses the matrix units, unless `keep` is true.
    pub fn cooperative_if(self, keep: bool) -> Self {
        Self {
            cooperative: self.cooperative && keep,
            ..self
        }
    }

    /// Those that keep to a precision: matrix units round their inputs to 16 bits.
    pub fn at(self, precision: Precision) -> Self {
        self.cooperative_if(precision == Precision::Int8)
    }

    /// Drops the least proven of the variants that a failed plan used.
    pub fn drop_one_of(&mut self, used: Self) {
        if used.cooperative {
            self.cooperative = false;
        } else {
            self.subgroups = None;
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            self.subgroups.map(|_| "subgroups"),
            self.cooperative.then_some("cooperative matrices"),
        ];
        all.into_iter().flatten().collect()
    }
}

/// Whether two results are equal but for rounding. Anything that is not a number disagrees.
pub fn agree(values: &[f32], expected: &[f32]) -> bool {
    let square = |value: f32| f64::from(value).powi(2);
    let error: f64 = values
        .iter()
        .zip(expected)
        .map(|(value, expected)| square(value - expected))
        .sum();
    let size: f64 = expected.iter().copied().map(square).sum();
    error <= TOLERANCE.powi(2) * size
}
