//! The paged key-value cache, and attention over it.

use std::{marker::PhantomData, ops::Range};

use rayon::prelude::*;

use super::{
    arena::{Arena, Region},
    rowwise::exponentiate,
    simd::{Float, LANES, Simd},
    tiles::add_float_panel,
};
use crate::{
    Error,
    kernels::{AttentionShape, PAGE_TOKENS, Span},
};

/// Query heads in one parallel task, counted over its tokens. They share each load of the cache.
const TASK_QUERIES: usize = 24;

/// For each layer and key-value head, a page holds panels of keys with tokens across the lanes,
/// then panels of values with a head's dimensions across the lanes.
pub struct Cache<F> {
    shape: AttentionShape,
    arena: Arena,
    pages: Vec<Region>,
    format: PhantomData<F>,
}

/// Consecutive tokens of one sequence, and the query heads that share one key-value head.
struct Task<'a> {
    pages: &'a [usize],
    positions: Range<usize>,
    first_row: usize,
    kv_head: usize,
}

impl<F: Float> Cache<F> {
    pub fn new(shape: AttentionShape) -> Self {
        Self {
            shape,
            arena: Arena::default(),
            pages: Vec::new(),
            format: PhantomData,
        }
    }

    /// The vectors that one head's keys take in a page, and those that its values take.
    fn head_vectors(&self) -> (usize, usize) {
        let size = self.shape.head_size;
        (
            PAGE_TOKENS / LANES * size,
            size.div_ceil(LANES) * PAGE_TOKENS,
        )
    }

    fn head_range(&self, layer: usize, kv_head: usize) -> Range<usize> {
        let (keys, values) = self.head_vectors();
        let start = (layer * self.shape.kv_heads + kv_head) * (keys + values);
        start..start + keys + values
    }

    fn keys_and_values(
        &self,
        page: usize,
        layer: usize,
        kv_head: usize,
    ) -> (&[[F; LANES]], &[[F; LANES]]) {
        let head = &self.arena.get(&self.pages[page])[self.head_range(layer, kv_head)];
        head.split_at(self.head_vectors().0)
    }

    pub fn reserve(&mut self, pages: usize) -> Result<(), Error> {
        let page_bytes = self.head_range(self.shape.layers, 0).start * size_of::<[F; LANES]>();
        while self.pages.len() < pages {
            self.pages.push(self.arena.allocate(page_bytes)?);
        }
        Ok(())
    }

    pub fn copy_page(&mut self, from: usize, to: usize) {
        let contents = self.arena.get::<u8>(&self.pages[from]).to_vec();
        self.arena
            .get_mut(&self.pages[to])
            .copy_from_slice(&contents);
    }

