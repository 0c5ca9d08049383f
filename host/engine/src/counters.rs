//! What the engine has asked of the GPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Totals over an engine's forward passes. They stay at zero on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuCounters {
    /// Shader launches.
    pub dispatches: u64,
    /// Command buffers sent to the GPU's queue.
    pub submissions: u64,
    /// Bytes read back from the GPU.
    pub read_bytes: u64,
    /// Bytes of weights that matrix products loaded: a matrix's size for each tile of rows.
    pub weight_bytes: u64,
}

/// Counters that a device writes and handles read.
#[derive(Clone, Default)]
pub(crate) struct SharedCounters(Arc<Mutex<GpuCounters>>);

impl SharedCounters {
    pub fn lock(&self) -> MutexGuard<'_, GpuCounters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
