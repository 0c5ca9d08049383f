//! Who may call: the key, and the checks that keep web pages away from a local server.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;
use toolsift_api::ApiError;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use crate::Config;
use crate::refusal::refuse;
use crate::request_log::{ANTHROPIC_REQUEST_ID, REQUEST_ID};

pub struct Policy {
    api_key: Option<String>,
    allowed_origins: Vec<String>,
    /// A page can point its own name at 127.0.0.1, and is then of the same origin. Where only
    /// the address protects the server, the name must therefore be a local one too.
    local_names_only: bool,
}

impl Policy {
    pub fn new(config: &Config, is_loopback: bool) -> Self {
        let origins = config.allowed_origins.iter();
        Self {
            api_key: config.api_key.clone(),
            allowed_origins: origins
                .map(|origin| origin.trim_end_matches('/').into())
                .collect(),
            local_names_only: is_loopback && config.api_key.is_none(),
        }
    }

    /// Answers browsers' preflight requests, and lets allowed origins read answers.
    pub fn cors(self: &Arc<Self>) -> CorsLayer {
        let policy = self.clone();
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| {
                origin.to_str().is_ok_and(|origin| policy.allows(origin))
            }))
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([REQUEST_ID, ANTHROPIC_REQUEST_ID])
    }

    fn allows(&self, origin: &str) -> bool {
        let mut allowed = self.allowed_origins.iter();
        allowed.any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin))
    }

    fn check_origin(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let host = text(headers, header::HOST.as_str()).unwrap_or("localhost");
        let is_own = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, name)| name == host)
        };
        if let Some(origin) = text(headers, header::ORIGIN.as_str())
            && !is_own(origin)
            && !self.allows(origin)
        {
            let message =
                format!("Pages from {origin} may not call this server; see --allow-origin.");
            return Err(ApiError::new(403, "origin_not_allowed", message));
        }
        if self.local_names_only
            && !is_local_name(host)
            && !["http", "https"]
                .iter()
                .any(|scheme| self.allows(&format!("{scheme}://{host}")))
        {
            let message = format!(
                "This server does not answer to the name {host}. Give it an --api-key, \
                 or list the name with --allow-origin."
            );
            return Err(ApiError::new(403, "host_not_allowed", message));
        }
        Ok(())
    }

    fn check_key(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some(key) = &self.api_key else {
            return Ok(());
        };
        let bearer = text(headers, header::AUTHORIZATION.as_str())
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        let mut offered = bearer.into_iter().chain(text(headers, "x-api-key"));
        if offered.any(|offered| offered.as_bytes().ct_eq(key.as_bytes()).into()) {
            return Ok(());
        }
        let message = "The API key is missing or wrong. \
                       Send it as `Authorization: Bearer KEY` or as `x-api-key: KEY`.";
        Err(ApiError::new(401, "invalid_api_key", message))
    }
}

pub async fn check(State(policy): State<Arc<Policy>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let outcome = match request.uri().path() {
        "/health" | "/ready" => Ok(()),
        _ => policy
            .check_origin(headers)
            .and_then(|()| policy.check_key(headers)),
    };
    match outcome {
        Ok(()) => next.run(request).await,
        Err(failure) => refuse(request, &failure),
    }
}

/// A header that is there but is not text counts as empty, which nothing allows.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

/// Whether `host` is an address, or a name that nobody can register.
fn is_local_name(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().to_ascii_lowercase();
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || matches!(name.rsplit('.').next(), Some("localhost" | "internal"))
}
