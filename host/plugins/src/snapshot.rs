//! The parsers that are loaded at one moment.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use toolsift_stream::{Catalog, guest};

use crate::PluginError;
use crate::component::Component;
use crate::fork::NoFork;

pub(crate) struct Snapshot {
    pub catalog: Arc<Catalog>,
    pub components: Vec<Arc<Component>>,
    pub errors: Vec<PluginError>,
}

impl Snapshot {
    pub fn new(components: Vec<Arc<Component>>, errors: Vec<PluginError>) -> Self {
        Self {
            catalog: Arc::new(catalog(&components)),
            components,
            errors,
        }
    }
}

/// The latest snapshot.
pub(crate) struct Current(RwLock<Arc<Snapshot>>);

impl Current {
    pub fn new(snapshot: Snapshot) -> Arc<Self> {
        Arc::new(Self(RwLock::new(Arc::new(snapshot))))
    }

    pub fn get(&self) -> Arc<Snapshot> {
        let _no_fork = NoFork::enter();
        let current = self.0.read().unwrap_or_else(PoisonError::into_inner);
        current.clone()
    }

    pub fn set(&self, snapshot: Snapshot) {
        let _no_fork = NoFork::enter();
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let _old = std::mem::replace(&mut *current, Arc::new(snapshot));
        // Freeing the old code must not hold up readers.
        drop(current);
    }
}

pub(crate) fn catalog(components: &[Arc<Component>]) -> Catalog {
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
