// Converts a product's input to f16 for `linear_cooperative.wgsl`. One workgroup for each row.
//
// Some models' activations are too large for f16, so each row is scaled to a fixed largest value.
// Its factor undoes that, and holds the norm's divisor too.

const THREADS = 256u;
const LARGEST_HALF = 16384.0;

var<storage, read_write> halves: array<vec2<u32>>;
var<storage, read_write> row_factors: array<f32>;

// Each thread's largest magnitude and sum of squares.
var<workgroup> parts: array<vec2<f32>, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = workgroup.y;
    let start = input_start(row);
    var largest = vec4(1e-20f);
    var squares = 0.0;
    for (var quad = thread; quad < INPUT_QUADS; quad += THREADS) {
        let values = load_input(start, quad);
        largest = max(largest, abs(values * load_norm_weight(quad)));
        squares += dot(values, values);
    }
    parts[thread] = vec2(max(max(largest.x, largest.y), max(largest.z, largest.w)), squares);
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            let other = parts[thread + half];
            parts[thread] = vec2(max(parts[thread].x, other.x), parts[thread].y + other.y);
        }
    }
    workgroupBarrier();

    let scale = LARGEST_HALF / parts[0].x;
    for (var quad = thread; quad < INPUT_QUADS; quad += THREADS) {
        let values = load_input(start, quad) * load_norm_weight(quad) * scale;
        halves[row * INPUT_QUADS + quad] = vec2(pack2x16float(values.xy), pack2x16float(values.zw));
    }
    if thread == 0u {
        row_factors[row] = norm_factor(parts[0].y) / scale;
    }
}
