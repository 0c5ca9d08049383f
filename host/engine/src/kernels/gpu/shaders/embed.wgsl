// Copies out the rows of the tokens that this shard holds. One workgroup for each token.

const THREADS = 256u;

var<storage, read_write> output: array<vec4<f32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = workgroup.y;
    let token = token_of(row);
    // A token below the shard wraps around to a large number.
    let shard_quad = token / 4u - SHARD_START;
    if shard_quad >= SHARD_QUADS {
        return;
    }
    let selected = vec4<f32>(vec4(token % 4u) == vec4(0u, 1u, 2u, 3u));
    for (var quad = thread; quad < INPUT_QUADS; quad += THREADS) {
        let scales = selected * load_scales(shard_quad, quad / GROUP_QUADS);
        output[row * INPUT_QUADS + quad] = scales * unpack_block(load_block(shard_quad, quad)) * MULTIPLIER;
    }
}
