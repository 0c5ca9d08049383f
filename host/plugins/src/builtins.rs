//! The components that are embedded in the binary.
//!
//! Their descriptions are cached beside their code, so that a short-lived process can find a name
//! without loading every component.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cache::Entry;
use crate::compilers;
use crate::component::{Component, Kind, Source};
use crate::sandbox::Sandbox;

/// Each component and its digest, from `build.rs`.
static EMBEDDED: &[(&[u8], &str)] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// With `eager`, every component is compiled now rather than on first use.
pub(crate) fn load(sandbox: &Arc<Sandbox>, eager: bool) -> Result<Vec<Arc<Component>>, String> {
    let load_one = |&(wasm, digest): &(&'static [u8], &str)| {
        let entry = sandbox.cache_entry(digest, "description");
        let source = Source {
            kind: Kind::Builtin(wasm),
            digest: digest.to_owned(),
            size: wasm.len(),
            memory_bytes: None,
        };
        let json = entry.as_ref().and_then(Entry::read);
        let component = match json.and_then(|json| serde_json::from_slice(&json).ok()) {
            Some(description) => Component::described(sandbox, source, description),
            None => {
                let component = Component::load(sandbox, source, wasm)?;
                if let (Some(entry), Ok(json)) = (entry, serde_json::to_vec(&component.description))
                {
                    entry.write(&json);
                }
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
