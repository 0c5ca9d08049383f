// A workgroup's sum is added up from parts. Each subgroup is a part.

struct Thread {
    @builtin(local_invocation_index) index: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

fn part_count(thread: Thread) -> u32 {
    return thread.subgroups;
}

fn part_of(thread: Thread) -> u32 {
    return thread.subgroup;
}

fn leads_part(thread: Thread) -> bool {
    return thread.lane == 0u;
}

fn sum_in_part(value: f32) -> f32 {
    return subgroupAdd(value);
}

fn sum_quads_in_part(values: vec4<f32>) -> vec4<f32> {
    return subgroupAdd(values);
}
