//! A loopback server that poses as an upstream of any kind, and plays back scripted completions.
//! A request's `seed`, which every kind passes on, says which script it gets.

mod checkpoint;
mod wire;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use bytes::Bytes;
pub use checkpoint::Checkpoint;
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::sleep;
pub use toolsift_upstream::Kind;
pub use wire::{CACHED_TOKENS, CONTEXT_LENGTH, PROMPT_TOKENS, SERVED_NAME};

use super::granite::Granite;

/// One completion.
#[derive(Clone, Default)]
pub struct Script {
    pub tokens: Vec<u32>,
    pub ending: Ending,
    /// The time between events.
    pub pace: Option<Duration>,
    /// Whether each byte travels alone, which splits events and characters everywhere.
    pub bytewise: bool,
    /// Holds the completion back before the event of this index, until [`Replay::resume`].
    pub pause_at: Option<usize>,
    /// The seed of the script to play instead if the prompt ends inside the assistant's turn.
    pub continuation: Option<usize>,
}

/// What follows a script's tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Stop,
    Length,
    /// The upstream gives up on the request, and says so.
    Abort,
    /// An error event.
    Error,
    BadJson,
    /// The body ends in good order, with no finish reason.
    Cut,
    /// The connection breaks.
    Reset,
    /// Nothing more comes.
    Stall,
    /// This status and body come in place of the whole completion.
    Refusal(u16, String),
    /// Not even a status comes.
    Silence,
}

/// What the upstream has seen so far.
#[derive(Clone, Default)]
pub struct Seen {
    pub headers: HeaderMap,
    pub body: Bytes,
    pub requests: usize,
    /// Completions that are still being sent.
    pub open: usize,
    /// Those that were dropped before their end.
    pub cancelled: usize,
    /// Prompts that were made for another model. Only [`Replay::start_at`] counts them.
    pub foreign_prompts: usize,
}

pub struct Replay {
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<io::Result<()>>,
    /// Stopping this breaks every connection, as the death of a process would.
    runtime: Option<Runtime>,
}

struct Shared {
    kind: Kind,
    granite: &'static Granite,
    checkpoint: Option<Checkpoint>,
    scripts: Mutex<Vec<Arc<Prepared>>>,
    seen: watch::Sender<Seen>,
    resumed: watch::Sender<bool>,
}

struct Prepared {
    script: Script,
    frames: Vec<Bytes>,
}

impl Replay {
    pub async fn start(kind: Kind) -> Self {
        let address = ([127, 0, 0, 1], 0).into();
        Self::listen(address, kind, Granite::get().await, None).unwrap()
    }

    /// An upstream that is killed when it is dropped, so that another can take its address.
    pub async fn start_at(address: SocketAddr, kind: Kind, checkpoint: &Checkpoint) -> Self {
        let granite = Granite::get().await;
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let listen = || {
            let _entered = runtime.enter();
            Self::listen(address, kind, granite, Some(checkpoint.clone()))
        };
        let mut replay = listen().unwrap();
        replay.runtime = Some(runtime);
        replay
    }

    fn listen(
        address: SocketAddr,
        kind: Kind,
        granite: &'static Granite,
        checkpoint: Option<Checkpoint>,
    ) -> io::Result<Self> {
        let discovery = wire::discovery(
            kind,
            granite,
            checkpoint.as_ref().unwrap_or(&Checkpoint::Granite),
        );
        let shared = Arc::new(Shared {
            kind,
            granite,
            checkpoint,
            scripts: Mutex::default(),
            seen: watch::Sender::default(),
            resumed: watch::Sender::default(),
        });
        let router = discovery
            .route(wire::completion_path(kind), post(complete))
            .layer(axum::extract::DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let listener = toolsift_server::bind(address)?;
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self {
            url,
            shared,
            server,
            runtime: None,
        })
    }

