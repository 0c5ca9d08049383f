// Reads a buffer once, as fast as it can be read. The sum keeps the loads from being optimised away.

const THREADS = 256u;

var<storage, read> input: array<vec4<u32>>;
var<storage, read_write> output: array<vec4<u32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var sum = vec4(0u);
    for (var load = 0u; load < LOADS; load++) {
        sum += input[(workgroup.x * LOADS + load) * THREADS + thread];
    }
    if all(sum == vec4(1u)) {
        output[0] = sum;
    }
}
