// SiLU of each row's first half, times its second half. One thread for each output.

@group(0) @binding(0) var<storage, read_write> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) cell: vec3<u32>) {
    if cell.x >= WIDTH {
        return;
    }
    let gate = input[2u * cell.y * WIDTH + cell.x];
    let up = input[(2u * cell.y + 1u) * WIDTH + cell.x];
    // WGSL leaves overflow undefined, hence the bound.
    output[cell.y * WIDTH + cell.x] = gate / (1.0 + exp(min(-gate, 80.0))) * up;
}
