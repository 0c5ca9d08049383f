// A matrix product for many rows on the GPU's matrix units, in f16 with sums in f32.
//
// A workgroup takes TILE_ROWS rows and TILE_QUADS quads of outputs, and steps through the inputs
// STEP_QUADS at a time. Its subgroups stand in a grid of DOWN by ACROSS, and each keeps the sums of
// several fragments of 16 by 16.

enable f16;
enable wgpu_cooperative_matrix;

const THREADS = 32u * DOWN * ACROSS;
const STEPS = (INPUT_QUADS + STEP_QUADS - 1u) / STEP_QUADS;
const FRAGMENTS_DOWN = TILE_ROWS / 16u / DOWN;
const FRAGMENTS_ACROSS = TILE_QUADS / 4u / ACROSS;
const INPUT_LOADS = TILE_ROWS * STEP_QUADS / THREADS;
const BLOCK_LOADS = TILE_QUADS * STEP_QUADS / THREADS;
// The padding spreads a fragment's rows over the banks of workgroup memory.
const PITCH = STEP_QUADS + 2u;

alias Sums = coop_mat16x16<f32, C>;

var<storage, read> halves: array<vec4<f16>>;
var<storage, read> row_factors: array<f32>;

// [row, input quad] and [output, input quad]
var<workgroup> input_tile: array<vec4<f16>, TILE_ROWS * PITCH>;
var<workgroup> weight_tile: array<vec4<f16>, 4u * TILE_QUADS * PITCH>;
// A fragment for each subgroup, on its way out.
var<workgroup> results: array<vec4<f32>, 64u * DOWN * ACROSS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) workgroup: vec3<u32>,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread = 32u * subgroup + lane;
    let first_row = workgroup.x * TILE_ROWS;
    let first_quad = workgroup.y * TILE_QUADS;
    let own_row = subgroup / ACROSS * FRAGMENTS_DOWN * 16u;
    let own_output = subgroup % ACROSS * FRAGMENTS_ACROSS * 16u;
    let step_quad = thread % STEP_QUADS;

    var sums: array<Sums, FRAGMENTS_DOWN * FRAGMENTS_ACROSS>;
    // Each turn loads one step and multiplies the one before, which hides the wait for memory.
    for (var turn = 0u; turn <= STEPS; turn++) {
        let input_quad = min(turn * STEP_QUADS + step_quad, INPUT_QUADS - 1u);
        var inputs: array<vec4<f16>, INPUT_LOADS>;
        for (var load = 0u; load < INPUT_LOADS; load++) {
            inputs[load] = halves[input_start(first_row + (load * THREADS + thread) / STEP_QUADS) + input_quad];
        }
        var blocks: array<Block, BLOCK_LOADS>;
        var scales: array<vec4<f32>, BLOCK_LOADS>;
        for (var load = 0u; load < BLOCK_LOADS; load++) {
            let output_quad = min(first_quad + (load * THREADS + thread) / STEP_QUADS, SHARD_QUADS - 1u);
            blocks[load] = load_block(output_quad, input_quad);
            scales[load] = load_scales(output_quad, input_quad / GROUP_QUADS);
        }

        // naga allows no matrix operation inside an `if` on a variable, so the loop skips the first turn.
        for (var quad = 0u; turn > 0u && quad < STEP_QUADS; quad += 4u) {
            var columns: array<coop_mat16x16<f16, B>, FRAGMENTS_ACROSS>;
            for (var across = 0u; across < FRAGMENTS_ACROSS; across++) {
                let start = (own_output + 16u * across) * PITCH + quad;
                columns[across] = coopLoad<coop_mat16x16<f16, B>>(&weight_tile[start], PITCH);
            }
            for (var down = 0u; down < FRAGMENTS_DOWN; down++) {
                let start = (own_row + 16u * down) * PITCH + quad;
                let rows = coopLoadT<coop_mat16x16<f16, A>>(&input_tile[start], PITCH);
                for (var across = 0u; across < FRAGMENTS_ACROSS; across++) {
                    let index = down * FRAGMENTS_ACROSS + across;
                    sums[index] = coopMultiplyAdd(rows, columns[across], sums[index]);
                }
            }
        }
        workgroupBarrier();

        for (var load = 0u; load < INPUT_LOADS; load++) {
            input_tile[(load * THREADS + thread) / STEP_QUADS * PITCH + step_quad] = inputs[load];
        }
        // Past the last input the weights are zero.
        let is_inside = f32(turn * STEP_QUADS + step_quad < INPUT_QUADS);
        for (var load = 0u; load < BLOCK_LOADS; load++) {
            let start = (load * THREADS + thread) / STEP_QUADS * 4u * PITCH + step_quad;
            let outputs = transpose(unpack_block(blocks[load]));
            let scale = scales[load] * is_inside;
            weight_tile[start] = vec4<f16>(outputs[0] * scale.x);
            weight_tile[start + PITCH] = vec4<f16>(outputs[1] * scale.y);
            weight_tile[start + 2u * PITCH] = vec4<f16>(outputs[2] * scale.z);
            weight_tile[start + 3u * PITCH] = vec4<f16>(outputs[3] * scale.w);
        }
        workgroupBarrier();
    }

    for (var index = 0u; index < FRAGMENTS_DOWN * FRAGMENTS_ACROSS; index++) {
        // As in `linear_tiled.wgsl`, the sums move up instead of being indexed.
        coopStoreT(sums[0], &results[64u * subgroup], 4u);
        for (var later = 1u; later < FRAGMENTS_DOWN * FRAGMENTS_ACROSS; later++) {
            sums[later - 1u] = sums[later];
        }
        workgroupBarrier();
        for (var quad = 0u; quad < 64u; quad += 32u) {
            let row = first_row + own_row + index / FRAGMENTS_ACROSS * 16u + (quad + lane) / 4u;
            let shard_quad = first_quad + own_output / 4u + index % FRAGMENTS_ACROSS * 4u + lane % 4u;
            finish(row, shard_quad, results[64u * subgroup + quad + lane] * row_factors[min(row, row_count() - 1u)]);
        }
        workgroupBarrier();
    }
}
