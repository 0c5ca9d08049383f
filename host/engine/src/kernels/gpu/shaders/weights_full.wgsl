// One shard of a matrix of floats, in blocks of four outputs by four inputs.

alias Block = mat4x4<f32>;

var<storage, read> weights: array<Block>;

fn load_block(output_quad: u32, input_quad: u32) -> Block {
    return weights[output_quad * STRIDE + input_quad];
}

fn load_scales(output_quad: u32, group: u32) -> vec4<f32> {
    return vec4(1.0);
}

// A column for each input.
fn unpack_block(block: Block) -> mat4x4<f32> {
    return transpose(block);
}
