//! A thread pool that stays awake for the length of a forward pass.
//!
//! A decoding pass is hundreds of parallel loops of tens of microseconds each, which is about what
//! it costs to wake a sleeping thread.

use std::{
    num::NonZeroUsize,
    sync::{Barrier, Mutex, TryLockError},
    thread,
};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::Error;

pub struct Workers(ThreadPool);

impl Workers {
    pub fn new(threads: Option<NonZeroUsize>) -> Result<Self, Error> {
        let builder = ThreadPoolBuilder::new()
            .num_threads(threads.map_or(0, NonZeroUsize::get))
            .thread_name(|index| format!("engine-{index}"));
        builder.build().map(Self).map_err(Error::device)
    }

    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    /// Runs `work`, and the parallel loops in it, on the pool.
    pub fn run(&self, work: impl FnOnce() + Send) {
        self.0.install(work);
    }

    /// Like [`run`](Self::run), but idle threads keep looking for tasks instead of sleeping.
    pub fn run_awake(&self, work: impl FnMut() + Send) {
        // Locked for as long as the work runs, and released by a panic too.
        let work = Mutex::new(work);
        // No task may exist before every thread is here: one that began to spin in the middle
        // of a task would never finish it.
        let arrived = Barrier::new(self.count());
        self.0.broadcast(|thread| {
            let lead = (thread.index() == 0).then(|| work.lock().expect("nothing has run yet"));
            arrived.wait();
            match lead {
                Some(mut work) => work(),
                None => {
                    while matches!(work.try_lock(), Err(TryLockError::WouldBlock)) {
                        if rayon::yield_now() == Some(Yield::Idle) {
                            thread::yield_now();
                        }
                    }
                }
            }
        });
    }
}
