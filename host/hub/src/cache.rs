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

    fn reference(&self) -> PathBuf {
        self.folder.join("refs").join(&self.revision)
    }

    /// The commit that the revision stood for when a file was last downloaded.
    fn commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.reference()).ok()?;
        Some(commit.trim().to_owned())
    }

    pub fn set_commit(&self, commit: &str) -> io::Result<()> {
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

    /// The path of a file, if it is in the cache.
    pub fn cached(&self, name: &str) -> Option<PathBuf> {
        Some(self.pointer(&self.commit()?, name)).filter(|path| path.exists())
    }

    /// Where the cache notes that the cached commit has no such file.
    pub fn absence_note(&self, name: &str) -> Option<PathBuf> {
        let notes = self.folder.join(".no_exist");
        Some(notes.join(self.commit()?).join(name))
    }
}
