// Keys and values in 16 bits. Packing needs no `shader-f16`.

alias CachedQuad = vec2<u32>;

fn pack_cached(values: vec4<f32>) -> CachedQuad {
    let finite = clamp(values, vec4(-65504.0), vec4(65504.0));
    return vec2(pack2x16float(finite.xy), pack2x16float(finite.zw));
}

fn unpack_cached(cached: CachedQuad) -> vec4<f32> {
    return vec4(unpack2x16float(cached.x), unpack2x16float(cached.y));
}
