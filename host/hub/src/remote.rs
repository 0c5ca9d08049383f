//! One revision of a model on the hub. All its files come from one commit.

use std::fs;
use std::path::PathBuf;

use tokio::sync::OnceCell;

use crate::cache::Repo;
use crate::download::{self, Cause};
use crate::settings::Settings;

#[derive(Debug)]
pub(crate) struct Remote {
    repo: Repo,
    pub settings: Settings,
    snapshot: OnceCell<Snapshot>,
}

/// The commit that files are taken from.
#[derive(Debug)]
struct Snapshot {
    commit: String,
    /// True if the hub could not say whether this commit from the cache is still current.
    is_unconfirmed: bool,
}

impl Remote {
    pub fn new(id: &str, revision: &str) -> Self {
        let settings = Settings::from_env();
        Self {
            repo: Repo::new(&settings.cache, id, revision),
            settings,
            snapshot: OnceCell::new(),
        }
    }

    /// Checks a cached revision with the hub, once. There is none before the first download.
    async fn snapshot(&self, name: &str) -> Option<&Snapshot> {
        let Some(cached) = self.repo.cached_commit() else {
            return self.snapshot.get();
        };
        let refresh = async || {
            let current = match self.settings.offline || self.repo.is_pinned() {
                true => None,
                false => Some(download::current_commit(&self.settings, &self.repo, name).await),
            };
            Snapshot {
                is_unconfirmed: matches!(current, Some(Err(_))),
                commit: current.and_then(Result::ok).unwrap_or(cached),
            }
        };
        Some(self.snapshot.get_or_init(refresh).await)
    }

    /// The path of a file, if it is in the cache.
    pub async fn cached(&self, name: &str) -> Option<PathBuf> {
        let commit = &self.snapshot(name).await?.commit;
        Some(self.repo.pointer(commit, name)).filter(|path| path.exists())
    }

    /// Whether a file that is not cached counts as absent: the cache says so, or the hub is out of reach.
    pub async fn lacks(&self, name: &str) -> bool {
        self.snapshot(name).await.is_some_and(|snapshot| {
            snapshot.is_unconfirmed || self.repo.absence_note(&snapshot.commit, name).exists()
        })
    }

    /// The note only saves a request next time, so a read-only cache is no error.
    pub fn note_absence(&self, name: &str) {
        if let Some(snapshot) = self.snapshot.get() {
            let note = self.repo.absence_note(&snapshot.commit, name);
            _ = note.parent().map(fs::create_dir_all);
            _ = fs::write(note, "");
        }
    }

    pub async fn download(&self, name: &str) -> Result<PathBuf, Cause> {
        let snapshot = self.snapshot.get();
        let revision = snapshot.map_or(&self.repo.revision, |snapshot| &snapshot.commit);
        let (commit, path) = download::download(&self.settings, &self.repo, revision, name).await?;
        _ = self.snapshot.set(Snapshot {
            commit,
            is_unconfirmed: false,
        });
        Ok(path)
    }
}
