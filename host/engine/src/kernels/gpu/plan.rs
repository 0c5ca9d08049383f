//! A forward pass as a list of dispatches, recorded once and replayed for every pass of its kind.

use burn::tensor::wgpu::wgpu;

use super::{batch::PassShape, shader::Kernel, tiling::RowTile, variants::Variants};
use crate::kernels::Batch;

/// What decides a plan's kernels. Only their grids differ between its passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlanKey {
    pub layers: RowTile,
    /// `None` if no row is scored.
    pub head: Option<RowTile>,
    pub variants: Variants,
}

impl PlanKey {
    pub fn new(batch: &Batch<'_>, variants: Variants) -> Self {
        let layers = RowTile::of(batch.rows());
        let scored_rows = batch.scored_rows().count();
        Self {
            layers,
            head: (scored_rows > 0).then(|| RowTile::few(scored_rows)),
            variants: variants.cooperative_if(layers == RowTile::Many),
        }
    }
}

pub struct Dispatch {
    /// The step of the decoder that it belongs to, for profiles.
    #[cfg_attr(target_family = "wasm", expect(dead_code))]
    pub label: &'static str,
    pub kernel: Kernel,
    pub grid: Grid,
}

/// How a dispatch's workgroups follow from the shape of a pass.
#[derive(Clone, Copy)]
pub enum Grid {
    /// This many workgroups for each row.
    Rows(usize),
    /// This many workgroups for each tile of attention and each split.
    Attention(usize),
    /// A workgroup for each draw.
    Draws,
    /// A matrix product, which reads `weight_bytes` for each tile of rows.
    Product {
        tile_rows: usize,
        scored_only: bool,
        columns: usize,
        weight_bytes: u64,
    },
}

impl Grid {
    pub fn workgroups(self, shape: PassShape) -> [usize; 3] {
        match self {
            Self::Rows(columns) => [columns, shape.rows, 1],
            Self::Attention(columns) => [columns, shape.attention_tiles, shape.splits],
            Self::Draws => [shape.draws, 1, 1],
            // Tiles of rows vary fastest, so those that read the same weights run together.
            Self::Product {
                tile_rows,
                scored_only,
                columns,
                ..
            } => {
                let rows = if scored_only {
                    shape.scored_rows
                } else {
                    shape.rows
                };
                [rows.div_ceil(tile_rows), columns, 1]
            }
        }
    }

    pub fn weight_bytes(self, shape: PassShape) -> u64 {
        match self {
            Self::Product { weight_bytes, .. } => weight_bytes * self.workgroups(shape)[0] as u64,
            _ => 0,
        }
    }
}

/// What a list of dispatches adds to the counters.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub dispatches: u64,
    pub weight_bytes: u64,
}

/// Encodes the dispatches that have work to do in a pass of this shape.
pub fn encode<'a>(
    encoder: &mut wgpu::CommandEncoder,
    dispatches: impl IntoIterator<Item = &'a Dispatch>,
    shape: PassShape,
) -> Cost {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    let mut cost = Cost::default();
    for dispatch in dispatches {
        let workgroups = dispatch.grid.workgroups(shape);
        if !workgroups.contains(&0) {
            dispatch.kernel.dispatch(&mut pass, workgroups);
            cost.dispatches += 1;
            cost.weight_bytes += dispatch.grid.weight_bytes(shape);
        }
    }
    cost
}
