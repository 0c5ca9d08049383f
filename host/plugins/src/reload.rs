//! Keeps the loaded parsers up to date with the plugins folder.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use crate::component::Component;
use crate::folder::Folder;
use crate::fork::{self, NoFork};
use crate::snapshot::{Current, Snapshot};
use crate::watch::Watcher;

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

    /// Scans after each change from now on, until it is dropped.
    fn follow(self: &Arc<Self>) -> io::Result<()> {
        let mut watcher = Watcher::new(lock(&self.folder).path.clone());
        let scanner = Arc::downgrade(self);
        let follow = move || {
            while scanner.strong_count() > 0 {
                if watcher.poll()
                    && let Some(scanner) = scanner.upgrade()
                {
                    scanner.rescan();
                }
            }
        };
        let builder = thread::Builder::new().name("toolsift-reload".into());
        builder.spawn(follow).map(drop)
    }

    fn rescan(&self) {
        if let Err(error) = self.scan() {
            tracing::warn!(
                "cannot list the plugins folder, so its plugins stay as they are: {error}"
            );
        }
    }
}

/// Scans after each change in the folder, until it is dropped.
pub(crate) struct Reloader {
    scanner: Arc<Scanner>,
    /// The [`fork::generation`] of the process that the watching thread runs in.
    runs_in: AtomicUsize,
}

impl Reloader {
    pub fn start(scanner: Scanner) -> io::Result<Self> {
        let scanner = Arc::new(scanner);
        // Watching starts first, so that no change falls between the two.
        scanner.follow()?;
        scanner.scan()?;
        Ok(Self {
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
        if let Err(error) = self.scanner.follow() {
            tracing::warn!("cannot watch the plugins folder: {error}");
        }
        self.scanner.rescan();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
