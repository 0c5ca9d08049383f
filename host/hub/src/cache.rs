//! Where Hugging Face's standard cache keeps one revision of a model.

use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Debug)]
pub(crate) struct Repo {
    pub id: String,
    pub revision: String,
    folder: PathBuf,
}

impl Repo {
    pub fn new(cache: &Path, id: &str, revision: &str) -> Self {
        Self {
            id: id.to_owned(),
            revision: revision.to_owned(),
            folder: cache.join(format!("models--{}", id.replace('/', "--"))),
        }
    }

    /// Whether the revision is a commit, whose files never change.
    pub fn is_pinned(&self) -> bool {
        self.revision.len() == 40 && self.revision.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    fn reference(&self) -> PathBuf {
        self.folder.join("refs").join(&self.revision)
    }

    /// The commit that the revision stood for when a file was last downloaded.
    pub fn cached_commit(&self) -> Option<String> {
        if self.is_pinned() {
            return Some(self.revision.clone());
        }
        let commit = fs::read_to_string(self.reference()).ok()?;
        Some(commit.trim().to_owned())
    }

    pub fn set_commit(&self, commit: &str) -> io::Result<()> {
        if self.cached_commit().as_deref() == Some(commit) {
            return Ok(());
        }
        let reference = self.reference();
        reference.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(reference, commit)
    }

    /// Where a file's content is kept.
    pub fn blob(&self, hash: &str) -> PathBuf {
        self.folder.join("blobs").join(hash)
    }

    /// Where the link to that content is kept.
    pub fn pointer(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    /// Where the cache notes that a commit has no such file.
    pub fn absence_note(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(name)
    }
}
