//! The steps that a decoder is made of. Each is as much as a GPU can do in a dispatch or a few.

use burn::tensor::Tensor;

/// One forward pass on a device. Tensors are `[rows, width]` in f32, with a row for each token.
///
/// A GPU records the operations once and replays them for later passes. So a decoder may only hand
/// tensors from one operation to the next, and must do the same in every pass.
pub trait Operations {
    /// The matrix's rows for the pass's tokens, times `multiplier`.
    fn embed(&mut self, matrix: MatrixId, multiplier: f32) -> Tensor<2>;

    /// Projects `hidden`, caches each row's keys and values, then attends to its sequence up to its
    /// own position.
    fn attend(&mut self, hidden: Tensor<2>, attention: &Attention) -> Tensor<2>;

    /// SiLU of the first half of the linear layer's outputs, times the second half.
    fn swiglu(&mut self, hidden: Tensor<2>, norm: Norm, gate_and_up: Linear) -> Tensor<2>;

    /// `hidden` plus `multiplier` times the linear layer's output for `input`.
    fn add_linear(
        &mut self,
        hidden: Tensor<2>,
        input: Tensor<2>,
        linear: Linear,
        multiplier: f32,
    ) -> Tensor<2>;

    /// Computes the logits of the scored rows. They stay on the device, to be sampled there.
    fn score(&mut self, hidden: Tensor<2>, norm: Norm, head: MatrixId, multiplier: f32);
}

/// Names a matrix that a device holds.
#[derive(Clone, Copy)]
pub struct MatrixId(pub(super) usize);

/// The index of a norm's weight or a bias among the vectors that a device holds.
#[derive(Clone, Copy)]
pub struct VectorId(pub usize);

/// One or more of the checkpoint's linear layers that read the same input, run as one.
#[derive(Clone, Copy)]
pub struct Linear {
    pub matrix: MatrixId,
    pub bias: Option<VectorId>,
}

/// Divides each row by its root mean square, and multiplies it by `weight`.
#[derive(Clone, Copy)]
pub struct Norm {
    pub weight: VectorId,
    pub epsilon: f32,
}

/// One layer's attention, up to its output projection.
pub struct Attention {
    pub layer: usize,
    pub norm: Norm,
    /// Gives the query heads, the key heads, then the value heads.
    pub qkv: Linear,
    /// For queries and for keys.
    pub head_norms: Option<[Norm; 2]>,
    /// Whether queries and keys are rotated by their position.
    pub rotates: bool,
    /// How many positions a token sees, its own included, if not all.
    pub window: Option<usize>,
}

/// The sizes of a matrix.
#[derive(Clone, Copy)]
pub struct MatrixShape {
    pub outputs: usize,
    pub inputs: usize,
    pub pairs: Pairs,
}

/// Outputs that the next step combines two by two, so that a device may store them side by side.
#[derive(Clone, Copy)]
pub struct Pairs {
    /// How many of the first outputs are in pairs.
    pub outputs: usize,
    /// Each run of twice this many outputs pairs its first half with its second.
    pub distance: usize,
}

impl Pairs {
    pub const NONE: Self = Self {
        outputs: 0,
        distance: 1,
    };
}
