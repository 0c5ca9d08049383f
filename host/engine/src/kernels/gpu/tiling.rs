//! How each kernel's work is divided among workgroups and threads.
//!
//! All sizes but those of the cooperative variant fit WebGPU's default limits.

use super::{
    adapter::Adapter,
    shader::{Shader, wgsl},
    variants::Variants,
};
use crate::kernels::{MatrixShape, PAGE_TOKENS, Pace, Span, quantise::GROUP};

/// WebGPU's default limits on a workgroup.
const MAX_THREADS: usize = 256;
const WORKGROUP_BYTES: usize = 16 << 10;

/// The most rows times splits in a pass, which sizes the buffer of attention's partial results.
pub const MAX_ROW_SPLITS: usize = 2048;

pub fn pace(variants: Variants) -> Pace {
    if variants.cooperative {
        Pace {
            chunk_rows: 512,
            tile_rows: 128,
            decoding_rows: 32,
            attention_cost: 2,
        }
    } else {
        Pace {
            chunk_rows: 256,
            tile_rows: 64,
            decoding_rows: 12,
            attention_cost: 2,
        }
    }
}

/// The rows that a matrix product takes for each time that it reads the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowTile {
    /// `linear_vector.wgsl`, with this many rows.
    Few(usize),
    /// A tiled product.
    Many,
}

impl RowTile {
    pub fn of(rows: usize) -> Self {
        if rows > 32 {
            Self::Many
        } else {
            Self::few(rows)
        }
    }

    pub fn few(rows: usize) -> Self {
        match rows {
            ..=1 => Self::Few(1),
            2..=4 => Self::Few(4),
            _ => Self::Few(8),
        }
    }
}

/// A shader for a matrix product, and the part of the result that a workgroup computes.
pub struct Product {
    pub shader: Shader,
    pub rows: usize,
    pub output_quads: usize,
}

pub fn vector_product(
    adapter: &Adapter,
    shape: MatrixShape,
    rows: usize,
    variants: Variants,
) -> Product {
    let (sum, part_threads) = match variants.subgroups {
        Some(threads) => (wgsl!("sum_subgroups"), threads),
        None => (wgsl!("sum_plain"), 1),
    };
    // A software adapter runs eight threads as one vector, and pays dearly for a barrier among more.
    let (lanes, blocks, busy_threads) = if adapter.is_software {
        (8, 4, 0)
    } else {
        (32, 2, 128 << 10)
    };
    // A small matrix has too few outputs to fill the GPU, so more threads share each one.
    let workgroups = shape.outputs.div_ceil(4 * blocks);
    let part_bytes = rows * (16 * blocks + 4);
    let most_threads = MAX_THREADS.min(WORKGROUP_BYTES / part_bytes * part_threads);
    let slices = (busy_threads / (lanes * workgroups))
        .min(most_threads / lanes)
        .min(shape.inputs.div_ceil(GROUP));
    let shader = Shader::default()
        .piece(wgsl!("linear_vector"))
        .piece(sum)
        .size("PART_THREADS", part_threads)
        .size("TILE_ROWS", rows)
        .size("BLOCKS", blocks)
        .size("LANES", lanes)
        .size("SLICES", 1 << slices.max(1).ilog2());
    Product {
        shader,
        rows,
        output_quads: blocks,
    }
}

pub fn tiled_product(adapter: &Adapter) -> Product {
    let (thread_rows, blocks) = if adapter.is_software { (8, 2) } else { (8, 1) };
    let shader = Shader::default()
        .piece(wgsl!("linear_tiled"))
        .size("THREAD_ROWS", thread_rows)
        .size("BLOCKS", blocks);
    Product {
        shader,
        rows: 64,
        output_quads: 16,
    }
}

pub fn cooperative_product(shape: MatrixShape) -> Product {
    // Large tiles load less, but a narrow matrix has too few of them to fill the GPU.
    let (rows, output_quads, step_quads) = if shape.outputs > 4096 {
        (128, 32, 16)
    } else {
        (64, 16, 32)
    };
    let shader = Shader::default()
        .piece(wgsl!("linear_cooperative"))
        .size("TILE_ROWS", rows)
        .size("TILE_QUADS", output_quads)
        .size("STEP_QUADS", step_quads)
        .size("DOWN", 2)
        .size("ACROSS", 4);
    Product {
        shader,
        rows,
        output_quads,
    }
}

/// The consecutive tokens that share each load of the cache.
pub fn attention_rows(tile: RowTile) -> usize {
    match tile {
        RowTile::Few(_) => 1,
        RowTile::Many => 4,
    }
}

/// How many of the query heads of one key-value head a workgroup takes.
pub fn shared_heads(group: usize) -> usize {
    let divisors = (1..=MAX_THREADS / PAGE_TOKENS).filter(|&heads| group.is_multiple_of(heads));
    divisors.max().unwrap_or(1)
}

/// The workgroups that share one row's attention.
pub fn splits(adapter: &Adapter, spans: &[Span<'_>], rows: usize) -> usize {
    let positions = spans.iter().map(|span| span.positions().end).max();
    let pages = positions.unwrap_or(1).div_ceil(PAGE_TOKENS);
    // lavapipe ends a shader's loops after 65,535 iterations, so it needs splits too.
    let split_pages = if adapter.is_software { 4 } else { 1 };
    pages
        .div_ceil(split_pages)
        .min(128)
        .min(MAX_ROW_SPLITS / rows)
        .max(1)
}

/// The threads that share the splits of one quad of a head.
pub fn merge_slices(adapter: &Adapter, head_quads: usize) -> usize {
    if adapter.is_software {
        1
    } else {
        (MAX_THREADS / head_quads).min(8)
    }
}
