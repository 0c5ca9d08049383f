// One shard of an int8 matrix. A row is its weights, four to a word, then the scales of their groups.

@group(0) @binding(0) var<storage, read_write> weights: array<i32>;

// Four consecutive weights of a row of the shard.
fn weight_quad(row: u32, quad: u32) -> vec4<f32> {
    let start = row * ROW_WORDS;
    let levels = (vec4(weights[start + quad]) << vec4(24u, 16u, 8u, 0u)) >> vec4(24u);
    return vec4<f32>(levels) * bitcast<f32>(weights[start + QUADS + quad / GROUP_QUADS]);
}
