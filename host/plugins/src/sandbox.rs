//! The wasmtime engine that all components share.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuilder};
use toolsift_stream::guest::Fault;
use wasmtime::component::Component;
use wasmtime::error::Context;
use wasmtime::{Cache, CacheConfig, Config, Engine, PoolingAllocationConfig, Result, ensure};

use crate::Limits;
use crate::code::Code;
use crate::meter::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES, TICK};

/// Room in the pool for instances that serve no stream: idle ones, and those describing themselves.
const SPARE_INSTANCES: usize = 512;
const MAX_COMPILER_THREADS: usize = 8;
/// What follows `\0asm` in a component. A core module has 1, 0, 0, 0.
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";

pub(crate) struct Sandbox {
    pub engine: Engine,
    pub limits: Limits,
    /// Threads of its own, so that compiling never queues ahead of work in rayon's global pool.
    compilers: ThreadPool,
    open_streams: AtomicUsize,
}

/// One stream's place under [`Limits::streams`].
pub(crate) struct Permit {
    sandbox: Arc<Sandbox>,
    is_held: bool,
}

impl Sandbox {
    pub fn new(limits: Limits, cache: Option<&Path>) -> Result<Arc<Self>> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_backtrace_max_frames(None)
            .cache(cache.and_then(open_cache));
        // The pool reserves 4 GiB of address space for each stream, which spares bounds checks.
        let engine =
            Engine::new(config.clone().allocation_strategy(pool(&limits))).or_else(|error| {
                tracing::debug!(
                    "address space is short, so memories are mapped as needed: {error:#}"
                );
                config.memory_reservation(0).memory_guard_size(64 << 10);
                Engine::new(config.memory_reservation_for_growth(1 << 20))
            })?;

        let ticked = engine.weak();
        thread::Builder::new()
            .name("toolsift-tick".into())
            .spawn(move || {
                while ticked
                    .upgrade()
                    .map(|engine| engine.increment_epoch())
                    .is_some()
                {
                    thread::sleep(TICK);
                }
            })?;
        let compilers = ThreadPoolBuilder::new()
            .num_threads(
                thread::available_parallelism()
                    .map_or(1, NonZero::get)
                    .min(MAX_COMPILER_THREADS),
            )
            .thread_name(|_| "toolsift-compile".into())
            .build()?;
        Ok(Arc::new(Self {
            engine,
            limits,
            compilers,
            open_streams: AtomicUsize::new(0),
        }))
    }

    /// Compiles a component, or reads its code from the cache, and checks its imports and exports.
    pub fn compile(&self, wasm: &[u8]) -> Result<Code> {
        ensure!(wasm.starts_with(b"\0asm"), "it is not a WebAssembly file");
        ensure!(
            wasm.starts_with(COMPONENT_HEADER),
            "it is not a component; build it for the target wasm32-wasip2"
        );
        let component = self
            .on_compilers(|| Component::from_binary(&self.engine, wasm))
            .context("it cannot be compiled, and may be half-written or corrupt")?;
        Code::link(&component)
    }

    /// Runs `work` on the compilers' pool, and waits without doing anything else.
    pub fn on_compilers<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.compilers.current_thread_index().is_some() {
            return work();
        }
        // A caller's rayon thread would take on other jobs in `install`, and one of those may need
        // the very component that it is compiling.
        let outcome = thread::scope(|scope| scope.spawn(|| self.compilers.install(work)).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn admit(self: &Arc<Self>) -> Result<Permit, Fault> {
        let mut permit = Permit {
            sandbox: self.clone(),
            is_held: false,
        };
        permit.acquire()?;
        Ok(permit)
    }
}

impl Permit {
    /// Takes a place again after [`release`](Self::release).
    pub fn acquire(&mut self) -> Result<(), Fault> {
        let limit = self.sandbox.limits.streams;
        let one_more = |open| (open < limit).then_some(open + 1);
        (self.sandbox.open_streams)
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .map_err(|_| Fault::Busy { limit })?;
        self.is_held = true;
        Ok(())
    }

    pub fn release(&mut self) {
        if std::mem::take(&mut self.is_held) {
            self.sandbox.open_streams.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release();
    }
}

fn open_cache(folder: &Path) -> Option<Cache> {
    let mut config = CacheConfig::new();
    config.with_directory(std::path::absolute(folder.join("compiled")).ok()?);
    // Recompressing a much-used entry would cost a short-lived process more than it ever saves.
    config.with_optimized_compression_usage_counter_threshold(u64::MAX);
    let warn = |error: &_| tracing::warn!("compiled parsers will not be cached: {error:#}");
    Cache::new(config).inspect_err(warn).ok()
}

fn pool(limits: &Limits) -> PoolingAllocationConfig {
    let instances =
        u32::try_from(limits.streams.saturating_add(SPARE_INSTANCES)).unwrap_or(u32::MAX);
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_core_instances(instances.saturating_mul(MAX_CORE_INSTANCES))
        .total_memories(instances)
        // A component from Rust or JavaScript has one table for its code and one for its imports.
        .total_tables(instances.saturating_mul(2))
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(limits.table_elements);
    pool
}
