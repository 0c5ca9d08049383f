//! The wasmtime engine that all components share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolsift_stream::guest::Fault;
use wasmtime::component::Component;
use wasmtime::error::Context;
use wasmtime::{Config, Engine, Result, ensure};

use crate::cache::{Cache, Entry};
use crate::code::Code;
use crate::ticker::Ticker;
use crate::{Limits, compilers};

/// Instances that serve no stream: idle ones, and those describing themselves.
const SPARE_INSTANCES: usize = 512;
/// The address space of a memory that needs no bounds checks: 4 GiB and wasmtime's two guards.
const UNCHECKED_MEMORY_BYTES: u64 = (4 << 30) + (64 << 20);
/// What follows `\0asm` in a component. A core module has 1, 0, 0, 0.
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";

pub(crate) struct Sandbox {
    pub engine: Engine,
    pub limits: Limits,
    pub ticker: Ticker,
    cache: Option<Cache>,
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
            // A Mach port for traps would not survive `fork`.
            .macos_use_mach_ports(false);
        let instances = limits.streams.saturating_add(SPARE_INSTANCES) as u64;
        if !has_address_space(instances.saturating_mul(UNCHECKED_MEMORY_BYTES)) {
            tracing::debug!("address space is short, so parsers run with bounds checks");
            config
                .memory_reservation(0)
                .memory_guard_size(64 << 10)
                .memory_reservation_for_growth(1 << 20);
        }
        let engine = Engine::new(&config)?;
        Ok(Arc::new(Self {
            cache: cache.and_then(|folder| Cache::new(folder, &engine).ok()),
            engine,
            limits,
            ticker: Ticker::new(),
            open_streams: AtomicUsize::new(0),
        }))
    }

    /// Compiles a component, or reads its code from the cache, and checks its imports and exports.
    /// `digest` is the SHA-256 of `wasm`.
    pub fn compile(&self, wasm: &[u8], digest: &str) -> Result<Code> {
        ensure!(wasm.starts_with(b"\0asm"), "it is not a WebAssembly file");
        ensure!(
            wasm.starts_with(COMPONENT_HEADER),
            "it is not a component; build it for the target wasm32-wasip2"
        );
        let entry = self.cache_entry(digest, "code");
        if let Some(code) = entry.as_ref().and_then(Entry::read)
            // SAFETY: the checksum shows that these bytes are what `serialize` gave below. Whoever
            // can forge an entry is trusted, as `Config::cache` says.
            && let Ok(component) = unsafe { Component::deserialize(&self.engine, code) }
        {
            return Code::link(&component);
        }
        let component = compilers::run(|| Component::from_binary(&self.engine, wasm))?
            .context("it cannot be compiled, and may be half-written or corrupt")?;
        if let Some(entry) = entry {
            entry.write(&component.serialize()?);
        }
        Code::link(&component)
    }

    pub fn cache_entry(&self, digest: &str, kind: &str) -> Option<Entry<'_>> {
        Some(self.cache.as_ref()?.entry(digest, kind))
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
            .try_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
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

/// Whether the process could reserve this much, which `ulimit -v` or a small address space forbids.
#[cfg(unix)]
fn has_address_space(bytes: u64) -> bool {
    let Ok(length) = usize::try_from(bytes) else {
        return false;
    };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
    // SAFETY: the system chooses the address, and the mapping is removed without having been used.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, length) == 0
    }
}

/// Windows gives a 64-bit process 128 TiB, of which parsers may take half.
#[cfg(not(unix))]
fn has_address_space(bytes: u64) -> bool {
    usize::try_from(bytes).is_ok() && bytes <= 64 << 40
}
