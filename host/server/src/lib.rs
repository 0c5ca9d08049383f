//! An HTTP server with three APIs over one model: OpenAI's chat completions and Responses, and
//! Anthropic's Messages.

mod access;
mod backend;
mod body;
mod connection;
mod deadline;
mod driver;
mod hosted_tools;
mod info;
mod line_writer;
mod markers;
mod metrics;
mod offload;
mod probes;
mod proxy;
mod record;
mod refusal;
mod request_log;
mod shared;
mod tracker;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::{any, get, post};
use axum::{Router, middleware};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use toolsift::Parsers;
pub use toolsift_api::ReasoningField;
use toolsift_api::chat_completions::ChatCompletions;
use toolsift_api::messages::Messages;
use toolsift_api::responses::Responses;

pub use backend::{Backend, BackendSource};
use deadline::{ClientDeadline, SHUTDOWN_GRACE};
pub use line_writer::LineWriter;
pub use record::{RECORD_VERSION, Recorder};
use shared::Shared;

/// Connections that may wait to be accepted, so that a burst of clients is not made to retry.
const BACKLOG: u32 = 4096;

/// How the server presents itself, and what it admits. It has no `Debug`, which would show the key.
#[derive(Clone)]
pub struct Config {
    /// The key that every request but `/health` and `/ready` must carry.
    pub api_key: Option<String>,
    /// Origins whose pages may call the server, such as `https://example.com`, or `*` for all.
    pub allowed_origins: Vec<String>,
    /// The most bytes in a request's body. A larger one gets 413.
    pub max_body_bytes: usize,
    /// The most requests that may be running or waiting. One more gets 429.
    pub max_requests: u32,
    /// Where chat completions put reasoning.
    pub reasoning_field: ReasoningField,
    /// How long a client may go without sending its request or reading its answer.
    pub client_timeout: Duration,
    /// Where turns are recorded, if they are.
    pub recorder: Option<Recorder>,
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
/// Probes are answered while `start` runs, and other requests wait for it. It needs tokio's
/// multi-threaded runtime.
pub async fn serve<E: From<io::Error>>(
    listener: TcpListener,
    parsers: Parsers,
    config: Config,
    start: impl Future<Output = Result<Arc<dyn BackendSource>, E>>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<(), E> {
    let address = listener.local_addr()?;
    let (stop, is_stopping) = watch::channel(false);
    tokio::spawn(async move {
        shutdown.await;
        stop.send_replace(true);
    });
    let deadline = ClientDeadline::new(config.client_timeout, is_stopping);
    let shared = Arc::new(Shared::new(parsers, config, deadline.clone()));
    let router = router(&shared, address.ip().is_loopback());
    let mut connections = tokio::spawn(connection::accept_all(listener, router, deadline.clone()));

    let source = tokio::select! {
        source = start => source.inspect_err(|_| connections.abort())?,
        () = deadline.clone().stopping() => return Ok(()),
    };
    let name = source.latest().model_name.clone();
    _ = shared.source.set(source);
    tracing::info!("serving {name}, listening on http://{address}/v1");

    let answered = async {
        deadline.stopping().await;
        let _all = shared
            .permits
            .acquire_many(shared.config.max_requests)
            .await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        _ = &mut connections => {}
        () = answered => connections.abort(),
    }
    if let Some(recorder) = &shared.config.recorder {
        recorder.drain();
    }
    Ok(())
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
        .route("/health", get(probes::health))
        .route("/ready", get(probes::ready))
        .route("/metrics", get(info::metrics))
        .route("/v1/responses/{*rest}", any(info::nothing_stored))
        .route("/v1/conversations", any(info::nothing_stored))
        .route("/v1/conversations/{*rest}", any(info::nothing_stored))
        .merge(proxy::routes())
        .fallback(info::not_found)
        .method_not_allowed_fallback(info::wrong_method)
        .layer(middleware::from_fn_with_state(policy, access::check))
        .layer(cors)
        .layer(middleware::from_fn(request_log::identify))
        .with_state(shared.clone())
}
