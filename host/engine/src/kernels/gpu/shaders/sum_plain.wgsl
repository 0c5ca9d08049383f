// A workgroup's sum is added up from parts. Without subgroups, each thread is a part.

struct Thread {
    @builtin(local_invocation_index) index: u32,
}

fn part_count(thread: Thread) -> u32 {
    return THREADS;
}

fn part_of(thread: Thread) -> u32 {
    return thread.index;
}

fn leads_part(thread: Thread) -> bool {
    return true;
}

fn sum_in_part(value: f32) -> f32 {
    return value;
}

fn sum_quads_in_part(values: vec4<f32>) -> vec4<f32> {
    return values;
}
