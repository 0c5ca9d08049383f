// The layout of one layer of the paged key-value cache.
//
// For each head, a page holds keys as [quad, token] and then values as [token, quad], so that
// neighbouring threads read neighbouring quads in both halves of attention.

fn key_index(page: u32, kv_head: u32, token: u32, quad: u32) -> u32 {
    return (2u * (page * KV_HEADS + kv_head) * HEAD_QUADS + quad) * PAGE_TOKENS + token;
}

fn value_index(page: u32, kv_head: u32, token: u32, quad: u32) -> u32 {
    return ((2u * (page * KV_HEADS + kv_head) + 1u) * PAGE_TOKENS + token) * HEAD_QUADS + quad;
}
