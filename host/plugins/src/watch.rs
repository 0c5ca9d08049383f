//! Tells when the plugins in a folder have changed.
//!
//! It polls their metadata. The system's notifications stay with a folder that has been deleted or is
//! no longer a symlink's target, and do not come at all from many network and container mounts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use crate::folder::plugin_files;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Lets a copy that has just begun finish, so that it is rarely seen half-written.
const SETTLING_TIME: Duration = Duration::from_millis(30);

pub(crate) struct Watcher {
    folder: PathBuf,
    seen: Stamps,
}

/// By file name. A file that cannot be reached, such as a broken symlink, has no stamp.
type Stamps = Result<BTreeMap<String, Option<Stamp>>, io::ErrorKind>;

/// What changes when a file is written or replaced.
#[derive(PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Copying tools and reproducible builds keep the time of modification, but cannot keep these.
    #[cfg(unix)]
    inode_and_change_time: (u64, i64, i64),
}

impl Watcher {
    pub fn new(folder: PathBuf) -> Self {
        let mut watcher = Self {
            folder,
            seen: Ok(BTreeMap::new()),
        };
        watcher.seen = watcher.stamps();
        watcher
    }

    /// Waits a moment, and says whether anything has changed since the last call.
    pub fn poll(&mut self) -> bool {
        thread::sleep(POLL_INTERVAL);
        if self.stamps() == self.seen {
            return false;
        }
        thread::sleep(SETTLING_TIME);
        self.seen = self.stamps();
        true
    }

    fn stamps(&self) -> Stamps {
        let files = plugin_files(&self.folder).map_err(|error| error.kind())?;
        let stamp = |(file, path)| (file, fs::metadata(path).ok().map(Stamp::from));
        Ok(files.into_iter().map(stamp).collect())
    }
}

impl From<fs::Metadata> for Stamp {
    fn from(metadata: fs::Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode_and_change_time: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
