// One layer of the paged key-value cache.
//
// For each head, a page holds keys as [dimension, token] and then values as [token, dimension], so
// that neighbouring threads read neighbouring floats in both halves of attention.

const HALF_BLOCK = PAGE_TOKENS * HEAD_SIZE;

@group(0) @binding(0) var<storage, read_write> qkv: array<f32>;
// For each row, its position and where its page table starts; then the page tables.
@group(0) @binding(1) var<storage, read_write> placement: array<u32>;
@group(0) @binding(2) var<storage, read_write> cache: array<f32>;

fn position_of(row: u32) -> u32 {
    return placement[2u * row];
}

fn block_start(row: u32, kv_head: u32, position: u32) -> u32 {
    let page = placement[placement[2u * row + 1u] + position / PAGE_TOKENS];
    return (page * KV_HEADS + kv_head) * 2u * HALF_BLOCK;
}

// The key's dimensions follow at a stride of PAGE_TOKENS.
fn key_start(row: u32, kv_head: u32, position: u32) -> u32 {
    return block_start(row, kv_head, position) + position % PAGE_TOKENS;
}

fn value_start(row: u32, kv_head: u32, position: u32) -> u32 {
    return block_start(row, kv_head, position) + HALF_BLOCK + position % PAGE_TOKENS * HEAD_SIZE;
}
