// Rotates queries and keys, then stores the queries, and caches the keys and values.
//
// The two values that rotate together are neighbours. Queries and keys both stay in that order,
// which leaves their dot products unchanged.

var<storage, read_write> output: array<vec4<f32>>;
var<storage, read_write> cache: array<CachedQuad>;

fn rotate(row: u32, head_quad: u32, values: vec4<f32>) -> vec4<f32> {
    let cosines_start = batch.rotations_start + row * 4u * HEAD_QUADS + 2u * head_quad;
    let sines_start = cosines_start + 2u * HEAD_QUADS;
    let cosines = vec2(batch_float(cosines_start), batch_float(cosines_start + 1u));
    let sines = vec2(batch_float(sines_start), batch_float(sines_start + 1u));
    return values * cosines.xxyy + values.yxwz * sines.xxyy * vec4(-1.0, 1.0, -1.0, 1.0);
}

fn store(row: u32, quad: u32, values: vec4<f32>) {
    let head = quad / HEAD_QUADS;
    let head_quad = quad % HEAD_QUADS;
    let token = position_of(row) % PAGE_TOKENS;
    if head >= HEADS + KV_HEADS {
        cache[value_index(page_of(row), head - HEADS - KV_HEADS, token, head_quad)] = pack_cached(values);
        return;
    }
    var rotated = values;
    if HAS_ROTATION {
        rotated = rotate(row, head_quad, values);
    }
    if head >= HEADS {
        cache[key_index(page_of(row), head - HEADS, token, head_quad)] = pack_cached(rotated);
    } else {
        output[row * HEADS * HEAD_QUADS + quad] = rotated;
    }
}
