// Multiplies TILE_ROWS rows of input by eight rows of the shard in each workgroup.
//
// A warp, here any 32 threads in a row, takes four outputs. Its threads read neighbouring words, so loads
// coalesce, and each weight is unpacked once for all rows of the tile.

const LANES = 32u;
const WARPS = 2u;

@group(0) @binding(1) var<storage, read_write> row_count: array<u32>;
@group(0) @binding(2) var<storage, read_write> input: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

var<workgroup> partial_sums: array<array<array<vec4<f32>, LANES>, TILE_ROWS>, WARPS>;

@compute @workgroup_size(LANES, WARPS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_id) thread: vec3<u32>) {
    let lane = thread.x;
    let warp = thread.y;
    let first_output = (workgroup_id.x * WARPS + warp) * 4u;
    let first_row = workgroup_id.y * TILE_ROWS;
    let last_row = row_count[0] - 1u;
    // Past an edge, the last row or output is computed again and then dropped.
    let outputs = min(first_output + vec4(0u, 1u, 2u, 3u), vec4(SHARD_ROWS - 1u));

    var sums: array<vec4<f32>, TILE_ROWS>;
    for (var quad = lane; quad < QUADS; quad += LANES) {
        let block = mat4x4(
            weight_quad(outputs.x, quad),
            weight_quad(outputs.y, quad),
            weight_quad(outputs.z, quad),
            weight_quad(outputs.w, quad),
        );
        for (var row = 0u; row < TILE_ROWS; row++) {
            sums[row] += input[min(first_row + row, last_row) * QUADS + quad] * block;
        }
    }
    for (var row = 0u; row < TILE_ROWS; row++) {
        partial_sums[warp][row][lane] = sums[row];
    }
    workgroupBarrier();

    // Each lane now adds up one of the warp's results.
    let row = lane / 4u;
    let column = lane % 4u;
    if row < TILE_ROWS && first_row + row <= last_row && first_output + column < SHARD_ROWS {
        var total = 0.0;
        for (var other = 0u; other < LANES; other++) {
            total += partial_sums[warp][row][other][column];
        }
        output[(first_row + row) * OUTPUTS + SHARD_START + first_output + column] = total;
    }
}
