// Keys and values at full precision.

alias CachedQuad = vec4<f32>;

fn pack_cached(values: vec4<f32>) -> CachedQuad {
    return values;
}

fn unpack_cached(cached: CachedQuad) -> vec4<f32> {
    return cached;
}
