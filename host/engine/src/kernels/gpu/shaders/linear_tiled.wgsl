// A matrix product for many rows. A workgroup takes 64 rows and 64 outputs.
//
// It steps through the inputs 32 at a time. Each step's inputs and unpacked weights go through
// workgroup memory, where they take the 16 KB that WebGPU guarantees. A thread keeps the sums of
// THREAD_ROWS rows and BLOCKS quads of outputs in registers.

const TILE_ROWS = 64u;
const TILE_QUADS = 16u;
const STEP_QUADS = 8u;
const STEPS = (INPUT_QUADS + STEP_QUADS - 1u) / STEP_QUADS;
const ACROSS = TILE_QUADS / BLOCKS;
const DOWN = TILE_ROWS / THREAD_ROWS;
const THREADS = ACROSS * DOWN;
const INPUT_LOADS = TILE_ROWS * STEP_QUADS / THREADS;
const BLOCK_LOADS = TILE_QUADS * STEP_QUADS / THREADS;

// [row, input quad]
var<workgroup> input_tile: array<vec4<f32>, TILE_ROWS * STEP_QUADS>;
// [input, output quad]
var<workgroup> weight_tile: array<vec4<f32>, 4u * STEP_QUADS * TILE_QUADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_row = workgroup.x * TILE_ROWS;
    let first_quad = workgroup.y * TILE_QUADS;
    let loaded_quad = min(first_quad + thread % TILE_QUADS, SHARD_QUADS - 1u);
    var starts: array<u32, INPUT_LOADS>;
    for (var load = 0u; load < INPUT_LOADS; load++) {
        starts[load] = input_start(first_row + (load * THREADS + thread) / STEP_QUADS);
    }

    var sums: array<vec4<f32>, THREAD_ROWS * BLOCKS>;
    var squares: array<f32, INPUT_LOADS>;
    // Each turn loads one step and multiplies the one before, which hides the wait for memory.
    for (var turn = 0u; turn <= STEPS; turn++) {
        let input_quad = turn * STEP_QUADS + thread % STEP_QUADS;
        let weight = load_norm_weight(input_quad);
        let scales = load_scales(loaded_quad, min(turn, STEPS - 1u) * STEP_QUADS / GROUP_QUADS);
        var inputs: array<vec4<f32>, INPUT_LOADS>;
        for (var load = 0u; load < INPUT_LOADS; load++) {
            inputs[load] = load_input(starts[load], input_quad);
        }
        var blocks: array<Block, BLOCK_LOADS>;
        for (var load = 0u; load < BLOCK_LOADS; load++) {
            let quad = turn * STEP_QUADS + (load * THREADS + thread) / TILE_QUADS;
            blocks[load] = load_block(loaded_quad, min(quad, INPUT_QUADS - 1u));
        }

        // The first turn has nothing to multiply, and the last may have less.
        let quads = select(0u, min(STEP_QUADS, INPUT_QUADS + STEP_QUADS - turn * STEP_QUADS), turn > 0u);
        for (var quad = 0u; quad < quads; quad++) {
            var columns: array<mat4x4<f32>, BLOCKS>;
            for (var block = 0u; block < BLOCKS; block++) { // unrolled
                let start = 4u * quad * TILE_QUADS + block * ACROSS + thread % ACROSS;
                columns[block] = mat4x4(
                    weight_tile[start],
                    weight_tile[start + TILE_QUADS],
                    weight_tile[start + 2u * TILE_QUADS],
                    weight_tile[start + 3u * TILE_QUADS],
                );
            }
            for (var row = 0u; row < THREAD_ROWS; row++) { // unrolled
                let x = input_tile[(row * DOWN + thread / ACROSS) * STEP_QUADS + quad];
                for (var block = 0u; block < BLOCKS; block++) { // unrolled
                    let w = columns[block];
                    let sum = sums[row * BLOCKS + block];
                    sums[row * BLOCKS + block] = sum + w[0] * x.x + w[1] * x.y + w[2] * x.z + w[3] * x.w;
                }
            }
        }
        workgroupBarrier();

        for (var load = 0u; load < INPUT_LOADS; load++) {
            squares[load] += dot(inputs[load], inputs[load]);
            input_tile[load * THREADS + thread] = inputs[load] * weight;
        }
        for (var load = 0u; load < BLOCK_LOADS; load++) {
            let start = (load * THREADS + thread) / TILE_QUADS * 4u * TILE_QUADS + thread % TILE_QUADS;
            let unpacked = unpack_block(blocks[load]);
            weight_tile[start] = unpacked[0] * scales;
            weight_tile[start + TILE_QUADS] = unpacked[1] * scales;
            weight_tile[start + 2u * TILE_QUADS] = unpacked[2] * scales;
            weight_tile[start + 3u * TILE_QUADS] = unpacked[3] * scales;
        }
        workgroupBarrier();
    }

    for (var load = 0u; load < INPUT_LOADS; load++) {
        input_tile[load * THREADS + thread] = vec4(squares[load]);
    }
    workgroupBarrier();

    // The sums move up instead of being indexed. So they stay in registers although this loop is not
    // unrolled, which would copy `store` many times and make the shader slow to compile.
    let rows = min(TILE_ROWS, row_count() - first_row);
    for (var result = 0u; result / BLOCKS * DOWN < rows; result++) {
        let tile_row = result / BLOCKS * DOWN + thread / ACROSS;
        var total_squares = 0.0;
        for (var quad = 0u; quad < STEP_QUADS; quad++) {
            total_squares += input_tile[tile_row * STEP_QUADS + quad].x;
        }
        let shard_quad = first_quad + result % BLOCKS * ACROSS + thread % ACROSS;
        finish(first_row + tile_row, shard_quad, sums[0] * norm_factor(total_squares));
        for (var later = 1u; later < THREAD_ROWS * BLOCKS; later++) {
            sums[later - 1u] = sums[later];
        }
    }
}
