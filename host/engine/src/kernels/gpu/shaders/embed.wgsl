// Copies out the rows of the tokens that this shard holds. One workgroup for each token.

@group(0) @binding(1) var<storage, read_write> tokens: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4<f32>>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = workgroup_id.y;
    // A token below the shard wraps around to a large number.
    let shard_row = tokens[row] - SHARD_START;
    if shard_row >= SHARD_ROWS {
        return;
    }
    for (var quad = thread; quad < QUADS; quad += 64u) {
        output[row * QUADS + quad] = weight_quad(shard_row, quad);
    }
}
