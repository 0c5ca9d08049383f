//! `toolsift serve`.

use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, process};

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;
use clap::{ValueEnum, value_parser};
use toolsift_chat::Generator;
use toolsift_server::{Config, ReasoningField};
use toolsift_template::Model;
use toolsift_upstream::{GgufModel, Kind, ModelSource, Options, Upstream};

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

#[derive(clap::Args)]
#[command(next_help_heading = "Upstream")]
struct UpstreamArgs {
    /// Have this server generate, and not the local engine. Its key is read from TOOLSIFT_UPSTREAM_API_KEY
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// vllm, sglang, llama-server or openai [default: detected]
    #[arg(long, value_name = "KIND", requires = "upstream")]
    upstream_kind: Option<Kind>,
    /// The upstream's name for the model, if it serves several
    #[arg(long, value_name = "NAME", requires = "upstream")]
    upstream_model: Option<String>,
    /// How long the upstream may be silent, before its first token as well
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    upstream_timeout: u32,
}

/// A model, what generates for it, and its name.
struct Backend(Model, Arc<dyn Generator>, String);

pub fn run(args: Args) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(serve(args))
}

async fn serve(args: Args) -> Result<()> {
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

    let parsers = args.plugins.serve()?;
    let (Backend(model, generator, name), max_requests) = match &args.upstream.upstream {
        Some(url) => (
            upstream(
                url,
                &args.upstream,
                &args.model,
                args.http.served_model_name.as_deref(),
            )
            .await?,
            UPSTREAM_REQUESTS,
        ),
        None => (local(&args.model).await?, LOCAL_REQUESTS),
    };
    let chat = args.model.chat(model, generator, parsers.clone())?;
    let config = Config {
        model_name: args.http.served_model_name.unwrap_or(name),
        api_key: args.http.api_key,
        allowed_origins: args.http.allow_origin,
        max_body_bytes: usize::from(args.http.max_body_mib) << 20,
        max_requests: args.http.max_requests.unwrap_or(max_requests),
        reasoning_field: match args.http.reasoning_field {
            Field::ReasoningContent => ReasoningField::ReasoningContent,
            Field::Reasoning => ReasoningField::Reasoning,
        },
    };
    if config.api_key.is_none() && !address.ip().is_loopback() {
        tracing::warn!("anyone who can reach {address} may use the model: there is no --api-key");
    }
    // Reading a tokenizer frees some 100 MB, which glibc would keep for this thread alone.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions, and releases only free memory.
    unsafe {
        libc::malloc_trim(0)
    };
    let shutdown = shutdown()?;
    tracing::info!(
        "serving {}, listening on http://{address}/v1",
        config.model_name
    );
    Ok(toolsift_server::serve(listener, chat, parsers, config, shutdown).await?)
}

async fn local(args: &ModelArgs) -> Result<Backend> {
    let model = args.load_model(args.id()).await?;
    let generator = args.local_generator(&model).await?;
    Ok(Backend(model, generator, args.id().to_owned()))
}

async fn upstream(
    url: &str,
    args: &UpstreamArgs,
    model_args: &ModelArgs,
    served_name: Option<&str>,
) -> Result<Backend> {
    let upstream = Upstream::connect(Options {
        url: url.to_owned(),
        kind: args.upstream_kind,
        model: args.upstream_model.clone(),
        model_hint: model_args.model.clone(),
        api_key: env::var("TOOLSIFT_UPSTREAM_API_KEY").ok(),
        timeout: Duration::from_secs(args.upstream_timeout.into()),
    })
    .await?;
    let name = upstream.model_name().to_owned();
    tracing::info!(
        "the upstream speaks as {} and serves {name}",
        upstream.kind()
    );
    let model = match &model_args.model {
        Some(id) => model_args.load_model_with(id, upstream.renderer()).await?,
        None => learn_model(&upstream, model_args).await.context(
            "cannot learn the tokenizer and chat template from the upstream; \
             give the model's hub id or folder with --model",
        )?,
    };
    let name = model_args.model.clone().unwrap_or(name);
    let generator = upstream
        .with_model(&model, served_name.unwrap_or(&name))
        .await?;
    Ok(Backend(model, Arc::new(generator), name))
}

async fn learn_model(upstream: &Upstream, args: &ModelArgs) -> Result<Model> {
    match upstream.model_source().await? {
        ModelSource::Files(id) => args.load_model_with(&id, upstream.renderer()).await,
        ModelSource::Gguf(GgufModel {
            template,
            bos_token,
            eos_token,
            added_tokens,
        }) => {
            let Some(template) = args.chat_template()?.or(template) else {
                bail!("its GGUF file has no Jinja chat template, and there is no --chat-template");
            };
            Ok(Model::remote(
                &template,
                &bos_token,
                &eos_token,
                added_tokens,
            )?)
        }
    }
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
