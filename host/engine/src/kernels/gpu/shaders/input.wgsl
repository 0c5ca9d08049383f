// The input of a matrix product, and the RMS norm before it.
//
// The norm's weight is applied to the input. Its divisor is the same for a whole row, so it is
// applied to the sums, once the product has seen the row.

var<storage, read> input: array<vec4<f32>>;
var<storage, read> norm_weight: array<vec4<f32>>;

fn row_count() -> u32 {
    return select(batch.rows, batch.scored_rows, SCORED_ONLY);
}

// A row past the end stands for the last one, and `finish` drops its sums.
fn input_start(row: u32) -> u32 {
    let kept = min(row, row_count() - 1u);
    if SCORED_ONLY {
        return batch.words[batch.scored_start + kept] * INPUT_QUADS;
    }
    return kept * INPUT_QUADS;
}

// Zero past the end of the row.
fn load_input(start: u32, quad: u32) -> vec4<f32> {
    return select(vec4(0.0), input[start + min(quad, INPUT_QUADS - 1u)], quad < INPUT_QUADS);
}

fn load_norm_weight(quad: u32) -> vec4<f32> {
    if HAS_NORM {
        return norm_weight[min(quad, INPUT_QUADS - 1u)];
    }
    return vec4(1.0);
}

// What the norm multiplies a row by, given the sum of its squares.
fn norm_factor(squares: f32) -> f32 {
    if HAS_NORM {
        return inverseSqrt(squares / f32(4u * INPUT_QUADS) + EPSILON);
    }
    return 1.0;
}
