//! What answers requests.

use std::sync::Arc;

use futures::future::{self, BoxFuture};
use toolsift_api::Error;
use toolsift_chat::Chat;

/// A model that is ready for requests.
pub struct Backend {
    /// Runs its turns.
    pub chat: Chat,
    /// Its name in `/v1/models` and in answers.
    pub model_name: String,
}

/// Gives each request its backend. That of an upstream changes when the upstream's model does.
pub trait BackendSource: Send + Sync {
    /// The last backend that was known to be right.
    fn latest(&self) -> Arc<Backend>;

    /// The backend that is right at this moment, or why there is none.
    fn checked(&self) -> BoxFuture<'_, Result<Arc<Backend>, Error>>;
}

/// A backend that never changes.
impl BackendSource for Arc<Backend> {
    fn latest(&self) -> Arc<Backend> {
        self.clone()
    }

    fn checked(&self) -> BoxFuture<'_, Result<Arc<Backend>, Error>> {
        Box::pin(future::ready(self.chat.health().map(|()| self.clone())))
    }
}
