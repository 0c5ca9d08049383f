//! How long a client may keep the server waiting.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// How long a client that makes no progress may hold up a shutdown.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct ClientDeadline {
    pub limit: Duration,
    is_stopping: watch::Receiver<bool>,
}

impl ClientDeadline {
    pub fn new(limit: Duration, is_stopping: watch::Receiver<bool>) -> Self {
        Self { limit, is_stopping }
    }

    pub fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    /// Resolves once the server has been told to stop.
    pub async fn stopping(mut self) {
        _ = self.is_stopping.wait_for(|&is_stopping| is_stopping).await;
    }

    /// Resolves when a wait that starts now has lasted too long.
    pub async fn passed(self) {
        _ = timeout(self.limit, async {
            self.stopping().await;
            sleep(SHUTDOWN_GRACE).await;
        })
        .await;
    }
}
