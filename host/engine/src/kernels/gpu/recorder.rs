//! Turns the decoder's operations into dispatches.
//!
//! Norms, biases, rotation, the cache write, the activation and residuals are all fused into the
//! matrix products. A layer is four products and attention in two steps, and head norms add one.

use std::collections::hash_map::Entry;

use burn::tensor::Tensor;

use super::{
    Gpu, MAX_SCORED_ROWS,
    buffer::Buffer,
    plan::{Dispatch, Grid, PlanKey},
    shader::{Shader, wgsl},
    tiling::{self, MAX_ROW_SPLITS, Product, RowTile},
};
use crate::{
    Error,
    kernels::{Attention, Forward, Linear, MatrixId, Norm, Operations, VectorId},
};

/// A window that no context reaches, and that a wrapped negative distance exceeds.
const NO_WINDOW: usize = 1 << 30;

/// A tensor that all layers and passes reuse.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Activation {
    Hidden,
    Qkv,
    Queries,
    Partials,
    Attended,
    Gated,
    /// A product's input of this width in f16, and a factor for each of its rows.
    Halves(usize),
    RowFactors,
    Logits,
}

/// A matrix product with what comes before it. `store` is the shader piece that takes its results.
struct Fused {
    label: &'static str,
    input: Buffer,
    norm: Option<Norm>,
    linear: Linear,
    multiplier: f32,
    scored_only: bool,
    store: Shader,
}

struct Recorder<'a> {
    gpu: &'a mut Gpu,
    key: PlanKey,
    dispatches: Vec<Dispatch>,
    /// The decoder's operations cannot fail, so the first failure waits here.
    failure: Option<Error>,
}

/// Runs the decoder's code, and returns the dispatches that it comes to.
pub fn record(gpu: &mut Gpu, key: PlanKey, forward: &Forward<'_>) -> Result<Vec<Dispatch>, Error> {
    let mut recorder = Recorder {
        gpu,
        key,
        dispatches: Vec::new(),
        failure: None,
    };
    forward(&mut recorder);
    let compiled = recorder.gpu.adapter.check();
    recorder.failure.map_or(compiled, Err)?;
    Ok(recorder.dispatches)
}

