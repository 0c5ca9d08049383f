// Chooses a token from a row of logits. One workgroup for each draw.
//
// Nothing is sorted. A token's key is the bits of its distance below the largest logit, which order
// as the distances do. Top-k and top-p each come down to a limit on the key, which three histograms
// find. Tokens that tie at a limit are all kept.

const THREADS = 256u;
const THREAD_BINS = 8u;
const VOCAB_QUADS = (VOCAB_SIZE + 3u) / 4u;
const TURNS = (VOCAB_QUADS + THREADS - 1u) / THREADS;
const NONE = 0xffffffffu;
// Stands for a token that cannot be chosen, since WGSL has no infinity.
const LOWEST = -1e37f;
// Histograms count in integers. This is the weight of all candidates together.
const WHOLE_WEIGHT = 2147483648.0f;

var<storage, read_write> logits: array<vec4<f32>>;
var<storage, read_write> tokens: array<u32>;

struct Draw {
    start: u32,
    temperature: f32,
    // How far below the largest logit a candidate may be.
    widest: f32,
    top_k: u32,
    top_p: f32,
    random: f32,
    mask_start: u32,
    adjustments_start: u32,
    adjusted_quads: u32,
}

var<private> draw: Draw;
var<private> largest: f32;

var<workgroup> histogram: array<atomic<u32>, THREADS * THREAD_BINS>;
var<workgroup> floats: array<f32, THREADS>;
var<workgroup> integers: array<u32, THREADS>;
var<workgroup> found: u32;
var<workgroup> amount_left: u32;
var<workgroup> weight_left: f32;

fn read_draw(index: u32) -> Draw {
    let start = batch.draws_start + 9u * index;
    return Draw(
        batch.words[start] * VOCAB_QUADS,
        batch_float(start + 1u),
        batch_float(start + 2u),
        batch.words[start + 3u],
        batch_float(start + 4u),
        batch_float(start + 5u),
        batch.words[start + 6u],
        batch.words[start + 7u],
        batch.words[start + 8u],
    );
}

// LOWEST for a token that is masked, past the vocabulary, or without a finite logit.
fn load_logits(quad: u32) -> vec4<f32> {
    let held = min(quad, VOCAB_QUADS - 1u);
    let values = logits[draw.start + held];
    var bits = NONE;
    if draw.mask_start != NONE {
        bits = batch.words[draw.mask_start + held / 8u] >> (held % 8u * 4u);
    }
    let allowed = (vec4(bits) & vec4(1u, 2u, 4u, 8u)) != vec4(0u);
    let known = 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(VOCAB_SIZE);
    let finite = (bitcast<vec4<u32>>(values) & vec4(0x7f800000u)) != vec4(0x7f800000u);
    return select(vec4(LOWEST), values, allowed & known & finite);
}

fn load_keys(quad: u32) -> vec4<u32> {
    return bitcast<vec4<u32>>(abs(largest - load_logits(quad)));
}

// Probabilities as shares of the likeliest token's, and zero past the limit.
fn weights_of(keys: vec4<u32>, limit: u32) -> vec4<f32> {
    let distances = bitcast<vec4<f32>>(min(keys, vec4(limit)));
    return select(vec4(0.0), exp(-distances / draw.temperature), keys <= vec4(limit));
}

fn batch_quad(start: u32) -> vec4<f32> {
    return vec4(batch_float(start), batch_float(start + 1u), batch_float(start + 2u), batch_float(start + 3u));
}

// Applies biases and penalties. Only one thread writes to a quad, as the host groups them by quad.
fn adjust_logits(thread: u32) {
    for (var index = thread; index < draw.adjusted_quads; index += THREADS) {
        let start = draw.adjustments_start + 13u * index;
        let quad = draw.start + batch.words[start];
        let biased = logits[quad] + batch_quad(start + 1u);
        let repetition = batch_quad(start + 5u);
        logits[quad] = select(biased * repetition, biased / repetition, biased > vec4(0.0)) - batch_quad(start + 9u);
    }
    storageBarrier();
}

// Sets `largest`, and returns the first token that has it.
fn find_likeliest(thread: u32) -> u32 {
    var best = vec4(LOWEST);
    var best_quads = vec4(0u);
    for (var turn = 0u; turn < TURNS; turn++) {
        let quad = turn * THREADS + thread;
        let values = load_logits(quad);
        best_quads = select(best_quads, vec4(quad), values > best);
        best = max(best, values);
    }
    floats[thread] = max(max(best.x, best.y), max(best.z, best.w));
    let tied = select(vec4(NONE), 4u * best_quads + vec4(0u, 1u, 2u, 3u), best == vec4(floats[thread]));
    integers[thread] = min(min(tied.x, tied.y), min(tied.z, tied.w));
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            let other = thread + half;
            let ties = floats[other] == floats[thread] && integers[other] < integers[thread];
            if floats[other] > floats[thread] || ties {
                floats[thread] = floats[other];
                integers[thread] = integers[other];
            }
        }
    }
    largest = workgroupUniformLoad(&floats[0]);
    return select(NONE, workgroupUniformLoad(&integers[0]), largest > LOWEST);
}

