// Attention over every `batch.splits`th page of a sequence, with a running softmax.
//
// A workgroup takes up to TILE_ROWS consecutive tokens, and SHARED_HEADS query heads that share a
// key-value head. Each head has a thread for each token of a page. That thread scores its token,
// then mixes the page's values for its own quads of the head.

const THREADS = PAGE_TOKENS * SHARED_HEADS;
const THREAD_QUADS = (HEAD_QUADS + PAGE_TOKENS - 1u) / PAGE_TOKENS;
const LOWEST = -1e30f;

var<storage, read> queries: array<vec4<f32>>;
var<storage, read> cache: array<CachedQuad>;
// For each row, split and head: the mixed values, then the largest score and the sum of the shares.
var<storage, read_write> partials: array<vec4<f32>>;

var<workgroup> scores: array<f32, THREADS * TILE_ROWS>;
var<workgroup> shares: array<f32, THREADS * TILE_ROWS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let lane = thread % PAGE_TOKENS;
    let first_thread = thread / PAGE_TOKENS * PAGE_TOKENS;
    let head = workgroup.x * SHARED_HEADS + thread / PAGE_TOKENS;
    let kv_head = workgroup.x * SHARED_HEADS / (HEADS / KV_HEADS);
    let split = workgroup.z;
    var first_row = workgroup.y;
    var rows = 1u;
    if TILE_ROWS > 1u {
        first_row = batch.words[batch.tiles_start + workgroup.y];
        rows = batch.words[batch.tiles_start + workgroup.y + 1u] - first_row;
    }
    let first_position = position_of(first_row);
    let last_position = first_position + rows - 1u;
    let first_page = (first_position - min(first_position, WINDOW - 1u)) / PAGE_TOKENS;

    var largest: array<f32, TILE_ROWS>;
    for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
        largest[row] = LOWEST;
    }
    var denominators: array<f32, TILE_ROWS>;
    var mixed: array<vec4<f32>, TILE_ROWS * THREAD_QUADS>;
    for (var index = first_page + split; index <= last_position / PAGE_TOKENS; index += batch.splits) {
        let page = batch.words[page_table_of(first_row) + index];
        let position = index * PAGE_TOKENS + lane;

        var own = array<f32, TILE_ROWS>();
        for (var quad = 0u; quad < HEAD_QUADS; quad++) {
            let key = unpack_cached(cache[key_index(page, kv_head, lane, quad)]);
            for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
                own[row] += dot(key, queries[((first_row + min(row, rows - 1u)) * HEADS + head) * HEAD_QUADS + quad]);
            }
        }
        for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
            // For a later position the difference wraps around to a large number.
            own[row] = select(LOWEST, own[row] * SCALE, first_position + row - position < WINDOW);
            scores[row * THREADS + thread] = own[row];
        }
        workgroupBarrier();

        for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
            let previous = largest[row];
            for (var token = 0u; token < PAGE_TOKENS; token++) {
                largest[row] = max(largest[row], scores[row * THREADS + first_thread + token]);
            }
            shares[row * THREADS + thread] = select(0.0, exp(own[row] - largest[row]), own[row] > LOWEST);
            let decay = exp(previous - largest[row]);
            denominators[row] *= decay;
            for (var part = 0u; part < THREAD_QUADS; part++) {
                mixed[row * THREAD_QUADS + part] *= decay;
            }
        }
        workgroupBarrier();

        // The rest of the page holds what another sequence left there, which may not be finite.
        let last_token = last_position - index * PAGE_TOKENS;
        for (var token = 0u; token < PAGE_TOKENS; token++) {
            var values: array<vec4<f32>, THREAD_QUADS>;
            for (var part = 0u; part < THREAD_QUADS; part++) {
                let quad = min(part * PAGE_TOKENS + lane, HEAD_QUADS - 1u);
                values[part] = unpack_cached(cache[value_index(page, kv_head, min(token, last_token), quad)]);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
                let share = shares[row * THREADS + first_thread + token];
                denominators[row] += share;
                for (var part = 0u; part < THREAD_QUADS; part++) {
                    mixed[row * THREAD_QUADS + part] += share * values[part];
                }
            }
        }
    }

    for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
        let start = (((first_row + row) * batch.splits + split) * HEADS + head) * (HEAD_QUADS + 1u);
        for (var part = 0u; part < THREAD_QUADS; part++) {
            let quad = part * PAGE_TOKENS + lane;
            if row < rows && quad < HEAD_QUADS {
                partials[start + quad] = mixed[row * THREAD_QUADS + part];
            }
        }
        if row < rows && lane == 0u {
            partials[start + HEAD_QUADS] = vec4(largest[row], denominators[row], 0.0, 0.0);
        }
    }
}
