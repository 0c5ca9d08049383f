//! Keeps the loaded parsers up to date with the plugins folder.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, mem, thread};

use notify::RecommendedWatcher;

use crate::component::Component;
use crate::folder::Folder;
use crate::fork::{self, NoFork};
use crate::snapshot::{Current, Snapshot};
use crate::watch::watch;

pub(crate) type FolderError = Box<dyn Error + Send + Sync>;

/// The built-in parsers and a folder of plugins.
pub(crate) struct Scanner {
    pub builtins: Vec<Arc<Component>>,
    pub folder: Mutex<Folder>,
    pub current: Arc<Current>,
}

impl Scanner {
    /// Reads the folder, and makes what it holds current.
    pub fn scan(&self) -> io::Result<()> {
        let _no_fork = NoFork::enter();
        let mut folder = lock(&self.folder);
        folder.scan()?;
        let components = self.builtins.iter().chain(folder.serving());
        let snapshot = Snapshot::new(components.cloned().collect(), folder.errors());
        self.current.set(snapshot);
        Ok(())
    }

    /// Scans now, and after each change until the watcher is dropped.
    fn follow(self: Arc<Self>) -> Result<RecommendedWatcher, FolderError> {
        // Watching starts first, so that no change falls between the two.
        let (watcher, changes) = watch(&lock(&self.folder).path)?;
        self.scan()?;
        let rescan = move |()| {
            if let Err(error) = self.scan() {
                tracing::warn!("cannot list the plugins folder: {error}");
            }
        };
        thread::Builder::new()
            .name("toolsift-reload".into())
            .spawn(|| changes.for_each(rescan))?;
        Ok(watcher)
    }
}

/// Scans after each change in the folder, until it is dropped.
pub(crate) struct Reloader {
    scanner: Arc<Scanner>,
    watcher: Mutex<Option<RecommendedWatcher>>,
    /// The [`fork::generation`] of the process that the watcher's threads run in.
    runs_in: AtomicUsize,
}

impl Reloader {
    pub fn start(scanner: Scanner) -> Result<Self, FolderError> {
        let scanner = Arc::new(scanner);
        Ok(Self {
            watcher: Mutex::new(Some(scanner.clone().follow()?)),
            scanner,
            runs_in: AtomicUsize::new(fork::generation()),
        })
    }

    /// Starts watching again if this process has been forked from the one that watches.
    pub fn ensure_running(&self) {
        let generation = fork::generation();
        if self.runs_in.load(Ordering::Relaxed) == generation
            || self.runs_in.swap(generation, Ordering::Relaxed) == generation
        {
            return;
        }
        let _no_fork = NoFork::enter();
        let warn = |error: &_| tracing::warn!("cannot watch the plugins folder: {error}");
        let watcher = self.scanner.clone().follow().inspect_err(warn).ok();
        // Dropping the parent's watcher would talk to a thread that this process does not have.
        mem::forget(mem::replace(&mut *lock(&self.watcher), watcher));
    }
}

impl Drop for Reloader {
    fn drop(&mut self) {
        if *self.runs_in.get_mut() != fork::generation() {
            mem::forget(lock(&self.watcher).take());
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
