//! What needs files or threads.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
};

use futures::executor::block_on;

use crate::{Engine, Error, Handle, Loader, Options};

/// Small enough to stay in the processor's cache between being read and being quantised.
const READ_BYTES: usize = 4 << 20;

impl Engine {
    /// Loads a model from its `config.json` and all of its safetensors files. Blocks.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], or any error of [`Loader`].
    pub fn load(config: &Path, weights: &[PathBuf], options: Options) -> Result<Self, Error> {
        let config_json = fs::read_to_string(config).map_err(|cause| unreadable(config, cause))?;
        let mut loader = block_on(Loader::new(&config_json, options))?;
        for path in weights {
            push_file(&mut loader, path).map_err(|error| match error {
                Error::Weights(cause) => Error::Weights(format!("{}: {cause}", path.display())),
                other => other,
            })?;
        }
        loader.finish()
    }

    /// Runs the engine on a thread of its own, which ends once all handles and jobs are gone.
    pub fn spawn(self) -> Handle {
        let handle = self.handle();
        thread::spawn(|| block_on(self.run()));
        handle
    }
}

// Reading, unlike mapping, keeps the unquantised file out of the process's resident memory.
fn push_file(loader: &mut Loader, path: &Path) -> Result<(), Error> {
    let mut file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    let mut buffer = vec![0; READ_BYTES];
    loop {
        match file
            .read(&mut buffer)
            .map_err(|cause| unreadable(path, cause))?
        {
            0 => return loader.end_file(),
            length => loader.push(&buffer[..length])?,
        }
    }
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::Read {
        path: path.to_owned(),
        cause: cause.into(),
    }
}
