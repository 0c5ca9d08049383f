// Stores a product as it is.

var<storage, read_write> output: array<vec4<f32>>;

fn store(row: u32, quad: u32, values: vec4<f32>) {
    output[row * OUTPUT_QUADS + quad] = values;
}
