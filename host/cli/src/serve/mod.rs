//! `toolsift serve`.

mod upstream;

use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, process};

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;
use clap::{ValueEnum, value_parser};
use toolsift::Parsers;
use toolsift_server::{Backend, BackendSource, Config, ReasoningField, Recorder};

use self::upstream::{FollowedUpstream, UpstreamArgs};
use crate::model::ModelArgs;
use crate::sandbox::PluginArgs;

/// The local engine runs a few requests at a time, so a longer queue would only be a longer wait.
const LOCAL_REQUESTS: u32 = 64;
const UPSTREAM_REQUESTS: u32 = 4096;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    http: HttpArgs,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    plugins: PluginArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
struct HttpArgs {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The key that clients must send
    #[arg(long, value_name = "KEY", env = "TOOLSIFT_API_KEY", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    api_key: Option<String>,
    /// Let web pages from this origin call the server; may be repeated, and * allows all
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// The model's name in /v1/models and in answers
    #[arg(long, value_name = "NAME")]
    served_model_name: Option<String>,
    /// The member of a chat completion that carries reasoning
    #[arg(long, value_name = "NAME", default_value = "reasoning_content")]
    reasoning_field: Field,
    /// The size of a request's body
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1024))]
    max_body_mib: u16,
    /// Requests that may be running or waiting [default: 64, or 4096 with --upstream]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_requests: Option<u32>,
    /// How long a client may be idle, or stall while it sends a request or reads an answer
    #[arg(long, value_name = "SECONDS", default_value_t = 65, value_parser = value_parser!(u32).range(1..))]
    client_timeout: u32,
    /// Append each turn to this file: its prompt, raw output, tools and result
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Record only the turns in which something went wrong, in this file or in that of --record
    #[arg(long, value_name = "FILE")]
    record_failures: Option<Option<PathBuf>>,
    /// Accepted so that vLLM's command lines work: tool calls are always on
    #[arg(long)]
    enable_auto_tool_choice: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Field {
    ReasoningContent,
    Reasoning,
}

impl Args {
    /// The name in answers, for a model that calls itself `own`.
    fn model_name(&self, own: &str) -> String {
        self.http.served_model_name.as_deref().unwrap_or(own).into()
    }

    fn config(&self) -> Result<Config> {
        let http = &self.http;
        let max_requests = match self.upstream.upstream {
            Some(_) => UPSTREAM_REQUESTS,
            None => LOCAL_REQUESTS,
        };
        Ok(Config {
            api_key: http.api_key.clone(),
            allowed_origins: http.allow_origin.clone(),
            max_body_bytes: usize::from(http.max_body_mib) << 20,
            max_requests: http.max_requests.unwrap_or(max_requests),
            reasoning_field: match http.reasoning_field {
                Field::ReasoningContent => ReasoningField::ReasoningContent,
                Field::Reasoning => ReasoningField::Reasoning,
            },
            client_timeout: Duration::from_secs(http.client_timeout.into()),
            recorder: http.recorder()?,
        })
    }
}

impl HttpArgs {
    fn recorder(&self) -> Result<Option<Recorder>> {
        let path = match (&self.record, &self.record_failures) {
            (None, None) => return Ok(None),
            (Some(path), None | Some(None)) | (None, Some(Some(path))) => path,
            (None, Some(None)) => bail!("--record-failures needs a file"),
            (Some(_), Some(Some(_))) => {
                bail!("--record and --record-failures name a file each; give only one")
            }
        };
        let recorder = Recorder::open(path, self.record_failures.is_some());
        recorder
            .map(Some)
            .with_context(|| format!("cannot record to {}", path.display()))
    }
}

pub fn run(args: Args) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(Arc::new(args)));
    // A model may still be loading.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn serve(args: Arc<Args>) -> Result<()> {
    let HttpArgs { host, port, .. } = &args.http;
    // The port comes first, so that one in use is reported before a model is downloaded.
    let listen = || {
        toolsift_server::bind(
            (&**host, *port)
                .to_socket_addrs()?
                .min()
                .ok_or(io::ErrorKind::NotFound)?,
        )
    };
    let listener = listen().with_context(|| format!("cannot listen on {host} port {port}"))?;
    let address = listener.local_addr()?;

    let config = args.config()?;
    if config.api_key.is_none() && !address.ip().is_loopback() {
        tracing::warn!("anyone who can reach {address} may use the model: there is no --api-key");
    }
    let parsers = args.plugins.serve()?;
    let start = start(args, parsers.clone());
    toolsift_server::serve(listener, parsers, config, start, shutdown()?).await
}

async fn start(args: Arc<Args>, parsers: Parsers) -> Result<Arc<dyn BackendSource>> {
    if args.upstream.upstream.is_some() {
        return Ok(Arc::new(FollowedUpstream::start(args, parsers).await?));
    }
    let model = args.model.load_model(args.model.id()).await?;
    let generator = args.model.local_generator(&model).await?;
    let backend = Arc::new(Backend {
        chat: args.model.chat(model, generator, parsers)?,
        model_name: args.model_name(args.model.id()),
    });
    release_free_memory();
    Ok(Arc::new(backend))
}

/// Reading a tokenizer frees some 100 MB, which glibc would keep for that thread alone.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions, and releases only free memory.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Resolves at the first SIGTERM or Ctrl-C. A second one ends the process at once.
fn shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut signals = Signals::listen()?;
    Ok(async move {
        signals.next().await;
        tracing::info!("finishing the open requests; signal again to stop at once");
        tokio::spawn(async move {
            signals.next().await;
            process::exit(1);
        });
    })
}

struct Signals {
    #[cfg(unix)]
    terminate: tokio::signal::unix::Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            terminate: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        let terminated = self.terminate.recv();
        #[cfg(not(unix))]
        let terminated = std::future::pending::<()>();
        tokio::select! {
            _ = terminated => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    }
}
