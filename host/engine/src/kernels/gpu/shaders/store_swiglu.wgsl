// Stores SiLU of each gate times the output that is paired with it.

var<storage, read_write> output: array<vec2<f32>>;

fn store(row: u32, quad: u32, values: vec4<f32>) {
    let gates = values.xz;
    // WGSL leaves overflow undefined, hence the bound.
    output[row * OUTPUT_QUADS + quad] = gates / (1.0 + exp(min(-gates, vec2(80.0)))) * values.yw;
}
