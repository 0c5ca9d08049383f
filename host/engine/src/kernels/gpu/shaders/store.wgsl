// Writes each row's keys and values to the cache. One thread for each dimension of each head.

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) cell: vec3<u32>) {
    let row = cell.y;
    let kv_head = cell.x / HEAD_SIZE;
    let dimension = cell.x % HEAD_SIZE;
    if kv_head >= KV_HEADS {
        return;
    }
    let position = position_of(row);
    let key = row * QKV_WIDTH + HEADS * HEAD_SIZE + cell.x;
    cache[key_start(row, kv_head, position) + dimension * PAGE_TOKENS] = qkv[key];
    cache[value_start(row, kv_head, position) + dimension] = qkv[key + KV_HEADS * HEAD_SIZE];
}
