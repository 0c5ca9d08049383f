// Joins the splits of `attend.wgsl`. One workgroup for each head of each row, and in it SLICES
// threads for each quad, which take turns at the splits.

const THREADS = HEAD_QUADS * SLICES;

var<storage, read> partials: array<vec4<f32>>;
var<storage, read_write> output: array<vec4<f32>>;

struct Softmax {
    mixed: vec4<f32>,
    largest: f32,
    denominator: f32,
}

var<workgroup> slices: array<Softmax, THREADS>;

fn merge(left: Softmax, right: Softmax) -> Softmax {
    let largest = max(left.largest, right.largest);
    let decays = exp(vec2(left.largest, right.largest) - largest);
    return Softmax(
        decays.x * left.mixed + decays.y * right.mixed,
        largest,
        decays.x * left.denominator + decays.y * right.denominator,
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let head = workgroup.x;
    let row = workgroup.y;
    var total = Softmax(vec4(0.0), -1e30, 0.0);
    for (var split = thread / HEAD_QUADS; split < batch.splits; split += SLICES) {
        let start = ((row * batch.splits + split) * HEADS + head) * (HEAD_QUADS + 1u);
        let sums = partials[start + HEAD_QUADS];
        total = merge(total, Softmax(partials[start + thread % HEAD_QUADS], sums.x, sums.y));
    }
    slices[thread] = total;
    workgroupBarrier();

    if thread < HEAD_QUADS {
        for (var slice = 1u; slice < SLICES; slice++) {
            total = merge(total, slices[slice * HEAD_QUADS + thread]);
        }
        output[(row * HEADS + head) * HEAD_QUADS + thread] = total.mixed / total.denominator;
    }
}
