// What follows every matrix product: its bias and its multiplier, then `store`.

var<storage, read> bias: array<f32>;

// The bias is in the checkpoint's order, in which the outputs of a pair are not neighbours.
fn load_bias(output_quad: u32) -> vec4<f32> {
    var outputs = 4u * output_quad + vec4(0u, 1u, 2u, 3u);
    if 4u * output_quad < PAIRED_OUTPUTS {
        let within = outputs % (2u * PAIR_DISTANCE);
        outputs = outputs - within + within / 2u + within % 2u * PAIR_DISTANCE;
    }
    return vec4(bias[outputs.x], bias[outputs.y], bias[outputs.z], bias[outputs.w]);
}

fn finish(row: u32, shard_quad: u32, sums: vec4<f32>) {
    if row >= row_count() || shard_quad >= SHARD_QUADS {
        return;
    }
    let output_quad = SHARD_START + shard_quad;
    var values = sums;
    if HAS_BIAS {
        values += load_bias(output_quad);
    }
    store(row, output_quad, values * MULTIPLIER);
}
