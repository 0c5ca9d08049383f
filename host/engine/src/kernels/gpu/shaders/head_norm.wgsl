// The RMS norm of each query and key head, for the models that have one. One workgroup for each head.

const THREADS = 32u;

var<storage, read> input: array<vec4<f32>>;
var<storage, read> query_weight: array<vec2<f32>>;
var<storage, read> key_weight: array<vec2<f32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let head = workgroup.x;
    let row = workgroup.y;
    let start = (row * (HEADS + 2u * KV_HEADS) + head) * HEAD_QUADS;
    var squares = 0.0;
    for (var quad = 0u; quad < HEAD_QUADS; quad++) {
        squares += dot(input[start + quad], input[start + quad]);
    }
    let factor = inverseSqrt(squares / f32(4u * HEAD_QUADS) + EPSILON);

    for (var quad = thread; quad < HEAD_QUADS; quad += THREADS) {
        var values = input[start + quad];
        // The weights are in the checkpoint's order, in which a pair is half a head apart.
        if head < HEADS {
            values *= factor * vec4(query_weight[quad], query_weight[HEAD_QUADS + quad]).xzyw;
        } else if head < HEADS + KV_HEADS {
            values *= factor * vec4(key_weight[quad], key_weight[HEAD_QUADS + quad]).xzyw;
        }
        store(row, head * HEAD_QUADS + quad, values);
    }
}
