// One shard of an int8 matrix, in blocks of four outputs by four inputs. A word holds one output's
// four weights. The blocks of four outputs are followed by the scales of their groups.

alias Block = vec4<i32>;

var<storage, read> weights: array<Block>;

fn load_block(output_quad: u32, input_quad: u32) -> Block {
    return weights[output_quad * STRIDE + input_quad];
}

fn load_scales(output_quad: u32, group: u32) -> vec4<f32> {
    return bitcast<vec4<f32>>(weights[output_quad * STRIDE + INPUT_QUADS + group]);
}

// A column for each input, not yet scaled.
fn unpack_block(block: Block) -> mat4x4<f32> {
    return mat4x4(
        vec4<f32>((block << vec4(24u)) >> vec4(24u)),
        vec4<f32>((block << vec4(16u)) >> vec4(24u)),
        vec4<f32>((block << vec4(8u)) >> vec4(24u)),
        vec4<f32>(block >> vec4(24u)),
    );
}
