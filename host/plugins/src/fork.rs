//! Keeps the library working in a process made by `fork`, as Python's `multiprocessing` makes them.
//!
//! Only the forking thread lives on in the child. A lock that another thread held would stay locked
//! for ever, so all work that takes this crate's or wasmtime's locks happens under a [`NoFork`],
//! which `fork` waits for. Background threads are started again when [`generation`] has changed.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

/// Set in `STATE` while a thread forks or waits to.
const FORKING: usize = 1 << (usize::BITS - 1);
const POLL: Duration = Duration::from_micros(100);

/// The number of threads that hold a [`NoFork`], and [`FORKING`].
static STATE: AtomicUsize = AtomicUsize::new(0);
static GENERATION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many [`NoFork`]s this thread holds.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// How many forks lie between the first process and this one.
#[inline]
pub(crate) fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

/// While this exists, a `fork` in another thread waits. A thread may hold several.
pub(crate) struct NoFork(PhantomData<*const ()>);

impl NoFork {
    pub fn enter() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            let join = |state| (state & FORKING == 0).then_some(state + 1);
            while (STATE.try_update(Ordering::Acquire, Ordering::Relaxed, join)).is_err() {
                thread::sleep(POLL);
            }
        }
        Self(PhantomData)
    }

    /// For a thread that does nothing but work for one that holds a `NoFork` all the while. If it
    /// made way for a `fork`, the three would wait for one another.
    pub fn inherit() {
        DEPTH.set(1);
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            STATE.fetch_sub(1, Ordering::Release);
        }
    }
}

/// A value that takes locks as it is dropped, and so is dropped under a [`NoFork`].
pub(crate) struct LocksOnDrop<T>(ManuallyDrop<T>);

impl<T> LocksOnDrop<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for LocksOnDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for LocksOnDrop<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for LocksOnDrop<T> {
    fn drop(&mut self) {
        let _no_fork = NoFork::enter();
        // SAFETY: this is the only place that drops the value, and nothing uses it afterwards.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

/// Has `fork` call this module, from now on.
#[cfg(unix)]
pub(crate) fn install_handlers() {
    extern "C" fn prepare() {
        while STATE.fetch_or(FORKING, Ordering::Acquire) & FORKING != 0 {
            thread::sleep(POLL);
        }
        while STATE.load(Ordering::Acquire) & !FORKING > usize::from(DEPTH.get() > 0) {
            thread::sleep(POLL);
        }
    }

    extern "C" fn in_parent() {
        STATE.fetch_and(!FORKING, Ordering::Release);
    }

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        in_parent();
    }

    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: the handlers only use atomics and sleep, which is allowed around `fork`.
        unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
    });
}

#[cfg(not(unix))]
pub(crate) fn install_handlers() {}
