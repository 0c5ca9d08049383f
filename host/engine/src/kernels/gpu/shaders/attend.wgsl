// Attention for one query head of one row in each workgroup, with a running softmax.
//
// Positions are taken a tile at a time: each thread scores one of them, then mixes the tile's
// values for its own dimensions.

const THREADS = 64u;
const THREAD_DIMENSIONS = (HEAD_SIZE + THREADS - 1u) / THREADS;
const LOWEST = -1e30;

@group(0) @binding(3) var<storage, read_write> output: array<f32>;

var<workgroup> row_end: u32;
var<workgroup> scores: array<f32, THREADS>;
var<workgroup> shares: array<f32, THREADS>;
var<workgroup> value_starts: array<u32, THREADS>;

fn score(row: u32, head: u32, kv_head: u32, position: u32) -> f32 {
    let query = row * QKV_WIDTH + head * HEAD_SIZE;
    let key = key_start(row, kv_head, position);
    var sum = 0.0;
    for (var dimension = 0u; dimension < HEAD_SIZE; dimension++) {
        sum += qkv[query + dimension] * cache[key + dimension * PAGE_TOKENS];
    }
    return sum * SCALE;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = workgroup_id.y;
    let head = workgroup_id.x;
    let kv_head = head / (HEADS / KV_HEADS);
    // A loop with barriers needs bounds that the compiler can prove equal for all threads.
    if thread == 0u {
        row_end = position_of(row) + 1u;
    }
    let end = workgroupUniformLoad(&row_end);

    var largest: f32 = LOWEST;
    var denominator = 0.0;
    var mixed: array<f32, THREAD_DIMENSIONS>;
    for (var tile = end - min(end, WINDOW); tile < end; tile += THREADS) {
        let count = min(THREADS, end - tile);
        if thread < count {
            scores[thread] = score(row, head, kv_head, tile + thread);
            value_starts[thread] = value_start(row, kv_head, tile + thread);
        }
        workgroupBarrier();

        let previous = largest;
        for (var index = 0u; index < count; index++) {
            largest = max(largest, scores[index]);
        }
        if thread < count {
            shares[thread] = exp(scores[thread] - largest);
        }
        workgroupBarrier();

        let decay = exp(previous - largest);
        denominator *= decay;
        for (var part = 0u; part < THREAD_DIMENSIONS; part++) {
            mixed[part] *= decay;
        }
        for (var index = 0u; index < count; index++) {
            denominator += shares[index];
            for (var part = 0u; part < THREAD_DIMENSIONS; part++) {
                let dimension = min(part * THREADS + thread, HEAD_SIZE - 1u);
                mixed[part] += shares[index] * cache[value_starts[index] + dimension];
            }
        }
        workgroupBarrier();
    }

    for (var part = 0u; part < THREAD_DIMENSIONS; part++) {
        let dimension = part * THREADS + thread;
        if dimension < HEAD_SIZE {
            output[(row * HEADS + head) * HEAD_SIZE + dimension] = mixed[part] / denominator;
        }
    }
}
