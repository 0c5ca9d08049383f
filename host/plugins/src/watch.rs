//! Tells when a folder has changed.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

/// Lets a copy that has just begun finish, so that it is rarely seen half-written.
const SETTLING_TIME: Duration = Duration::from_millis(30);

/// Yields once for each burst of changes, and ends when the watcher is dropped.
pub(crate) struct Changes(Receiver<()>);

pub(crate) fn watch(folder: &Path) -> notify::Result<(RecommendedWatcher, Changes)> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        // Reading the plugins is itself an access. An error may mean that changes were missed.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = sender.try_send(());
        }
    })?;
    watcher.watch(folder, RecursiveMode::NonRecursive)?;
    Ok((watcher, Changes(receiver)))
}

impl Iterator for Changes {
    type Item = ();

    fn next(&mut self) -> Option<()> {
        self.0.recv().ok()?;
        thread::sleep(SETTLING_TIME);
        let _ = self.0.try_recv();
        Some(())
    }
}
