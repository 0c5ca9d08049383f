//! The thread that interrupts running guests, so that their time is counted.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use wasmtime::Engine;

use crate::fork;
use crate::meter::TICK;

const NOT_STARTED: usize = usize::MAX;

/// Its thread ends when the engine is dropped.
pub(crate) struct Ticker {
    /// The [`fork::generation`] of the process that the thread runs in.
    runs_in: AtomicUsize,
}

impl Ticker {
    pub fn new() -> Self {
        Self {
            runs_in: AtomicUsize::new(NOT_STARTED),
        }
    }

    /// Starts the thread unless it runs in this process. No guest may run without it.
    #[inline]
    pub fn ensure_running(&self, engine: &Engine) -> io::Result<()> {
        if self.runs_in.load(Ordering::Relaxed) == fork::generation() {
            return Ok(());
        }
        self.start(engine)
    }

    #[cold]
    fn start(&self, engine: &Engine) -> io::Result<()> {
        let generation = fork::generation();
        if self.runs_in.swap(generation, Ordering::Relaxed) == generation {
            return Ok(());
        }
        let engine = engine.weak();
        let tick = move || {
            while engine
                .upgrade()
                .map(|engine| engine.increment_epoch())
                .is_some()
            {
                thread::sleep(TICK);
            }
        };
        let spawned = thread::Builder::new()
            .name("toolsift-tick".into())
            .spawn(tick);
        if spawned.is_err() {
            self.runs_in.store(NOT_STARTED, Ordering::Relaxed);
        }
        spawned.map(drop)
    }
}