impl Recorder<'_> {
    /// After a failure any buffer will do, as the plan is thrown away.
    fn or_placeholder(&mut self, buffer: Result<Buffer, Error>) -> Buffer {
        buffer.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            self.gpu.tokens.clone()
        })
    }

    fn activation(&mut self, activation: Activation, width: usize) -> Buffer {
        let rows = match activation {
            Activation::Partials => MAX_ROW_SPLITS,
            Activation::Logits => MAX_SCORED_ROWS,
            _ => self.gpu.max_rows(),
        };
        let buffer = match self.gpu.activations.entry(activation) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => Buffer::new(&self.gpu.adapter, [rows, width])
                .map(|buffer| entry.insert(buffer).clone()),
        };
        self.or_placeholder(buffer)
    }

    fn buffer_of(&mut self, tensor: Tensor<2>) -> Buffer {
        self.or_placeholder(Buffer::of(tensor))
    }

    /// A shader never reads a vector that its layer lacks, but something must be bound.
    fn vector(&self, vector: Option<VectorId>) -> &Buffer {
        vector.map_or(&self.gpu.batch, |vector| &self.gpu.vectors[vector.0])
    }

    fn push(&mut self, label: &'static str, shader: Shader, grid: Grid) {
        let shader = shader
            .piece(wgsl!("batch"))
            .buffer("batch", &self.gpu.batch);
        self.dispatches.push(Dispatch {
            label,
            kernel: shader.build(&self.gpu.adapter),
            grid,
        });
    }

    /// Gives a shader the input of a product, as `input.wgsl` reads it.
    fn bind_input(&self, fused: &Fused, shader: Shader) -> Shader {
        shader
            .piece(wgsl!("input"))
            .flag("SCORED_ONLY", fused.scored_only)
            .flag("HAS_NORM", fused.norm.is_some())
            .float("EPSILON", fused.norm.map_or(0.0, |norm| norm.epsilon))
            .buffer("input", &fused.input)
            .buffer(
                "norm_weight",
                self.vector(fused.norm.map(|norm| norm.weight)),
            )
    }

    fn multiply(&mut self, tile: RowTile, fused: Fused) {
        let shape = self.gpu.matrices[fused.linear.matrix.0].shape;
        let variants = self.key.variants;
        let product = match tile {
            RowTile::Few(rows) => tiling::vector_product(&self.gpu.adapter, shape, rows, variants),
            RowTile::Many if variants.cooperative => self.cooperative_product(&fused),
            RowTile::Many => tiling::tiled_product(&self.gpu.adapter),
        };
        let shader = self
            .bind_input(&fused, product.shader.join(&fused.store))
            .piece(wgsl!("linear"))
            .size("OUTPUT_QUADS", shape.outputs.div_ceil(4))
            .size("PAIRED_OUTPUTS", shape.pairs.outputs)
            .size("PAIR_DISTANCE", shape.pairs.distance)
            .float("MULTIPLIER", fused.multiplier)
            .flag("HAS_BIAS", fused.linear.bias.is_some())
            .buffer("bias", self.vector(fused.linear.bias));

        for index in 0..self.gpu.matrices[fused.linear.matrix.0].shards.len() {
            let matrix = &self.gpu.matrices[fused.linear.matrix.0];
            let shard = &matrix.shards[index];
            let grid = Grid::Product {
                tile_rows: product.rows,
                scored_only: fused.scored_only,
                columns: shard.quads.len().div_ceil(product.output_quads),
                weight_bytes: shard.buffer.raw.size(),
            };
            self.push(fused.label, matrix.bind(shard, shader.clone()), grid);
        }
    }

    /// Records the conversion of the input to f16, and returns the product that reads it.
    fn cooperative_product(&mut self, fused: &Fused) -> Product {
        let shape = self.gpu.matrices[fused.linear.matrix.0].shape;
        let halves = self.activation(Activation::Halves(shape.inputs), shape.inputs / 2);
        let factors = self.activation(Activation::RowFactors, 1);
        let bind = |shader: Shader| {
            shader
                .buffer("halves", &halves)
                .buffer("row_factors", &factors)
        };
        let convert = bind(self.bind_input(fused, Shader::default()))
            .piece(wgsl!("to_halves"))
            .size("INPUT_QUADS", shape.inputs / 4);
        self.push("to f16", convert, Grid::Rows(1));

        let product = tiling::cooperative_product(shape);
        Product {
            shader: bind(product.shader),
            ..product
        }
    }

    /// Records the projection, with its head norms and rotation, and returns the queries.
    fn project(&mut self, hidden: Tensor<2>, attention: &Attention) -> Buffer {
        let shape = self.gpu.cache.shape;
        let queries = self.activation(Activation::Queries, shape.query_width());
        let store_qkv = self
            .gpu
            .cache
            .bind(attention.layer, store(wgsl!("store_qkv"), &queries))
            .flag("HAS_ROTATION", attention.rotates);
        let fused = Fused {
            label: "qkv",
            input: self.buffer_of(hidden),
            norm: Some(attention.norm),
            linear: attention.qkv,
            multiplier: 1.0,
            scored_only: false,
            store: store_qkv.clone(),
        };
        let Some([query_norm, key_norm]) = attention.head_norms else {
            self.multiply(self.key.layers, fused);
            return queries;
        };

        // A head's norm needs all of the head, which no one workgroup of the product has.
        let qkv = self.activation(Activation::Qkv, shape.qkv_width());
        let store = store(wgsl!("store_plain"), &qkv);
        self.multiply(self.key.layers, Fused { store, ..fused });
        let shader = store_qkv
            .piece(wgsl!("head_norm"))
            .float("EPSILON", query_norm.epsilon)
            .buffer("input", &qkv)
            .buffer("query_weight", self.vector(Some(query_norm.weight)))
            .buffer("key_weight", self.vector(Some(key_norm.weight)));
        self.push(
            "head norms",
            shader,
            Grid::Rows(shape.heads + 2 * shape.kv_heads),
        );
        queries
    }
}

