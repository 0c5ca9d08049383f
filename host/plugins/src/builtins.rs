//! The components that are embedded in the binary.
//!
//! Their descriptions are cached beside their code, so that a short-lived process can find a name
//! without loading every component.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use toolsift_stream::Description;

use crate::compilers;
use crate::component::{Component, Kind, Source};
use crate::sandbox::Sandbox;

/// Each component and its digest, from `build.rs`.
static EMBEDDED: &[(&[u8], &str)] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// With `eager`, every component is compiled now rather than on first use.
pub(crate) fn load(
    sandbox: &Arc<Sandbox>,
    cache: Option<&Path>,
    eager: bool,
) -> Result<Vec<Arc<Component>>, String> {
    let load_one = |&(wasm, digest): &(&'static [u8], &str)| {
        let path = cache.map(|cache| cache.join("descriptions").join(digest));
        let source = Source {
            kind: Kind::Builtin(wasm),
            digest: digest.to_owned(),
            size: wasm.len(),
        };
        let component = match path.as_deref().and_then(read_description) {
            Some(description) => Component::described(sandbox, source, description),
            None => {
                let component = Component::load(sandbox, source, wasm)?;
                path.and_then(|path| write_description(&path, &component.description));
                component
            }
        };
        if eager {
            component.code().map_err(|fault| fault.to_string())?;
        }
        Ok(Arc::new(component))
    };
    compilers::run(|| EMBEDDED.par_iter().map(load_one).collect())
        .map_err(|error| error.to_string())?
}

/// A file that is half-written does not parse, and so counts as missing.
fn read_description(path: &Path) -> Option<Description> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_description(path: &Path, description: &Description) -> Option<()> {
    fs::create_dir_all(path.parent()?).ok()?;
    fs::write(path, serde_json::to_vec(description).ok()?).ok()
}
