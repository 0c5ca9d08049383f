// Rotates the query and key heads in place. One thread for each pair of values.

const HALF = HEAD_SIZE / 2u;

@group(0) @binding(0) var<storage, read_write> qkv: array<f32>;
@group(0) @binding(1) var<storage, read_write> rotations: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) cell: vec3<u32>) {
    let row = cell.y;
    let head = cell.x / HALF;
    let pair = cell.x % HALF;
    if head >= HEADS + KV_HEADS {
        return;
    }
    let cosine = rotations[row * HEAD_SIZE + pair];
    let sine = rotations[row * HEAD_SIZE + HALF + pair];
    let first = row * QKV_WIDTH + head * HEAD_SIZE + pair;
    let x = qkv[first];
    let y = qkv[first + HALF];
    qkv[first] = x * cosine - y * sine;
    qkv[first + HALF] = y * cosine + x * sine;
}
