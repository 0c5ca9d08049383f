//! Threads for compiling. They are not rayon's global ones, so that compiling never queues ahead of
//! the program's own work, and they last only as long as their job, so that a `fork` loses none.

use std::cell::Cell;
use std::num::NonZero;
use std::{panic, thread};

use rayon::ThreadPoolBuilder;
use wasmtime::Result;

use crate::fork::NoFork;

const MAX_THREADS: usize = 8;

thread_local! {
    static IS_COMPILER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on a pool of its own, and waits without doing anything else.
pub(crate) fn run<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    if IS_COMPILER.get() {
        return Ok(work());
    }
    let _no_fork = NoFork::enter();
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let run_on_pool = || {
        ThreadPoolBuilder::new()
            .num_threads(threads.min(MAX_THREADS))
            .thread_name(|_| "toolsift-compile".into())
            .build_scoped(
                |thread| {
                    IS_COMPILER.set(true);
                    NoFork::inherit();
                    thread.run();
                },
                |pool| pool.install(work),
            )
    };
    // A caller's rayon thread would take on other jobs in `install`, and one of those may need the
    // very component that it is compiling.
    thread::scope(|scope| {
        let joined = thread::Builder::new()
            .spawn_scoped(scope, run_on_pool)?
            .join();
        Ok(joined.unwrap_or_else(|panic| panic::resume_unwind(panic))?)
    })
}
