// Divides a row by its root mean square and multiplies it by the weight. One workgroup for each row.

const THREADS = 64u;

@group(0) @binding(0) var<storage, read_write> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> weight: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

var<workgroup> partial_sums: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let start = workgroup_id.y * WIDTH;
    var sum = 0.0;
    for (var column = thread; column < WIDTH; column += THREADS) {
        sum += input[start + column] * input[start + column];
    }
    partial_sums[thread] = sum;
    workgroupBarrier();

    var total = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        total += partial_sums[other];
    }
    let scale = inverseSqrt(total / f32(WIDTH) + EPSILON);
    for (var column = thread; column < WIDTH; column += THREADS) {
        output[start + column] = input[start + column] * scale * weight[column];
    }
}
