//! The plugins folder: which version of each file serves, and why another does not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolsift_stream::guest::printable;

use crate::PluginError;
use crate::component::{Component, Source};
use crate::sandbox::Sandbox;

pub(crate) struct Folder {
    pub path: PathBuf,
    sandbox: Arc<Sandbox>,
    /// The names that no plugin may take, in lower case.
    reserved: BTreeSet<String>,
    /// By printable file name.
    plugins: BTreeMap<String, Plugin>,
}

#[derive(Default)]
struct Plugin {
    /// The last good version.
    serving: Option<Arc<Component>>,
    /// A newer version, which loaded but claims a name that is taken.
    waiting: Option<Arc<Component>>,
    /// Of the file as it was last read.
    digest: Option<String>,
    /// Why the file as it stands is not serving.
    error: Option<String>,
}

impl Folder {
    pub fn new(path: PathBuf, sandbox: Arc<Sandbox>, protected: &[Arc<Component>]) -> Self {
        let reserved = protected
            .iter()
            .flat_map(|component| names(component))
            .collect();
        Self {
            path,
            sandbox,
            reserved,
            plugins: BTreeMap::new(),
        }
    }

    pub fn serving(&self) -> impl Iterator<Item = &Arc<Component>> {
        self.plugins
            .values()
            .filter_map(|plugin| plugin.serving.as_ref())
    }

    pub fn errors(&self) -> Vec<PluginError> {
        let errors = self.plugins.iter().filter_map(|(file, plugin)| {
            Some(PluginError {
                file: file.clone(),
                error: plugin.error.clone()?,
            })
        });
        errors.collect()
    }

    /// Brings the plugins up to date with the files. Only failing to list them is an error.
    pub fn scan(&mut self) -> io::Result<()> {
        let files = plugin_files(&self.path)?;
        let earlier_errors = self.errors();
        self.plugins.retain(|file, _| {
            let stays = files.contains_key(file);
            if !stays {
                tracing::info!("the plugin {file} was removed");
            }
            stays
        });
        for (file, path) in files {
            self.plugins
                .entry(file.clone())
                .or_default()
                .read(&self.sandbox, file, &path);
        }
        // One plugin's new version may give up a name that another is waiting for.
        while self.promote_waiting() {}
        for error in self
            .errors()
            .iter()
            .filter(|error| !earlier_errors.contains(error))
        {
            tracing::warn!("the plugin {error}");
        }
        Ok(())
    }

    /// Lets each waiting version serve if its names are free. Returns whether any did.
    fn promote_waiting(&mut self) -> bool {
        let verdicts: Vec<Option<String>> = (self.plugins.iter())
            .map(|(file, plugin)| self.conflict(file, plugin))
            .collect();
        let mut promoted = false;
        for ((file, plugin), conflict) in self.plugins.iter_mut().zip(verdicts) {
            if plugin.waiting.is_none() {
                continue;
            }
            plugin.error = conflict;
            if plugin.error.is_none() {
                tracing::info!("the plugin {file} was loaded");
                plugin.serving = plugin.waiting.take();
                promoted = true;
            }
        }
        promoted
    }

    /// A name stays with the plugin that serves it. Of two that ask for a free name, neither gets it.
    fn conflict(&self, file: &str, plugin: &Plugin) -> Option<String> {
        let mut wanted = names(plugin.waiting.as_ref()?);
        if let Some(serving) = &plugin.serving {
            wanted = &wanted - &names(serving);
        }
        if let Some(name) = wanted.intersection(&self.reserved).next() {
            return Some(format!(
                "`{name}` is a built-in parser's name, which a plugin may take only with --allow-override"
            ));
        }
        let mut others = self
            .plugins
            .iter()
            .filter(|(other_file, _)| *other_file != file);
        others.find_map(|(other_file, other)| {
            let mut claimed = other
                .serving
                .iter()
                .chain(&other.waiting)
                .flat_map(|component| names(component));
            let name = claimed.find(|name| wanted.contains(name))?;
            Some(format!(
                "{file} and {other_file} both claim the name `{name}`"
            ))
        })
    }
}

impl Plugin {
    fn read(&mut self, sandbox: &Arc<Sandbox>, file: String, path: &Path) {
        let loaded = match read_at_most(path, sandbox.limits.file_bytes) {
            Ok(wasm) => {
                let source = Source::plugin(file, &wasm);
                if self.digest.as_ref() == Some(&source.digest) {
                    return;
                }
                self.digest = Some(source.digest.clone());
                Component::load(sandbox, source, &wasm)
            }
            Err(error) => {
                self.digest = None;
                Err(error.to_string())
            }
        };
        (self.waiting, self.error) = match loaded {
            Ok(component) => (Some(Arc::new(component)), None),
            Err(error) => (None, Some(error)),
        };
    }
}

fn names(component: &Component) -> BTreeSet<String> {
    component
        .description
        .names()
        .map(str::to_ascii_lowercase)
        .collect()
}

/// Hidden files are left out: editors and copying tools write under such names first.
pub(crate) fn plugin_files(folder: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = printable(&entry.file_name().to_string_lossy());
        if !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".wasm") {
            files.insert(name, entry.path());
        }
    }
    Ok(files)
}

pub(crate) fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    // Opening a pipe would block.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit as u64 {
        let size = metadata.len();
        return Err(io::Error::other(format!(
            "its {size} bytes exceed the size limit, {limit} bytes"
        )));
    }
    let mut wasm = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?
        .take(limit as u64)
        .read_to_end(&mut wasm)?;
    Ok(wasm)
}
