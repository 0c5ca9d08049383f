//! Counts the time, memory and tables that one instance uses, and ends it at a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use wasmtime::{ResourceLimiter, Result, bail, ensure};

use crate::Limits;

/// How often running guests are interrupted to be counted.
pub(crate) const TICK: Duration = Duration::from_millis(10);
const MAX_MEMORIES: usize = 4;
const MAX_TABLES: usize = 16;
const MAX_CORE_INSTANCES: usize = 128;

/// A microsecond for each byte is about a second for each MiB.
const TIME_PER_BYTE: Duration = Duration::from_micros(1);
const OUTPUT_PER_BYTE: usize = 64;

pub(crate) struct Meter {
    limits: Limits,
    memory_bytes: usize,
    /// The same for all instances of a plugin together.
    plugin_memory_bytes: Option<Arc<AtomicUsize>>,
    table_elements: usize,
    call_time: Duration,
    stream_time: Duration,
    /// All the input that the guest was given.
    input_bytes: u32,
    /// The part of it that the guest may still hold, and so may read again and release in one call.
    held_bytes: u32,
}

impl Meter {
    pub fn new(limits: Limits, plugin_memory_bytes: Option<Arc<AtomicUsize>>) -> Self {
        Self {
            limits,
            memory_bytes: 0,
            plugin_memory_bytes,
            table_elements: 0,
            call_time: Duration::ZERO,
            stream_time: Duration::ZERO,
            input_bytes: 0,
            held_bytes: 0,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn start_stream(&mut self) {
        (self.stream_time, self.input_bytes, self.held_bytes) = (Duration::ZERO, 0, 0);
    }

    /// Returns the most bytes that the call may return.
    pub fn start_call(&mut self, input_bytes: usize) -> usize {
        let input_bytes = u32::try_from(input_bytes).unwrap_or(u32::MAX);
        self.call_time = Duration::ZERO;
        self.input_bytes = self.input_bytes.saturating_add(input_bytes);
        self.held_bytes = self.held_bytes.saturating_add(input_bytes);
        let for_input = (self.held_bytes as usize).saturating_mul(OUTPUT_PER_BYTE);
        self.limits
            .output_bytes
            .saturating_add(for_input.min(self.limits.memory_bytes))
    }

    pub fn note_nothing_held(&mut self) {
        self.held_bytes = 0;
    }

    /// Counts the ticks that the guest runs into rather than the clock, so that a thread which was
    /// descheduled for long is charged only one.
    pub fn tick(&mut self) -> Result<()> {
        self.call_time += TICK;
        self.stream_time += TICK;
        let Limits {
            call_time,
            stream_time,
            ..
        } = self.limits;
        if self.call_time > call_time.saturating_add(TIME_PER_BYTE * self.held_bytes) {
            bail!("it exceeded the time limit of a call, {call_time:?}");
        }
        if self.stream_time > stream_time.saturating_add(TIME_PER_BYTE * self.input_bytes) {
            bail!("it exceeded the time limit of a stream, {stream_time:?}");
        }
        Ok(())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(total) = &self.plugin_memory_bytes {
            total.fetch_sub(self.memory_bytes, Ordering::Relaxed);
        }
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let growth = desired - current;
        let limit = self.limits.memory_bytes;
        ensure!(
            self.memory_bytes.saturating_add(growth) <= limit,
            "it exceeded the memory limit, {limit} bytes"
        );
        if let Some(total) = &self.plugin_memory_bytes {
            let limit = self.limits.plugin_memory_bytes;
            let grow = |total: usize| total.checked_add(growth).filter(|&total| total <= limit);
            ensure!(
                total
                    .try_update(Ordering::Relaxed, Ordering::Relaxed, grow)
                    .is_ok(),
                "its streams together exceeded the memory limit of a plugin, {limit} bytes"
            );
        }
        self.memory_bytes += growth;
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let limit = self.limits.table_elements;
        self.table_elements = self.table_elements.saturating_add(desired - current);
        ensure!(
            self.table_elements <= limit,
            "it exceeded the table limit, {limit} elements"
        );
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