impl Operations for Recorder<'_> {
    fn embed(&mut self, matrix: MatrixId, multiplier: f32) -> Tensor<2> {
        let hidden = self.activation(Activation::Hidden, self.gpu.matrices[matrix.0].shape.inputs);
        let shader = store(wgsl!("embed"), &hidden).float("MULTIPLIER", multiplier);
        let matrix = &self.gpu.matrices[matrix.0];
        let shaders = matrix
            .shards
            .iter()
            .map(|shard| matrix.bind(shard, shader.clone()));
        for shader in Vec::from_iter(shaders) {
            self.push("embedding", shader, Grid::Rows(1));
        }
        hidden.tensor
    }

    fn attend(&mut self, hidden: Tensor<2>, attention: &Attention) -> Tensor<2> {
        let shape = self.gpu.cache.shape;
        let queries = self.project(hidden, attention);
        let partials = self.activation(Activation::Partials, shape.heads * (shape.head_size + 4));
        let shared_heads = tiling::shared_heads(shape.heads / shape.kv_heads);
        let shader = self
            .gpu
            .cache
            .bind(attention.layer, Shader::default())
            .piece(wgsl!("attend"))
            .size("TILE_ROWS", tiling::attention_rows(self.key.layers))
            .size("SHARED_HEADS", shared_heads)
            .size("WINDOW", attention.window.unwrap_or(NO_WINDOW))
            .float("SCALE", shape.scale)
            .buffer("queries", &queries)
            .buffer("partials", &partials);
        self.push(
            "attention",
            shader,
            Grid::Attention(shape.heads / shared_heads),
        );

        let attended = self.activation(Activation::Attended, shape.query_width());
        let head_quads = shape.head_size / 4;
        let shader = store(wgsl!("attend_merge"), &attended)
            .size("HEADS", shape.heads)
            .size("HEAD_QUADS", head_quads)
            .size(
                "SLICES",
                tiling::merge_slices(&self.gpu.adapter, head_quads),
            )
            .buffer("partials", &partials);
        self.push("attention merge", shader, Grid::Rows(shape.heads));
        attended.tensor
    }

    fn swiglu(&mut self, hidden: Tensor<2>, norm: Norm, gate_and_up: Linear) -> Tensor<2> {
        let width = self.gpu.matrices[gate_and_up.matrix.0].shape.outputs / 2;
        let gated = self.activation(Activation::Gated, width);
        let fused = Fused {
            label: "gate and up",
            input: self.buffer_of(hidden),
            norm: Some(norm),
            linear: gate_and_up,
            multiplier: 1.0,
            scored_only: false,
            store: store(wgsl!("store_swiglu"), &gated),
        };
        self.multiply(self.key.layers, fused);
        gated.tensor
    }

    fn add_linear(
        &mut self,
        hidden: Tensor<2>,
        input: Tensor<2>,
        linear: Linear,
        multiplier: f32,
    ) -> Tensor<2> {
        let hidden = self.buffer_of(hidden);
        let input = self.buffer_of(input);
        let gated = self.gpu.activations.get(&Activation::Gated);
        let is_down = gated.is_some_and(|gated| gated.raw == input.raw);
        let fused = Fused {
            label: if is_down { "down" } else { "attention output" },
            input,
            norm: None,
            linear,
            multiplier,
            scored_only: false,
            store: store(wgsl!("store_residual"), &hidden),
        };
        self.multiply(self.key.layers, fused);
        hidden.tensor
    }

    fn score(&mut self, hidden: Tensor<2>, norm: Norm, head: MatrixId, multiplier: f32) {
        let Some(tile) = self.key.head else {
            return;
        };
        let vocab_size = self.gpu.matrices[head.0].shape.outputs;
        let logits = self.activation(Activation::Logits, vocab_size.next_multiple_of(4));
        let fused = Fused {
            label: "head",
            input: self.buffer_of(hidden),
            norm: Some(norm),
            linear: Linear {
                matrix: head,
                bias: None,
            },
            multiplier,
            scored_only: true,
            store: store(wgsl!("store_plain"), &logits),
        };
        self.multiply(tile, fused);

        let shader = Shader::default()
            .piece(wgsl!("sample"))
            .size("VOCAB_SIZE", vocab_size)
            .buffer("logits", &logits)
            .buffer("tokens", &self.gpu.tokens);
        self.push("sampling", shader, Grid::Draws);
    }
}

/// A shader piece, and the buffer that it writes as `output`.
fn store(piece: &'static str, output: &Buffer) -> Shader {
    Shader::default().piece(piece).buffer("output", output)
}
