//! Keeps compiled code and descriptions on disk, and checks them as they are read.
//!
//! An entry ends in a checksum of its name and its bytes. One that is damaged or half-written counts
//! as missing and is written again, so there are no locks or temporary files to be left behind.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wasmtime::Engine;

/// Past this, the oldest entries are deleted.
const MAX_BYTES: u64 = 512 << 20;

pub(crate) struct Cache {
    folder: PathBuf,
    /// Stands for the version and the settings of the engine, which compiled code depends on.
    engine: u64,
}

impl Cache {
    pub fn new(folder: &Path, engine: &Engine) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        (
            env!("CARGO_PKG_VERSION"),
            engine.precompile_compatibility_hash(),
        )
            .hash(&mut hasher);
        Ok(Self {
            folder: std::path::absolute(folder.join("compiled"))?,
            engine: hasher.finish(),
        })
    }

    /// The entry of this `kind` for the component whose SHA-256 is `digest`.
    pub fn entry(&self, digest: &str, kind: &str) -> Entry<'_> {
        Entry {
            folder: &self.folder,
            name: format!("{digest}-{:016x}.{kind}", self.engine),
        }
    }
}

pub(crate) struct Entry<'a> {
    folder: &'a Path,
    name: String,
}

impl Entry<'_> {
    /// What was last written, if it is all there and unchanged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut file = fs::read(self.folder.join(&self.name)).ok()?;
        match file.split_last_chunk() {
            Some((bytes, checksum)) if self.checksum(bytes) == *checksum => {
                file.truncate(bytes.len());
                Some(file)
            }
            _ => {
                tracing::info!("replacing the damaged cache entry {}", self.name);
                None
            }
        }
    }

    /// A failure is only logged, since everything works without a cache.
    pub fn write(&self, bytes: &[u8]) {
        let path = self.folder.join(&self.name);
        let write = || {
            fs::create_dir_all(self.folder)?;
            trim(self.folder, MAX_BYTES)?;
            let mut file = File::create(&path)?;
            file.write_all(bytes)?;
            file.write_all(&self.checksum(bytes))
        };
        if let Err(error) = write() {
            _ = fs::remove_file(&path);
            let folder = self.folder.display();
            tracing::warn!("cannot cache a compiled parser in {folder}: {error}");
        }
    }

    fn checksum(&self, bytes: &[u8]) -> [u8; 4] {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.name.as_bytes());
        checksum.update(bytes);
        checksum.finalize().to_le_bytes()
    }
}

/// Keeps the newest files that fit in `max_bytes`.
fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let path = entry.ok()?.path();
        let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), path))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(describe).collect();
    files.sort();
    let mut total_bytes = 0;
    for (_, bytes, path) in files {
        total_bytes += bytes;
        if total_bytes > max_bytes {
            // Another process may be trimming too.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
