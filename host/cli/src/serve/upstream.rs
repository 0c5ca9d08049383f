//! Finds out what an upstream serves, at start-up and again whenever that changes.

use std::env;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::value_parser;
use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use toolsift::Parsers;
use toolsift_api::Error;
use toolsift_server::{Backend, BackendSource};
use toolsift_template::Model;
use toolsift_upstream::{GgufModel, Identity, Kind, ModelSource, Options, StartError, Upstream};

use super::{Args, release_free_memory};
use crate::model::ModelArgs;

/// How long an answer about the model is relied on. No engine restarts in less.
const ENGINE_TRUST: Duration = Duration::from_millis(100);

/// The same for a plain upstream, which is sent no token ids and may list thousands of models.
const PLAIN_TRUST: Duration = Duration::from_secs(10);

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Upstream")]
pub struct UpstreamArgs {
    /// Have this server generate, and not the local engine. Its key is read from TOOLSIFT_UPSTREAM_API_KEY
    #[arg(long, value_name = "URL")]
    pub upstream: Option<String>,
    /// vllm, sglang, llama-server or openai [default: detected]
    #[arg(long, value_name = "KIND", requires = "upstream")]
    upstream_kind: Option<Kind>,
    /// The upstream's name for the model, if it serves several
    #[arg(long, value_name = "NAME", requires = "upstream")]
    upstream_model: Option<String>,
    /// How long the upstream may be silent, before its first token as well
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    upstream_timeout: u32,
    /// How long start-up waits for the upstream to open its port and load its model
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    upstream_wait: u32,
}

/// An upstream that is asked what it serves before a prompt is made for it.
#[derive(Clone)]
pub struct FollowedUpstream(Arc<Follower>);

struct Follower {
    args: Arc<Args>,
    parsers: Parsers,
    /// What the upstream served at start-up, which is the model that `--model` describes.
    first: Identity,
    state: Mutex<State>,
    /// Held during a check, so that the requests that wait for it share its result.
    checking: tokio::sync::Mutex<()>,
}

struct State {
    known: Arc<Known>,
    failure: Option<Error>,
    /// Requests that come after this need another check.
    valid_until: Instant,
}

/// An upstream's model, ready for requests.
struct Known {
    upstream: Arc<Upstream>,
    identity: Identity,
    backend: Arc<Backend>,
}

impl FollowedUpstream {
    /// Waits until the upstream is up, and learns its model.
    pub async fn start(args: Arc<Args>, parsers: Parsers) -> Result<Self> {
        let upstream = wait_for(&args).await?;
        let known = Known::discover(upstream, &args, &parsers, None).await?;
        Ok(Self(Arc::new(Follower {
            args,
            parsers,
            first: known.identity.clone(),
            state: Mutex::new(State {
                known: Arc::new(known),
                failure: None,
                valid_until: Instant::now(),
            }),
            checking: tokio::sync::Mutex::default(),
        })))
    }
}

impl BackendSource for FollowedUpstream {
    fn latest(&self) -> Arc<Backend> {
        self.0.state().known.backend.clone()
    }

    fn checked(&self) -> BoxFuture<'_, Result<Arc<Backend>, Error>> {
        let asked_at = Instant::now();
        Box::pin(async move {
            if let Some(verdict) = self.0.verdict(asked_at) {
                return verdict;
            }
            // A task of its own finishes the check even if this request is cancelled.
            let check = tokio::spawn(self.0.clone().check(asked_at)).await;
            check.unwrap_or_else(|error| Err(Error::Model(error.to_string())))
        })
    }
}

impl Follower {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The result of the last check, if it is recent enough.
    fn verdict(&self, asked_at: Instant) -> Option<Result<Arc<Backend>, Error>> {
        let state = self.state();
        (asked_at <= state.valid_until).then(|| state.verdict())
    }

