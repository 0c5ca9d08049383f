// One shard of a matrix of floats.

@group(0) @binding(0) var<storage, read_write> weights: array<vec4<f32>>;

// Four consecutive weights of a row of the shard.
fn weight_quad(row: u32, quad: u32) -> vec4<f32> {
    return weights[row * QUADS + quad];
}
