//! An HTTP server with three APIs over one [`Chat`]: OpenAI's chat completions and Responses, and
//! Anthropic's Messages.

mod access;
mod body;
mod driver;
mod hosted_tools;
mod info;
mod metrics;
mod proxy;
mod refusal;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::routing::{any, get, post};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use futures::FutureExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use toolsift::Parsers;
pub use toolsift_api::ReasoningField;
use toolsift_api::Settings;
use toolsift_api::chat_completions::ChatCompletions;
use toolsift_api::messages::Messages;
use toolsift_api::responses::Responses;
use toolsift_chat::Chat;

use hosted_tools::HostedToolLog;
use metrics::Metrics;

/// Connections that may wait to be accepted, so that a burst of clients is not made to retry.
const BACKLOG: u32 = 4096;

/// How long connections may linger at shutdown once every request has been answered.
const LINGER: Duration = Duration::from_secs(5);

/// How the server presents itself, and what it admits. It has no `Debug`, which would show the key.
#[derive(Clone)]
pub struct Config {
    /// The name in `/v1/models` and in answers.
    pub model_name: String,
    /// The key that every request but `/health` must carry.
    pub api_key: Option<String>,
    /// Origins whose pages may call the server, such as `https://example.com`, or `*` for all.
    pub allowed_origins: Vec<String>,
    /// The most bytes in a request's body. A larger one gets 413.
    pub max_body_bytes: usize,
    /// The most requests that may be running or waiting. One more gets 429.
    pub max_requests: u32,
    /// Where chat completions put reasoning.
    pub reasoning_field: ReasoningField,
}

/// What every request shares.
struct Shared {
    chat: Chat,
    parsers: Parsers,
    config: Config,
    permits: Arc<Semaphore>,
    metrics: Metrics,
    hosted_tools: HostedToolLog,
    settings: Settings,
    started_at: u64,
}

/// Listens on `address`, and raises the process's limit on open files as far as it may: the usual
/// 1,024 would end at 500 streams through an upstream.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // On Windows this would let another process take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `shutdown` resolves, and then until every admitted request has been answered.
/// It needs tokio's multi-threaded runtime.
pub async fn serve(
    listener: TcpListener,
    chat: Chat,
    parsers: Parsers,
    config: Config,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let is_loopback = listener.local_addr()?.ip().is_loopback();
    let shared = Arc::new(Shared {
        chat,
        parsers,
        permits: Arc::new(Semaphore::new(config.max_requests as usize)),
        settings: Settings {
            model_name: config.model_name.clone(),
            reasoning_field: config.reasoning_field,
            clock: unix_time,
            recent_items: Arc::default(),
        },
        config,
        metrics: Metrics::new(),
        hosted_tools: HostedToolLog::default(),
        started_at: unix_time(),
    });
    // A token is worth sending at once. A connection on which this fails is dead anyway.
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let shutdown = shutdown.shared();
    let server = axum::serve(listener, router(&shared, is_loopback));
    let drained = async {
        shutdown.clone().await;
        let _all_permits = shared
            .permits
            .acquire_many(shared.config.max_requests)
            .await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        outcome = server.with_graceful_shutdown(shutdown.clone()) => outcome,
        () = drained => Ok(()),
    }
}

fn unix_time() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_secs()
}

fn router(shared: &Arc<Shared>, is_loopback: bool) -> Router {
    let policy = Arc::new(access::Policy::new(&shared.config, is_loopback));
    let cors = policy.cors();
    Router::new()
        .route(
            "/v1/chat/completions",
            post(driver::answer::<ChatCompletions>),
        )
        .route("/v1/responses", post(driver::answer::<Responses>))
        .route("/v1/messages", post(driver::answer::<Messages>))
        .route("/v1/messages/count_tokens", post(driver::count_tokens))
        .route("/v1/models", get(info::models))
        .route("/v1/models/{*name}", get(info::model))
        .route("/v1/parsers", get(info::parsers))
        .route("/health", get(info::health))
        .route("/metrics", get(info::metrics))
        .route("/v1/responses/{*rest}", any(info::nothing_stored))
        .route("/v1/conversations", any(info::nothing_stored))
        .route("/v1/conversations/{*rest}", any(info::nothing_stored))
        .merge(proxy::routes())
        .fallback(info::not_found)
        .method_not_allowed_fallback(info::wrong_method)
        .layer(middleware::from_fn_with_state(policy, access::check))
        .layer(cors)
        .with_state(shared.clone())
}