    async fn check(self: Arc<Self>, asked_at: Instant) -> Result<Arc<Backend>, Error> {
        let _checking = self.checking.lock().await;
        if let Some(verdict) = self.verdict(asked_at) {
            return verdict;
        }
        let known = self.state().known.clone();
        // After an outage, the same path may hold other files.
        let was_up = self.state().failure.is_none();
        let current = match known.upstream.identity().await {
            Ok(identity) if was_up && identity == known.identity => Ok(known),
            Ok(_) => self.clone().rediscover().await.map(Arc::new),
            Err(error) => Err(error.into()),
        };

        let mut state = self.state();
        state.valid_until = Instant::now();
        match current {
            Ok(known) => {
                state.failure = None;
                state.valid_until += match known.upstream.kind() {
                    Kind::OpenAi => PLAIN_TRUST,
                    _ => ENGINE_TRUST,
                };
                state.known = known;
            }
            Err(error) => {
                if !error.is::<StartError>() {
                    state.valid_until += RETRY_INTERVAL;
                }
                let failure = for_clients(error);
                if state.failure.as_ref() != Some(&failure) {
                    tracing::warn!("{failure}");
                }
                state.failure = Some(failure);
            }
        }
        state.verdict()
    }

    async fn rediscover(self: Arc<Self>) -> Result<Known> {
        tracing::warn!("the upstream has restarted or changed, so its model is discovered again");
        let discover = async move {
            let upstream = connect(&self.args).await?;
            Known::discover(upstream, &self.args, &self.parsers, Some(&self.first)).await
        };
        // Reading a tokenizer takes a second.
        spawn_blocking(move || Handle::current().block_on(discover)).await?
    }
}

impl State {
    fn verdict(&self) -> Result<Arc<Backend>, Error> {
        let backend = || Ok(self.known.backend.clone());
        self.failure.clone().map_or_else(backend, Err)
    }
}

fn for_clients(error: anyhow::Error) -> Error {
    match error.downcast() {
        Ok(StartError::Failed(error)) => error,
        other => Error::Upstream {
            status: 503,
            code: Some("upstream_changed".into()),
            message: format!(
                "The upstream's model has changed, and cannot be used: {:#}",
                other.map_or_else(|error| error, anyhow::Error::from)
            ),
        },
    }
}

async fn connect(args: &Args) -> Result<Upstream, StartError> {
    let flags = &args.upstream;
    Upstream::connect(Options {
        url: flags.upstream.clone().unwrap_or_default(),
        kind: flags.upstream_kind,
        model: flags.upstream_model.clone(),
        model_hint: args.model.model.clone(),
        api_key: env::var("TOOLSIFT_UPSTREAM_API_KEY").ok(),
        timeout: Duration::from_secs(flags.upstream_timeout.into()),
    })
    .await
}

async fn wait_for(args: &Args) -> Result<Upstream> {
    let limit = Duration::from_secs(args.upstream.upstream_wait.into());
    let started = Instant::now();
    let mut next_reminder = Duration::ZERO;
    loop {
        match connect(args).await {
            Err(error) if error.is_not_up_yet() && started.elapsed() < limit => {
                if started.elapsed() >= next_reminder {
                    tracing::warn!("waiting up to {limit:?} for the upstream. {error}");
                    next_reminder += REMINDER_INTERVAL;
                }
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            connected => return Ok(connected?),
        }
    }
}

impl Known {
    /// `first` is what the upstream served at start-up, unless this is start-up.
    async fn discover(
        upstream: Upstream,
        args: &Args,
        parsers: &Parsers,
        first: Option<&Identity>,
    ) -> Result<Self> {
        let identity = upstream.identity().await?;
        let name = upstream.model_name().to_owned();
        tracing::info!(
            "the upstream speaks as {} and serves {name}",
            upstream.kind()
        );
        let is_first_model = first.is_none_or(|first| first.has_checkpoint_of(&identity));
        let given = args.model.model.as_ref().filter(|_| is_first_model);
        let model = match given {
            Some(id) => args.model.load_model_with(id, upstream.renderer()).await?,
            None => learn_model(&upstream, &args.model).await.context(
                "cannot learn the tokenizer and chat template from the upstream; \
                 give the model's hub id or folder with --model",
            )?,
        };
        let model_name = args.model_name(given.unwrap_or(&name));
        let upstream = Arc::new(upstream.with_model(&model, &model_name).await?);
        let backend = Arc::new(Backend {
            chat: args.model.chat(model, upstream.clone(), parsers.clone())?,
            model_name,
        });
        release_free_memory();
        Ok(Self {
            upstream,
            identity,
            backend,
        })
    }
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
