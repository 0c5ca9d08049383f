//! Lays out a pass's input as `batch.wgsl` and `sample.wgsl` read it.

use crate::kernels::{Adjustment, Batch, Draw, PAGE_TOKENS};

const HEADER_WORDS: usize = 7;
const DRAW_WORDS: usize = 9;
const ADJUSTED_QUAD_WORDS: usize = 13;
const NONE: u32 = u32::MAX;
/// Well below the distance of a masked token, which `sample.wgsl` puts at -1e37.
const WIDEST_DISTANCE: f32 = 1e36;

/// The sizes that decide a pass's kernels and their grids.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PassShape {
    pub rows: usize,
    pub scored_rows: usize,
    pub attention_tiles: usize,
    pub splits: usize,
    pub draws: usize,
}

/// The header, then the lists that it points to.
pub struct Words(Vec<u32>);

impl Words {
    /// The input of a forward pass and its draws. Attention takes `tile_rows` rows at a time.
    pub fn of_pass(
        batch: &Batch<'_>,
        tile_rows: usize,
        splits: usize,
        vocab_size: usize,
    ) -> (Self, PassShape) {
        let mut words = Self(vec![0; HEADER_WORDS]);
        let rows = batch.rows();
        let mut table_start = 4 * rows;
        for span in batch.spans {
            for (&token, position) in span.tokens.iter().zip(span.positions()) {
                let page = span.pages[position / PAGE_TOKENS];
                words.push_sizes([token as usize, position, page, table_start]);
            }
            table_start += span.pages.len();
        }
        words.push_sizes(batch.spans.iter().flat_map(|span| span.pages).copied());

        let scored_start = words.push_sizes(batch.scored_rows());
        // Each tile's first row, then the end of the last. No tile crosses from one span to the next.
        let tiles_start = words.position();
        let mut first_row = 0;
        for span in batch.spans {
            words.push_sizes((first_row..first_row + span.tokens.len()).step_by(tile_rows));
            first_row += span.tokens.len();
        }
        let tiles_end = words.push_sizes([rows]);
        let rotations_start = words.position();
        words
            .0
            .extend_from_slice(bytemuck::cast_slice(&batch.rotations));
        let draws_start = words.push_draws(batch.draws, vocab_size);

        let shape = PassShape {
            rows,
            scored_rows: tiles_start - scored_start,
            attention_tiles: tiles_end - tiles_start,
            splits,
            draws: batch.draws.len(),
        };
        let header = [
            rows,
            shape.scored_rows,
            splits,
            scored_start,
            tiles_start,
            rotations_start,
            draws_start,
        ];
        words.0[..HEADER_WORDS].copy_from_slice(&header.map(|size| size as u32));
        (words, shape)
    }

    /// The input of one more draw from the latest pass.
    pub fn of_draw(draw: &Draw, vocab_size: usize) -> Self {
        let mut words = Self(vec![0; HEADER_WORDS]);
        words.push_draws(std::slice::from_ref(draw), vocab_size);
        words
    }

    /// The most words in [`of_draw`](Self::of_draw): a mask, and an adjustment for every token.
    pub fn most_in_draw(vocab_size: usize) -> usize {
        let adjustments = ADJUSTED_QUAD_WORDS * vocab_size.div_ceil(4);
        HEADER_WORDS + DRAW_WORDS + vocab_size.div_ceil(32) + adjustments
    }

    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }

    /// Where the next word goes, counted from the end of the header.
    fn position(&self) -> usize {
        self.0.len() - HEADER_WORDS
    }

    /// Returns where the list starts.
    fn push_sizes(&mut self, sizes: impl IntoIterator<Item = usize>) -> usize {
        let start = self.position();
        self.0.extend(sizes.into_iter().map(|size| size as u32));
        start
    }

    /// A record for each draw, then their masks and adjustments. Returns where the records start.
    fn push_draws(&mut self, draws: &[Draw], vocab_size: usize) -> usize {
        let start = self.push_sizes(std::iter::repeat_n(0, DRAW_WORDS * draws.len()));
        for (index, draw) in draws.iter().enumerate() {
            let mask_start = draw.allowed.as_ref().map_or(NONE, |allowed| {
                let start = self.position() as u32;
                let end = self.0.len() + vocab_size.div_ceil(32);
                self.0.extend_from_slice(allowed);
                self.0.resize(end, 0);
                start
            });
            let adjustments_start = self.position();
            let quads = draw
                .adjustments
                .chunk_by(|left, right| left.0 / 4 == right.0 / 4);
            quads.for_each(|quad| self.push_adjustments(quad));
            let adjusted_quads = (self.position() - adjustments_start) / ADJUSTED_QUAD_WORDS;

            let sampling = draw.sampling;
            // GPUs may flush a subnormal temperature to zero, which is greedy too.
            let is_greedy = !sampling.temperature.is_normal() || sampling.top_k == 1;
            let temperature = if is_greedy { 0.0 } else { sampling.temperature };
            let record = [
                draw.row as u32,
                temperature.to_bits(),
                draw.widest_distance().min(WIDEST_DISTANCE).to_bits(),
                sampling.top_k.min(vocab_size) as u32,
                sampling.top_p.to_bits(),
                (draw.random as f32).to_bits(),
                mask_start,
                adjustments_start as u32,
                adjusted_quads as u32,
            ];
            self.0[HEADER_WORDS + start + DRAW_WORDS * index..][..DRAW_WORDS]
                .copy_from_slice(&record);
        }
        start
    }

    /// The index of a quad of tokens, then their biases, repetition penalties and other penalties.
    fn push_adjustments(&mut self, quad: &[(u32, Adjustment)]) {
        let mut adjustments = [Adjustment::NONE; 4];
        for &(token, adjustment) in quad {
            adjustments[token as usize % 4] = adjustment;
        }
        let values = [
            adjustments.map(|adjustment| adjustment.bias),
            adjustments.map(|adjustment| adjustment.repetition),
            adjustments.map(|adjustment| adjustment.penalty),
        ];
        self.0.push(quad[0].0 / 4);
        self.0.extend_from_slice(bytemuck::cast_slice(&values));
    }
}
