//! The loaded parsers, kept up to date with the plugins folder.

use std::error::Error as StdError;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;
use std::{fmt, io, thread};

use notify::RecommendedWatcher;
use toolsift_stream::guest::{self, printable};
use toolsift_stream::{Catalog, Error, Parser};

use crate::component::{Component, Source};
use crate::folder::{Folder, read_at_most};
use crate::sandbox::Sandbox;
use crate::{Config, Listing, PluginError, builtins, watch};

/// The built-in parsers and the plugins. Clones share them, and the limit on open streams.
#[derive(Clone)]
pub struct Parsers {
    sandbox: Arc<Sandbox>,
    current: Arc<RwLock<Arc<Snapshot>>>,
    /// The folder is watched until the last clone is dropped.
    _watcher: Option<Arc<RecommendedWatcher>>,
}

struct Snapshot {
    catalog: Arc<Catalog>,
    components: Vec<Arc<Component>>,
    errors: Vec<PluginError>,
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
        let cache = config.cache.as_deref();
        let sandbox = Sandbox::new(config.limits, cache)
            .map_err(|error| LoadError::Sandbox(format!("{error:#}")))?;
        let builtins = builtins::load(&sandbox, cache, config.watch).map_err(LoadError::Builtin)?;
        let Some(path) = config.plugins else {
            let current = Arc::new(RwLock::new(Snapshot::new(builtins, Vec::new())));
            return Ok(Self {
                sandbox,
                current,
                _watcher: None,
            });
        };
        let protected = if config.allow_override {
            &[][..]
        } else {
            &builtins
        };
        let folder = Folder::new(path.clone(), sandbox.clone(), protected);
        Self::with_folder(sandbox, builtins, folder, config.watch)
            .map_err(|source| LoadError::Folder { path, source })
    }

    fn with_folder(
        sandbox: Arc<Sandbox>,
        builtins: Vec<Arc<Component>>,
        mut folder: Folder,
        watch: bool,
    ) -> Result<Self, Box<dyn StdError + Send + Sync>> {
        // Watching starts first, so that no change falls between the two.
        let (watcher, changes) = watch
            .then(|| watch::watch(&folder.path))
            .transpose()?
            .unzip();
        let mut scan = move || -> io::Result<_> {
            folder.scan()?;
            let components = builtins.iter().chain(folder.serving()).cloned().collect();
            Ok(Snapshot::new(components, folder.errors()))
        };
        let current = Arc::new(RwLock::new(scan()?));
        if let Some(changes) = changes {
            let current = current.clone();
            let reload = move |()| match scan() {
                Ok(snapshot) => {
                    let mut current = current.write().unwrap_or_else(PoisonError::into_inner);
                    let _old = std::mem::replace(&mut *current, snapshot);
                    // Freeing the old code must not hold up readers.
                    drop(current);
                }
                Err(error) => tracing::warn!("cannot list the plugins folder: {error}"),
            };
            thread::Builder::new()
                .name("toolsift-reload".into())
                .spawn(|| changes.for_each(reload))?;
        }
        Ok(Self {
            sandbox,
            current,
            _watcher: watcher.map(Arc::new),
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
        self.current
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Snapshot {
    fn new(components: Vec<Arc<Component>>, errors: Vec<PluginError>) -> Arc<Self> {
        Arc::new(Self {
            catalog: Arc::new(catalog(&components)),
            components,
            errors,
        })
    }
}

fn catalog(components: &[Arc<Component>]) -> Catalog {
    let components = components
        .iter()
        .map(|component| component.clone() as Arc<dyn guest::Component>);
    Catalog::new(components, call_id_seed)
}

/// The hasher's keys are random and differ each time, without a system call. The clock sets apart
/// processes that were forked from one another, which inherit those keys.
fn call_id_seed() -> u64 {
    RandomState::new().hash_one(Instant::now())
}

impl fmt::Debug for Parsers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_list()
            .entries(self.catalog().parsers())
            .finish()
    }
}
