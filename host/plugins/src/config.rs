//! What to load, and what it may use.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

/// What [`Parsers::load`](crate::Parsers::load) loads. The default is the built-in parsers alone.
#[derive(Clone, Debug)]
pub struct Config {
    /// A folder whose `.wasm` files are parser components.
    pub plugins: Option<PathBuf>,
    /// Whether a plugin may take a built-in parser's name.
    pub allow_override: bool,
    /// For a process that stays: the folder's changes take effect as they happen, and every built-in
    /// is made ready at once instead of on first use.
    pub watch: bool,
    /// Where compiled code is kept, by default `toolsift` in the user's cache folder. Whoever can
    /// write to it can run code in this process.
    pub cache: Option<PathBuf>,
    /// What each component may use.
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        let user_cache = (env::var_os("XDG_CACHE_HOME").map(PathBuf::from))
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        Self {
            plugins: None,
            allow_override: false,
            watch: false,
            cache: user_cache.map(|folder| folder.join("toolsift")),
            limits: Limits::default(),
        }
    }
}

/// What a component may use, built-in or not, also while it starts and describes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Streams open at once, over all parsers. Default: 12,000.
    pub streams: usize,
    /// Running time of one call, besides a second for each MiB of input that the parser holds.
    /// It is counted in steps of 10 ms, and time spent descheduled is left out. Default: 500 ms.
    pub call_time: Duration,
    /// Running time of one stream's calls together, besides a second for each MiB of input.
    /// Default: 30 s.
    pub stream_time: Duration,
    /// Bytes of one stream's linear memories together. It does not bound the memory used for
    /// compiling. Default: 256 MiB.
    pub memory_bytes: usize,
    /// The same for all open streams of one plugin together. The stream that would pass it fails.
    /// Default: 2 GiB.
    pub plugin_memory_bytes: usize,
    /// Elements of one stream's tables together. Default: 100,000.
    pub table_elements: usize,
    /// Bytes that one call, and one stream, may return, besides 64 for each byte of input.
    /// Default: 4 MiB.
    pub output_bytes: usize,
    /// Bytes in a plugin's file. Nothing else bounds the time that compiling takes. Default: 64 MiB.
    pub file_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            streams: 12_000,
            call_time: Duration::from_millis(500),
            stream_time: Duration::from_secs(30),
            memory_bytes: 256 << 20,
            plugin_memory_bytes: 2 << 30,
            table_elements: 100_000,
            output_bytes: 4 << 20,
            file_bytes: 64 << 20,
        }
    }
}