    pub fn granite(&self) -> &'static Granite {
        self.shared.granite
    }

    pub fn completion_url(&self) -> String {
        format!("{}{}", self.url, wire::completion_path(self.shared.kind))
    }

    /// The script in which the model writes `text` and ends its turn.
    pub fn script(&self, text: &str) -> Script {
        Script {
            tokens: self.granite().encode(text),
            ..Script::default()
        }
    }

    /// Adds a script, and gives the seed that asks for it.
    pub fn add(&self, script: Script) -> usize {
        let mut frames = wire::frames(self.shared.kind, self.granite(), &script);
        if script.bytewise {
            frames = frames
                .concat()
                .into_iter()
                .map(|byte| Bytes::from(vec![byte]))
                .collect();
        }
        let mut scripts = self.shared.scripts.lock().unwrap();
        scripts.push(Arc::new(Prepared { script, frames }));
        scripts.len() - 1
    }

    /// Adds the script of `text` and `ending`.
    pub fn add_text(&self, text: &str, ending: Ending) -> usize {
        self.add(Script {
            ending,
            ..self.script(text)
        })
    }

    /// Lets paused completions go on, now and from now on.
    pub fn resume(&self) {
        self.shared.resumed.send_replace(true);
    }

    pub fn seen(&self) -> Seen {
        self.shared.seen.borrow().clone()
    }

    pub async fn wait_for(&self, condition: impl FnMut(&Seen) -> bool) {
        let mut seen = self.shared.seen.subscribe();
        let met = tokio::time::timeout(Duration::from_secs(60), seen.wait_for(condition)).await;
        assert!(met.is_ok(), "the upstream never saw what was expected");
    }

    /// The body of the last request for a completion.
    pub fn last_body(&self) -> Value {
        serde_json::from_slice(&self.seen().body).unwrap()
    }

    /// Its prompt, as text.
    pub fn last_prompt(&self) -> String {
        prompt_of(&self.seen().body, self.granite())
    }
}

fn prompt_of(body: &[u8], granite: &Granite) -> String {
    match serde_json::from_slice::<Value>(body).unwrap()["prompt"].take() {
        Value::String(text) => text,
        ids => granite.decode(&Vec::<u32>::deserialize(ids).unwrap()),
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.server.abort();
        if let Some(runtime) = self.runtime.take() {
            // A runtime cannot wait for its end on a thread of another.
            std::thread::spawn(|| drop(runtime)).join().unwrap();
        }
    }
}

/// One completion while it is sent.
struct Playback {
    shared: Arc<Shared>,
    prepared: Arc<Prepared>,
    sent: usize,
}

impl Playback {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        let Prepared { script, frames } = &*self.prepared;
        if script.pause_at == Some(self.sent) {
            _ = self
                .shared
                .resumed
                .subscribe()
                .wait_for(|&resumed| resumed)
                .await;
        }
        match script.pace {
            Some(pace) if self.sent > 0 => sleep(pace).await,
            // Without a pause, what came before would leave with this, or be lost to a reset.
            _ if script.bytewise || script.ending == Ending::Reset => yield_now().await,
            _ => {}
        }
        if let Some(frame) = frames.get(self.sent) {
            self.sent += 1;
            return Some(Ok(frame.clone()));
        }
        match script.ending {
            Ending::Reset => Some(Err(io::ErrorKind::ConnectionReset.into())),
            Ending::Stall => std::future::pending().await,
            _ => None,
        }
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        self.shared.seen.send_modify(|seen| {
            seen.open -= 1;
            seen.cancelled += usize::from(self.sent < self.prepared.frames.len());
        });
    }
}

async fn complete(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    #[derive(Deserialize)]
    struct Request {
        #[serde(default)]
        seed: usize,
    }

    let seed = serde_json::from_slice::<Request>(&body).unwrap().seed;
    if seed >= shared.scripts.lock().unwrap().len() {
        return (StatusCode::SERVICE_UNAVAILABLE, "still loading").into_response();
    }
    let script = |seed: usize| shared.scripts.lock().unwrap()[seed].clone();
    let is_foreign = |own: &Checkpoint| !own.owns(&prompt_of(&body, shared.granite));
    let is_foreign = shared.checkpoint.as_ref().is_some_and(is_foreign);
    let mut prepared = script(seed);
    if let Some(seed) = prepared.script.continuation
        && !prompt_of(&body, shared.granite).ends_with("<|end_of_role|>")
    {
        prepared = script(seed);
    }
    shared.seen.send_modify(|seen| {
        (seen.headers, seen.body) = (headers, body);
        seen.requests += 1;
        seen.foreign_prompts += usize::from(is_foreign);
        seen.open += 1;
    });
    let playback = Playback {
        shared,
        prepared,
        sent: 0,
    };
    match &playback.prepared.script.ending {
        Ending::Refusal(status, body) => {
            (StatusCode::from_u16(*status).unwrap(), body.clone()).into_response()
        }
        Ending::Silence => std::future::pending().await,
        _ => {
            let frames = stream::unfold(playback, async |mut playback| {
                Some((playback.next().await?, playback))
            });
            let body = Body::from_stream(frames.boxed());
            ([(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
        }
    }
}
