//! Logs the hosted tools that requests bring and the model is not offered.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

/// Clients choose the types, so the number and the length of those that are logged have limits.
const MAX_TYPES: usize = 64;
const MAX_TYPE_CHARS: usize = 64;

/// The types that have been logged. Agents send the same ones with every request.
#[derive(Default)]
pub struct HostedToolLog(Mutex<HashSet<String>>);

impl HostedToolLog {
    pub fn note(&self, types: &[String]) {
        for kind in types {
            let kind: String = kind.chars().take(MAX_TYPE_CHARS).collect();
            let mut logged = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if logged.len() < MAX_TYPES && !logged.contains(&kind) {
                tracing::warn!("tools of type {kind:?} are left out: this server hosts no tools");
                logged.insert(kind);
            }
        }
    }
}
