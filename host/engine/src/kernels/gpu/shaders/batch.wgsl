// Everything that differs between passes. `batch.rs` writes it.

struct Batch {
    rows: u32,
    scored_rows: u32,
    // The workgroups that share one row's attention.
    splits: u32,
    // Where each list starts in `words`. The list of rows comes first.
    scored_start: u32,
    tiles_start: u32,
    rotations_start: u32,
    draws_start: u32,
    words: array<u32>,
}

var<storage, read> batch: Batch;

fn token_of(row: u32) -> u32 {
    return batch.words[4u * row];
}

fn position_of(row: u32) -> u32 {
    return batch.words[4u * row + 1u];
}

// The cache page that holds the row's own key and value.
fn page_of(row: u32) -> u32 {
    return batch.words[4u * row + 2u];
}

fn page_table_of(row: u32) -> u32 {
    return batch.words[4u * row + 3u];
}

fn batch_float(index: u32) -> f32 {
    return bitcast<f32>(batch.words[index]);
}
