//! Rows of a tensor as a checkpoint stores them.

use half::{bf16, f16};
use safetensors::Dtype;

/// The number formats that can be loaded.
#[derive(Clone, Copy)]
pub enum Format {
    F32,
    F16,
    Bf16,
}

impl Format {
    pub fn of(dtype: Dtype) -> Option<Self> {
        match dtype {
            Dtype::F32 => Some(Self::F32),
            Dtype::F16 => Some(Self::F16),
            Dtype::BF16 => Some(Self::Bf16),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }
}

/// Whole rows, little-endian and at any alignment.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bytes: &'a [u8],
    pub format: Format,
    pub row_bytes: usize,
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        self.bytes.len() / self.row_bytes
    }

    /// Writes a row to the start of `values`. Inlined to be vectorised along with its caller.
    #[inline(always)]
    pub fn read(&self, row: usize, values: &mut [f32]) {
        let bytes = &self.bytes[row * self.row_bytes..][..self.row_bytes];
        match self.format {
            Format::F32 => convert(bytes, values, f32::from_le_bytes),
            Format::F16 => convert(bytes, values, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Format::Bf16 => convert(bytes, values, |bytes| bf16::from_le_bytes(bytes).to_f32()),
        }
    }
}

#[inline(always)]
fn convert<const N: usize>(bytes: &[u8], values: &mut [f32], widen: impl Fn([u8; N]) -> f32) {
    for (value, bytes) in values.iter_mut().zip(bytes.as_chunks().0) {
        *value = widen(*bytes);
    }
}
