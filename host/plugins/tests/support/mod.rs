//! What the test binaries of this crate share.

#[path = "../../../../tests/guests/mod.rs"]
pub mod guests;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;
use toolsift::{Config, Message, Parsers, Stream};

pub use guests::rogue;

/// A test that waits this long has failed. It says nothing about speed.
const PATIENCE: Duration = Duration::from_secs(120);

/// The defaults, with a cache of the tests' own.
pub fn config() -> Config {
    Config {
        cache: Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")),
        ..Config::default()
    }
}

/// A plugins folder that is being watched.
pub struct Watched {
    pub folder: TempDir,
    pub parsers: Parsers,
}

impl Watched {
    pub fn new(files: &[(&str, &[u8])], config: Config) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (file, wasm) in files {
            fs::write(folder.path().join(file), wasm).unwrap();
        }
        let parsers = Parsers::load(Config {
            plugins: Some(folder.path().into()),
            watch: true,
            ..config
        });
        Self {
            parsers: parsers.unwrap(),
            folder,
        }
    }

    /// Overwrites a file in place, as `cp` does.
    pub fn write(&self, file: &str, wasm: &[u8]) {
        fs::write(self.folder.path().join(file), wasm).unwrap();
    }

    pub fn await_version(&self, name: &str, version: &str) {
        wait_until(|| {
            self.parsers
                .find(name)
                .is_ok_and(|parser| parser.description().version == version)
        });
    }
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

/// What one push releases.
#[track_caller]
pub fn push(stream: &mut Stream, text: &str) -> Message {
    let mut message = Message::default();
    message.extend(stream.push_text(text).unwrap());
    message
}
