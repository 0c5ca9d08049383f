//! What every request shares.

use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::{Semaphore, SetOnce};
use toolsift::Parsers;
use toolsift_api::{ApiError, Error, RecentItems, Settings};

use crate::deadline::ClientDeadline;
use crate::hosted_tools::HostedToolLog;
use crate::metrics::Metrics;
use crate::offload::Offload;
use crate::{Backend, BackendSource, Config};

pub struct Shared {
    /// Set when start-up is over.
    pub source: SetOnce<Arc<dyn BackendSource>>,
    pub parsers: Parsers,
    pub config: Config,
    pub deadline: ClientDeadline,
    pub permits: Arc<Semaphore>,
    pub offload: Offload,
    pub metrics: Metrics,
    pub hosted_tools: HostedToolLog,
    pub started_at: u64,
    recent_items: Arc<RecentItems>,
}

impl Shared {
    pub fn new(parsers: Parsers, config: Config, deadline: ClientDeadline) -> Self {
        Self {
            source: SetOnce::new(),
            parsers,
            permits: Arc::new(Semaphore::new(config.max_requests as usize)),
            config,
            deadline,
            offload: Offload::new(),
            metrics: Metrics::new(),
            hosted_tools: HostedToolLog::default(),
            started_at: unix_time(),
            recent_items: Arc::default(),
        }
    }

    /// The backend for a request that comes now. During start-up this waits for a while.
    pub async fn backend(&self) -> Result<Arc<Backend>, ApiError> {
        let source = tokio::select! {
            biased;
            source = self.source.wait() => source,
            () = self.deadline.clone().passed() => {
                return Err(ApiError::new(503, "starting", "The model is not ready yet. Try again."));
            }
        };
        Ok(source.checked().await?)
    }

    /// The last backend that was known to be right. There is none during start-up.
    pub fn latest_backend(&self) -> Option<Arc<Backend>> {
        Some(self.source.get()?.latest())
    }

    pub fn settings(&self, backend: &Backend) -> Settings {
        Settings {
            model_name: backend.model_name.clone(),
            reasoning_field: self.config.reasoning_field,
            clock: unix_time,
            recent_items: self.recent_items.clone(),
        }
    }

    pub fn overloaded(&self) -> Error {
        let limit = self.config.max_requests;
        Error::Overloaded(format!(
            "The server is at its limit of {limit} requests. Try again."
        ))
    }
}

fn unix_time() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_secs()
}