// Leaves each thread's share of the total in `floats`.
fn total_weight(thread: u32, limit: u32) -> f32 {
    var sums = vec4(0.0);
    for (var turn = 0u; turn < TURNS; turn++) {
        sums += weights_of(load_keys(turn * THREADS + thread), limit);
    }
    workgroupBarrier();
    floats[thread] = dot(sums, vec4(1.0));
    workgroupBarrier();
    var total = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        total += floats[other];
    }
    return total;
}

// The first bin at which the histogram's running sum reaches `amount_left`, which it then reduces.
fn find_bin() -> u32 {
    var owner = 0u;
    var left = amount_left;
    for (; owner < THREADS - 1u && integers[owner] < left; owner++) {
        left -= integers[owner];
    }
    var bin = owner * THREAD_BINS;
    for (; bin < (owner + 1u) * THREAD_BINS - 1u && atomicLoad(&histogram[bin]) < left; bin++) {
        left -= atomicLoad(&histogram[bin]);
    }
    amount_left = left;
    return bin;
}

// The smallest limit, up to the given one, within which the tokens add up to `amount`.
// A token counts its weight times `unit`, or one if `unit` is zero.
fn narrow(thread: u32, limit: u32, unit: f32, amount: u32) -> u32 {
    var low = 0u;
    var high = limit;
    if thread == 0u {
        amount_left = amount;
    }
    for (var level = 0u; level < 3u; level++) {
        let shift = 20u - 10u * level;
        for (var bin = 0u; bin < THREAD_BINS; bin++) {
            atomicStore(&histogram[thread * THREAD_BINS + bin], 0u);
        }
        workgroupBarrier();
        for (var turn = 0u; turn < TURNS; turn++) {
            let keys = load_keys(turn * THREADS + thread);
            let amounts = select(vec4<u32>(weights_of(keys, limit) * unit + 0.5), vec4(1u), unit == 0.0);
            for (var part = 0u; part < 4u; part++) {
                if keys[part] >= low && keys[part] <= high {
                    atomicAdd(&histogram[(keys[part] - low) >> shift], amounts[part]);
                }
            }
        }
        workgroupBarrier();
        var sum = 0u;
        for (var bin = 0u; bin < THREAD_BINS; bin++) {
            sum += atomicLoad(&histogram[thread * THREAD_BINS + bin]);
        }
        integers[thread] = sum;
        workgroupBarrier();
        if thread == 0u {
            found = find_bin();
        }
        // If the amount is never reached, the last bin is found, and the limit stays.
        low = min(high, low + (workgroupUniformLoad(&found) << shift));
        high = min(high, low + (1u << shift) - 1u);
    }
    return high;
}

// Walks the candidates, a thread's at a time, until their weights pass the random share of the total.
// If rounding lets the walk run out, it ends on the last candidate.
fn pick(thread: u32, limit: u32) {
    let total = total_weight(thread, limit);
    if thread == 0u {
        var left = draw.random * total;
        for (var other = 0u; other < THREADS && left >= 0.0; other++) {
            if floats[other] > 0.0 {
                found = other;
                weight_left = left;
            }
            left -= floats[other];
        }
    }
    let owner = workgroupUniformLoad(&found);
    var left = weight_left;
    for (var first = 0u; first < TURNS; first += THREADS) {
        let weights = weights_of(load_keys((first + thread) * THREADS + owner), limit);
        floats[thread] = dot(weights, vec4(1.0));
        workgroupBarrier();
        for (var turn = 0u; thread == 0u && turn < THREADS && left >= 0.0; turn++) {
            if floats[turn] > 0.0 {
                found = (first + turn) * THREADS + owner;
                weight_left = left;
            }
            left -= floats[turn];
        }
        workgroupBarrier();
    }
    if thread == 0u {
        let quad = found;
        let weights = weights_of(load_keys(quad), limit);
        left = weight_left;
        for (var part = 0u; part < 4u && left >= 0.0; part++) {
            if weights[part] > 0.0 {
                found = 4u * quad + part;
            }
            left -= weights[part];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    // Branches around barriers must not depend on a private variable, hence this copy.
    let settings = read_draw(workgroup.x);
    draw = settings;
    adjust_logits(thread);
    var token = find_likeliest(thread);
    if settings.temperature > 0.0 {
        var limit = bitcast<u32>(settings.widest);
        if settings.top_k > 0u {
            limit = narrow(thread, limit, 0.0, settings.top_k);
        }
        if settings.top_p < 1.0 {
            let unit = WHOLE_WEIGHT / total_weight(thread, limit);
            limit = narrow(thread, limit, unit, max(1u, u32(settings.top_p * WHOLE_WEIGHT)));
        }
        pick(thread, limit);
        token = select(workgroupUniformLoad(&found), NONE, token == NONE);
    }
    if thread == 0u {
        tokens[workgroup.x] = token;
    }
}
