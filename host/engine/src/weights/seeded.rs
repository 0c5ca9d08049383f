//! Random weights, for timing a model's shape without its checkpoint.

use std::{collections::HashMap, mem};

use super::{Place, Rows, Weights, rows::Format};

/// Values that are written at a time.
const PIECE_VALUES: usize = 1 << 20;

impl Weights {
    /// Fills every tensor that has not arrived, so that activations stay near one.
    pub fn fill_seeded(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        // Matrices are cut from a pool at random offsets: billions of fresh numbers would take long.
        let mut pools: HashMap<usize, Vec<f32>> = HashMap::new();
        for (name, (shape, place)) in mem::take(&mut self.awaited) {
            let width = shape[shape.len() - 1];
            if matches!(place, Place::Vector { .. }) {
                let mean = if name.ends_with(".bias") { 0.0 } else { 1.0 };
                let values = uniform(&mut random, width, mean, 0.3);
                self.write(place, 0, as_rows(&values, width));
                continue;
            }
            let piece_rows = (PIECE_VALUES / width).clamp(1, shape[0]);
            let pool = pools.entry(width).or_default();
            if pool.len() < 2 * piece_rows * width {
                let spread = (3.0 / width as f32).sqrt();
                *pool = uniform(&mut random, 2 * piece_rows * width, 0.0, spread);
            }
            for first_row in (0..shape[0]).step_by(piece_rows) {
                let length = piece_rows.min(shape[0] - first_row) * width;
                let start = random.u32(..(pool.len() - length) as u32) as usize;
                self.write(place, first_row, as_rows(&pool[start..][..length], width));
            }
        }
    }
}

fn uniform(random: &mut fastrand::Rng, count: usize, mean: f32, spread: f32) -> Vec<f32> {
    (0..count)
        .map(|_| mean + spread * (2.0 * random.f32() - 1.0))
        .collect()
}

fn as_rows(values: &[f32], width: usize) -> Rows<'_> {
    Rows {
        bytes: bytemuck::cast_slice(values),
        format: Format::F32,
        row_bytes: width * size_of::<f32>(),
    }
}
