//! The loaded parsers, kept up to date with the plugins folder.

use std::error::Error as StdError;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use toolsift_stream::guest::printable;
use toolsift_stream::{Catalog, Error, Parser};

use crate::component::{Component, Source};
use crate::folder::{Folder, read_at_most};
use crate::fork::{self, NoFork};
use crate::reload::{Reloader, Scanner};
use crate::sandbox::Sandbox;
use crate::snapshot::{Current, Snapshot, catalog};
use crate::{Config, Listing, PluginError, builtins};

/// The built-in parsers and the plugins. Clones share them, and the limit on open streams.
///
/// It may be used from any number of threads, and in a child process after `fork`. A `fork` waits
/// while another thread loads or compiles a parser.
#[derive(Clone)]
pub struct Parsers {
    sandbox: Arc<Sandbox>,
    current: Arc<Current>,
    /// The folder is watched until the last clone is dropped.
    reloader: Option<Arc<Reloader>>,
}

/// Why no parsers could be loaded. A plugin that is refused is no such error: see [`Listing::errors`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The limits are impossible, or the machine cannot run WebAssembly.
    #[error("cannot start the sandbox: {0}")]
    Sandbox(String),
    /// A built-in parser does not fit in the limits.
    #[error("cannot load a built-in parser: {0}")]
    Builtin(String),
    /// The plugins folder cannot be listed or watched.
    #[error("cannot use the plugins folder {}", path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: Box<dyn StdError + Send + Sync>,
    },
}

impl Parsers {
    /// The built-in parsers alone, with the default limits.
    pub fn builtin() -> Result<Self, LoadError> {
        Self::load(Config::default())
    }

    /// Loads the built-in parsers and the plugins. The first time, this takes seconds to compile
    /// them, and after that their code is cached.
    pub fn load(config: Config) -> Result<Self, LoadError> {
        fork::install_handlers();
        let _no_fork = NoFork::enter();
        let sandbox = Sandbox::new(config.limits, config.cache.as_deref())
            .map_err(|error| LoadError::Sandbox(format!("{error:#}")))?;
        let builtins = builtins::load(&sandbox, config.watch).map_err(LoadError::Builtin)?;
        let current = Current::new(Snapshot::new(builtins.clone(), Vec::new()));
        let mut reloader = None;
        if let Some(path) = config.plugins {
            let protected = if config.allow_override {
                &[][..]
            } else {
                &builtins
            };
            let scanner = Scanner {
                folder: Mutex::new(Folder::new(path.clone(), sandbox.clone(), protected)),
                builtins,
                current: current.clone(),
            };
            let started = if config.watch {
                Reloader::start(scanner).map(|reloader| Some(Arc::new(reloader)))
            } else {
                scanner.scan().map(|()| None)
            };
            reloader = started.map_err(|error| LoadError::Folder {
                path,
                source: error.into(),
            })?;
        }
        Ok(Self {
            sandbox,
            current,
            reloader,
        })
    }

    /// The parsers as they are now. After a change in the plugins folder this returns a new `Arc`.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.snapshot().catalog.clone()
    }

    /// The current version of the parser of this name or alias. The error suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<Parser, Error> {
        self.snapshot().catalog.find(name)
    }

    /// What is loaded and what was refused.
    pub fn listing(&self) -> Listing {
        let snapshot = self.snapshot();
        Listing::new(
            &snapshot.catalog,
            &snapshot.components,
            snapshot.errors.clone(),
        )
    }

    /// Loads one component under the same limits, as a catalog apart, whatever names it claims.
    pub fn load_file(&self, path: &Path) -> Result<Catalog, PluginError> {
        let _no_fork = NoFork::enter();
        let file = printable(&path.file_name().unwrap_or_default().to_string_lossy());
        let wasm = read_at_most(path, self.sandbox.limits.file_bytes);
        let component = wasm.map_err(|error| error.to_string()).and_then(|wasm| {
            Component::load(&self.sandbox, Source::plugin(file.clone(), &wasm), &wasm)
        });
        Ok(catalog(&[Arc::new(
            component.map_err(|error| PluginError { file, error })?,
        )]))
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        if let Some(reloader) = &self.reloader {
            reloader.ensure_running();
        }
        self.current.get()
    }
}

impl fmt::Debug for Parsers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_list()
            .entries(self.catalog().parsers())
            .finish()
    }
}
