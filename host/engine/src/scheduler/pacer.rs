//! Shares out the rows of a pass, so that long prompts do not hold up the other jobs.
//!
//! Work is counted in rows at the start of a prompt. A later row counts for more, as it attends to
//! more. Decoding jobs and short prompts go first, and long prompts get about as much time again.

use std::ops::Range;

use super::Sequence;
use crate::{kernels::Pace, model::Config};

pub struct Pacer {
    pace: Pace,
    /// The position at which a row's attention takes as long as its matrix products.
    even_position: f32,
    /// The work that long prompts have earned and not yet spent.
    credit: f32,
    /// Chunks go in turn to the oldest long prompt, and to the one that is nearest its end.
    is_turn_of_oldest: bool,
}

impl Pacer {
    pub fn new(pace: Pace, config: &Config) -> Self {
        let attention_products = 2 * config.attention.query_width() * pace.attention_cost;
        Self {
            pace,
            even_position: config.layer_weights() as f32 / attention_products as f32,
            credit: 0.0,
            is_turn_of_oldest: false,
        }
    }

    /// Whether the rows at these positions can all go in one pass.
    pub fn is_short(&self, positions: Range<usize>) -> bool {
        positions.len() <= self.pace.tile_rows || self.work(positions) <= self.chunk_work()
    }

    /// How many of its unread tokens each job gets to read in the next pass.
    pub fn share(&mut self, running: &[Sequence]) -> Vec<usize> {
        let mut rows = vec![0; running.len()];
        let mut decoding = 0;
        let mut short_work = 0.0;
        for (rows, sequence) in rows.iter_mut().zip(running) {
            let work = self.work(sequence.unread());
            if !sequence.is_prefilling() {
                *rows = 1;
                decoding += 1;
            } else if sequence.is_short
                && (short_work == 0.0 || short_work + work <= self.chunk_work())
            {
                *rows = sequence.unread().len();
                short_work += work;
            }
        }

        let Some(next) = self.next_long_prompt(running) else {
            self.credit = 0.0;
            return rows;
        };
        let unread = running[next].unread();
        let row_work = self.row_work(unread.start);
        let other_rows: usize = rows.iter().sum();
        self.credit += match other_rows {
            0 => f32::INFINITY,
            _ => (decoding as f32 + short_work).max(self.pace.decoding_rows as f32),
        };
        let tile_rows = self.pace.tile_rows;
        if self.credit >= tile_rows as f32 * row_work {
            let budget = self.credit.min(self.chunk_work());
            let wanted = ((budget / row_work) as usize).max(tile_rows);
            // The pass as a whole is rounded to the nearest number of tiles.
            let pass_rows = (other_rows + wanted - tile_rows / 2).next_multiple_of(tile_rows);
            rows[next] = (pass_rows - other_rows)
                .min(self.pace.chunk_rows)
                .min(unread.len());
            self.credit = (budget - rows[next] as f32 * row_work).max(0.0);
            self.is_turn_of_oldest = !self.is_turn_of_oldest;
        }
        rows
    }

    fn next_long_prompt(&self, running: &[Sequence]) -> Option<usize> {
        let mut long = (0..running.len())
            .filter(|&index| running[index].is_prefilling() && !running[index].is_short);
        if self.is_turn_of_oldest {
            long.next()
        } else {
            long.min_by_key(|&index| running[index].unread().len())
        }
    }

    fn chunk_work(&self) -> f32 {
        self.pace.chunk_rows as f32
    }

    fn row_work(&self, position: usize) -> f32 {
        1.0 + position as f32 / self.even_position
    }

    fn work(&self, positions: Range<usize>) -> f32 {
        positions.len() as f32 * self.row_work(positions.start)
    }
}