    /// Stores the keys and values of every row.
    pub fn store(&mut self, qkv: &[f32], layer: usize, spans: &[Span<'_>]) {
        let shape = self.shape;
        let size = shape.head_size;
        let key_vectors = self.head_vectors().0;
        let mut converted = vec![F::zeroed(); 2 * shape.kv_width()];
        let slots = spans.iter().flat_map(|span| {
            span.positions()
                .map(|position| (span.pages[position / PAGE_TOKENS], position % PAGE_TOKENS))
        });
        for (row, (page, slot)) in qkv.chunks_exact(shape.qkv_width()).zip(slots) {
            F::convert(&row[shape.query_width()..], &mut converted);
            let (keys, values) = converted.split_at(shape.kv_width());
            for (kv_head, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
                let range = self.head_range(layer, kv_head);
                let head = &mut self.arena.get_mut::<[F; LANES]>(&self.pages[page])[range];
                let (key_panels, value_panels) = head.split_at_mut(key_vectors);
                for (lanes, element) in key_panels[slot / LANES * size..].iter_mut().zip(key) {
                    lanes[slot % LANES] = *element;
                }
                for (panel, part) in value_panels
                    .chunks_mut(PAGE_TOKENS)
                    .zip(value.chunks(LANES))
                {
                    panel[slot][..part.len()].copy_from_slice(part);
                }
            }
        }
    }

    /// Returns `[rows, query_width]`. The rows' own keys and values must have been stored.
    pub fn attend(
        &self,
        simd: impl Simd,
        qkv: &[f32],
        layer: usize,
        window: Option<usize>,
        spans: &[Span<'_>],
    ) -> Vec<f32> {
        let tasks = self.tasks(spans);
        let window = window.unwrap_or(usize::MAX);
        let run = |task| {
            simd.vectorise(
                #[inline(always)]
                || self.run_task(simd, task, qkv, layer, window),
            )
        };
        let results: Vec<Vec<f32>> = tasks.par_iter().with_max_len(1).map(run).collect();

        let width = self.shape.query_width();
        let shared_width = width / self.shape.kv_heads;
        let mut output = vec![0.0; qkv.len() / self.shape.qkv_width() * width];
        for (task, result) in tasks.iter().zip(results) {
            for (row, heads) in (task.first_row..).zip(result.chunks_exact(shared_width)) {
                output[row * width + task.kv_head * shared_width..][..shared_width]
                    .copy_from_slice(heads);
            }
        }
        output
    }

    fn tasks<'a>(&self, spans: &[Span<'a>]) -> Vec<Task<'a>> {
        let task_tokens = TASK_QUERIES.div_ceil(self.shape.heads / self.shape.kv_heads);
        let mut tasks = Vec::new();
        // Heads outermost, so that neighbouring tasks read the same part of the cache.
        for kv_head in 0..self.shape.kv_heads {
            let mut first_row = 0;
            for span in spans {
                for start in span.positions().step_by(task_tokens) {
                    let positions = start..span.positions().end.min(start + task_tokens);
                    let rows = positions.len();
                    tasks.push(Task {
                        pages: span.pages,
                        positions,
                        first_row,
                        kv_head,
                    });
                    first_row += rows;
                }
            }
        }
        tasks
    }

    /// Returns `[tokens, query heads, head_size]`.
    #[inline(always)]
    fn run_task(
        &self,
        simd: impl Simd,
        task: &Task<'_>,
        qkv: &[f32],
        layer: usize,
        window: usize,
    ) -> Vec<f32> {
        let size = self.shape.head_size;
        let sharing_heads = self.shape.heads / self.shape.kv_heads;
        let queries = self.scaled_queries(task, qkv);
        let count = queries.len() / size;

        // Scores start at a page's edge, so a position's lane is the same in every pass.
        let first_page = (task.positions.start + 1).saturating_sub(window) / PAGE_TOKENS;
        let origin = first_page * PAGE_TOKENS;
        let length = task.positions.end - origin;
        let (keys, values): (Vec<_>, Vec<_>) = task.pages
            [first_page..task.positions.end.div_ceil(PAGE_TOKENS)]
            .iter()
            .map(|&page| self.keys_and_values(page, layer, task.kv_head))
            .unzip();
        let stride = keys.len() * PAGE_TOKENS;

        let mut scores = vec![0.0; count * stride];
        let mut totals = vec![[0.0; LANES]; count];
        for offset in (0..length).step_by(LANES) {
            let (page, start) = (offset / PAGE_TOKENS, offset % PAGE_TOKENS / LANES * size);
            let next = keys.get(page + 1).unwrap_or(&values[0])[start..].as_ptr();
            totals.fill([0.0; LANES]);
            add_float_panel(
                simd,
                &keys[page][start..][..size],
                next,
                &queries,
                size,
                &mut totals,
            );
            for (query, lanes) in totals.iter().enumerate() {
                scores[query * stride + offset..][..LANES].copy_from_slice(lanes);
            }
        }

        let mut denominators = Vec::with_capacity(count);
        for (query, scores) in scores.chunks_exact_mut(stride).enumerate() {
            let end = task.positions.start + query / sharing_heads + 1;
            scores[..end.saturating_sub(window).saturating_sub(origin)].fill(f32::NEG_INFINITY);
            scores[end - origin..].fill(f32::NEG_INFINITY);
            denominators.push(exponentiate(scores));
        }

        // `[panels of dimensions, queries]`
        let mut mixed = vec![[0.0; LANES]; size.div_ceil(LANES) * count];
        for (page, offset) in (0..length).step_by(PAGE_TOKENS).enumerate() {
            let filled = PAGE_TOKENS.min(length - offset);
            for (start, totals) in (0..).step_by(PAGE_TOKENS).zip(mixed.chunks_mut(count)) {
                let next = values.get(page + 1).unwrap_or(&values[page])[start..].as_ptr();
                add_float_panel(
                    simd,
                    &values[page][start..][..filled],
                    next,
                    &scores[offset..],
                    stride,
                    totals,
                );
            }
        }

        let mut output = queries;
        for (query, (head, denominator)) in output.chunks_mut(size).zip(denominators).enumerate() {
            for (panel, part) in head.chunks_mut(LANES).enumerate() {
                for (value, total) in part.iter_mut().zip(mixed[panel * count + query]) {
                    *value = total / denominator;
                }
            }
        }
        output
    }

    #[inline(always)]
    fn scaled_queries(&self, task: &Task<'_>, qkv: &[f32]) -> Vec<f32> {
        let width = self.shape.query_width() / self.shape.kv_heads;
        let rows = qkv
            .chunks_exact(self.shape.qkv_width())
            .skip(task.first_row);
        let mut queries = Vec::with_capacity(task.positions.len() * width);
        for row in rows.take(task.positions.len()) {
            let heads = &row[task.kv_head * width..][..width];
            queries.extend(heads.iter().map(|value| value * self.shape.scale));
        }
        queries
    }
}
