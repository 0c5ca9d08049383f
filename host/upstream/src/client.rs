//! HTTP to the upstream: its address, its key and its time limit.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolsift_api::Error;

use crate::{Options, StartError, failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Under the five seconds after which uvicorn and llama-server close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// The base URL without `/v1`.
    root: Arc<str>,
    api_key: Option<Arc<str>>,
    timeout: Duration,
}

impl Client {
    pub fn new(options: &Options) -> Result<Self, StartError> {
        let url = Url::parse(&options.url).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(StartError::Url)?;
        let root = url.as_str().trim_end_matches('/').trim_end_matches("/v1");
        let http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .redirect(redirect::Policy::none())
            .build()
            .map_err(failure::unreachable)?;
        let api_key = options.api_key.as_deref().map(str::trim);
        Ok(Self {
            http,
            root: root.into(),
            api_key: api_key.filter(|key| !key.is_empty()).map(Arc::from),
            timeout: options.timeout,
        })
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.root));
        match &self.api_key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Sends `request`, and reads a refusal into an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let spare = request.try_clone();
        let mut response = self.in_time(request.send()).await?;
        // A server may close a kept connection just as it is used again. No request here changes
        // anything upstream, so one that got no answer at all is sent once more.
        if let (Err(error), Some(spare)) = (&response, spare)
            && !error.is_connect()
        {
            response = self.in_time(spare.send()).await?;
        }
        let response = response.map_err(failure::unreachable)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.in_time(response.text()).await?.unwrap_or_default();
        Err(self.refusal(Some(status.as_u16()), &body))
    }

    /// Sends `request`, and reads the whole answer.
    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let response = self.send(request).await?;
        let body = self.in_time(response.bytes()).await?;
        serde_json::from_slice(&body.map_err(|_| failure::cut())?).map_err(failure::unreadable)
    }

    /// Posts `body` to `/tokenize`, whose answer has the same form in every engine.
    pub async fn tokenize(&self, body: Value) -> Result<Vec<u32>, Error> {
        #[derive(Deserialize)]
        struct Tokens {
            tokens: Vec<u32>,
        }

        let answer: Tokens = self.fetch(self.post("/tokenize").json(&body)).await?;
        Ok(answer.tokens)
    }

    /// The error that the upstream reported in `body`, without the key, which some servers quote.
    pub fn refusal(&self, status: Option<u16>, body: &str) -> Error {
        match &self.api_key {
            Some(key) => failure::reported(status, &body.replace(&**key, "[key]")),
            None => failure::reported(status, body),
        }
    }

    /// Waits for `step` as long as the upstream may be silent.
    pub async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T, Error> {
        let outcome = tokio::time::timeout(self.timeout, step).await;
        outcome.map_err(|_| failure::stalled(self.timeout))
    }
}
