//! State that only saves work, behind a lock that is never waited for long.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::thread;

/// Far more than a holder needs, unless it has been descheduled.
const ATTEMPTS: usize = 64;

/// After a `fork`, the lock may be held by a thread that no longer exists. So a caller that cannot
/// get it soon does without the cache.
#[derive(Default)]
pub(crate) struct Cache<T>(Mutex<T>);

impl<T> Cache<T> {
    pub fn lock(&self) -> Option<MutexGuard<'_, T>> {
        for _ in 0..ATTEMPTS {
            match self.0.try_lock() {
                Ok(guard) => return Some(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => thread::yield_now(),
            }
        }
        None
    }
}
