// A matrix product for a few rows, whose speed is that of reading the weights.
//
// A workgroup takes TILE_ROWS rows and BLOCKS quads of outputs. LANES threads read neighbouring
// blocks of one quantisation group, and SLICES such sets of threads take turns at the groups.

const THREADS = LANES * SLICES;
const GROUPS = (INPUT_QUADS + GROUP_QUADS - 1u) / GROUP_QUADS;
const STEPS = (GROUPS + SLICES - 1u) / SLICES;
const LANE_QUADS = GROUP_QUADS / LANES;
const RESULTS = TILE_ROWS * BLOCKS;
const MOST_PARTS = (THREADS + PART_THREADS - 1u) / PART_THREADS;

var<workgroup> part_sums: array<vec4<f32>, MOST_PARTS * RESULTS>;
var<workgroup> part_squares: array<f32, MOST_PARTS * TILE_ROWS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, thread: Thread) {
    let first_row = workgroup.x * TILE_ROWS;
    let first_quad = workgroup.y * BLOCKS;
    var starts: array<u32, TILE_ROWS>;
    for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
        starts[row] = input_start(first_row + row);
    }

    var sums: array<vec4<f32>, RESULTS>;
    var squares: array<f32, TILE_ROWS>;
    for (var turn = 0u; turn < STEPS; turn++) {
        let group = turn * SLICES + thread.index / LANES % SLICES;
        var scales: array<vec4<f32>, BLOCKS>;
        for (var block = 0u; block < BLOCKS; block++) { // unrolled
            scales[block] = load_scales(min(first_quad + block, SHARD_QUADS - 1u), min(group, GROUPS - 1u));
        }
        for (var part = 0u; part < LANE_QUADS; part++) {
            let quad = group * GROUP_QUADS + part * LANES + thread.index % LANES;
            var blocks: array<mat4x4<f32>, BLOCKS>;
            for (var block = 0u; block < BLOCKS; block++) { // unrolled
                let output_quad = min(first_quad + block, SHARD_QUADS - 1u);
                blocks[block] = unpack_block(load_block(output_quad, min(quad, INPUT_QUADS - 1u)));
            }
            let weight = load_norm_weight(quad);
            for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
                let values = load_input(starts[row], quad);
                squares[row] += dot(values, values);
                for (var block = 0u; block < BLOCKS; block++) { // unrolled
                    sums[row * BLOCKS + block] += blocks[block] * (values * weight) * scales[block];
                }
            }
        }
    }

    for (var result = 0u; result < RESULTS; result++) {
        let sum = sum_quads_in_part(sums[result]);
        if leads_part(thread) {
            part_sums[part_of(thread) * RESULTS + result] = sum;
        }
    }
    if HAS_NORM {
        for (var row = 0u; row < TILE_ROWS; row++) { // unrolled
            let sum = sum_in_part(squares[row]);
            if leads_part(thread) {
                part_squares[part_of(thread) * TILE_ROWS + row] = sum;
            }
        }
    }
    workgroupBarrier();

    for (var result = thread.index; result < RESULTS; result += THREADS) {
        let row = result / BLOCKS;
        var total = vec4(0.0);
        var total_squares = 0.0;
        for (var part = 0u; part < part_count(thread); part++) {
            total += part_sums[part * RESULTS + result];
            if HAS_NORM {
                total_squares += part_squares[part * TILE_ROWS + row];
            }
        }
        finish(first_row + row, first_quad + result % BLOCKS, total * norm_factor(total_squares));
    }
}
