//! What `/metrics` counts.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::sync::OwnedSemaphorePermit;
use toolsift::{Delta, DiagnosticKind};
use toolsift_api::{ApiError, Error, Event};
use toolsift_chat::GpuUsage;

use crate::Shared;

/// nginx's status for a request whose client went away.
const CLIENT_CLOSED: u16 = 499;

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub struct Metrics {
    registry: Registry,
    requests: Counters<2>,
    in_flight: Gauge,
    first_token: Histogram,
    prompt_tokens: Counter,
    cached_tokens: Counter,
    completion_tokens: Counter,
    calls: Counters<1>,
    incomplete_calls: Counters<1>,
    mended_slips: Counters<1>,
    repairs: Counters<1>,
    unknown_tools: Counters<1>,
    guest_failures: Counters<1>,
    gpu_dispatches: Counter,
    gpu_read_bytes: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }

        let mut registry = Registry::with_prefix("toolsift");
        let first_token = Histogram::new(exponential_buckets(0.001, 2.0, 18));
        let help = "Time from a request to its first output";
        registry.register("first_token_seconds", help, first_token.clone());
        let all = &mut registry;
        Self {
            first_token,
            requests: add(
                all,
                "requests",
                "Requests by API and by the status of their outcome",
            ),
            in_flight: add(
                all,
                "requests_in_flight",
                "Requests that are running or waiting",
            ),
            prompt_tokens: add(
                all,
                "prompt_tokens",
                "Tokens in the prompts of finished turns",
            ),
            cached_tokens: add(all, "cached_tokens", "Prompt tokens that were cached"),
            completion_tokens: add(
                all,
                "completion_tokens",
                "Tokens generated in finished turns",
            ),
            calls: add(all, "tool_calls", "Tool calls begun"),
            incomplete_calls: add(all, "incomplete_calls", "Tool calls cut off or unreadable"),
            mended_slips: add(
                all,
                "mended_slips",
                "Slips in a call's syntax that were mended",
            ),
            repairs: add(
                all,
                "repairs",
                "Generations that went on from the fault in a broken call",
            ),
            unknown_tools: add(all, "unknown_tools", "Calls to a tool that was not offered"),
            guest_failures: add(all, "guest_failures", "Turns ended by a failing parser"),
            gpu_dispatches: add(all, "gpu_dispatches", "Shaders launched on the GPU"),
            gpu_read_bytes: add(all, "gpu_read_bytes", "Bytes read back from the GPU"),
            registry,
        }
    }

    pub fn text(&self, in_flight: usize, gpu: GpuUsage) -> String {
        // The engine keeps these totals. Taking the larger keeps two scrapes from setting them back.
        self.gpu_dispatches
            .inner()
            .fetch_max(gpu.dispatches, Ordering::Relaxed);
        self.gpu_read_bytes
            .inner()
            .fetch_max(gpu.read_bytes, Ordering::Relaxed);
        self.in_flight.set(in_flight as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }

    /// Gives `parser` its series at zero, so that a rate sees the first event as a rise.
    fn register_parser(&self, parser: &str) {
        let label = [("parser", parser.to_owned())];
        for family in [
            &self.calls,
            &self.incomplete_calls,
            &self.mended_slips,
            &self.repairs,
            &self.unknown_tools,
            &self.guest_failures,
        ] {
            drop(family.get_or_create(&label));
        }
    }
}

/// Holds one request's permit and counts its events. Dropping it frees the permit and records the
/// request's status.
pub struct RequestTracker {
    shared: Arc<Shared>,
    api: &'static str,
    permit: Option<OwnedSemaphorePermit>,
    /// When the request came, until its first output.
    waiting_since: Option<Instant>,
    parser: String,
    status: u16,
}

impl RequestTracker {
    pub fn new(shared: Arc<Shared>, api: &'static str) -> Self {
        Self {
            shared,
            api,
            permit: None,
            waiting_since: Some(Instant::now()),
            parser: String::new(),
            status: CLIENT_CLOSED,
        }
    }

    /// Takes a permit, if one is free.
    pub fn admit(&mut self) -> Result<(), Error> {
        let permit = self
            .shared
            .permits
            .clone()
            .try_acquire_owned()
            .map_err(|_| {
                let limit = self.shared.config.max_requests;
                Error::Overloaded(format!(
                    "The server is at its limit of {limit} requests. Try again."
                ))
            })?;
        self.permit = Some(permit);
        Ok(())
    }

    pub fn begin_turn(&mut self, parser: &str) {
        self.shared.metrics.register_parser(parser);
        self.parser = parser.to_owned();
    }

    pub fn count(&mut self, event: &Event) {
        let metrics = &self.shared.metrics;
        if let Some(since) = self.waiting_since.take() {
            metrics.first_token.observe(since.elapsed().as_secs_f64());
        }
        let delta = match event {
            Event::Delta(delta) => delta,
            Event::Tokens(_) => return,
            // The first choice's finish has the usage of all.
            Event::OtherChoice(_, event) if matches!(**event, Event::Finish(_)) => return,
            Event::OtherChoice(_, event) => return self.count(event),
            Event::Repair => return self.count_for_parser(&metrics.repairs),
            Event::Finish(finish) => {
                let usage = finish.usage;
                metrics.prompt_tokens.inc_by(usage.prompt_tokens as u64);
                metrics.cached_tokens.inc_by(usage.cached_tokens as u64);
                metrics
                    .completion_tokens
                    .inc_by(usage.completion_tokens as u64);
                return self.succeed();
            }
        };
        let family = match delta {
            Delta::CallStart { .. } => &metrics.calls,
            Delta::CallEnd {
                complete: false, ..
            } => &metrics.incomplete_calls,
            Delta::Diagnostic {
                kind: DiagnosticKind::Mended,
                ..
            } => &metrics.mended_slips,
            Delta::Diagnostic {
                kind: DiagnosticKind::UnknownTool,
                ..
            } => &metrics.unknown_tools,
            _ => return,
        };
        self.count_for_parser(family);
    }

    fn count_for_parser(&self, family: &Counters<1>) {
        family
            .get_or_create(&[("parser", self.parser.clone())])
            .inc();
    }

    pub fn succeed(&mut self) {
        self.status = 200;
    }

    /// Counts `error`, and gives it as the client is to see it.
    pub fn fail(&mut self, error: Error) -> ApiError {
        match &error {
            Error::Parser { parser, .. } => {
                let label = [("parser", parser.clone())];
                self.shared
                    .metrics
                    .guest_failures
                    .get_or_create(&label)
                    .inc();
            }
            Error::Model(cause) => tracing::error!("{cause}"),
            _ => {}
        }
        self.refuse(error.into())
    }

    pub fn refuse(&mut self, failure: ApiError) -> ApiError {
        self.status = failure.status;
        if failure.status >= 500 {
            // The message stays out of the log, since it may quote a prompt or an output.
            tracing::warn!(
                "{} failed with {} {:?}",
                self.api,
                failure.status,
                failure.code
            );
        }
        failure
    }
}

impl Drop for RequestTracker {
    fn drop(&mut self) {
        let labels = [
            ("api", self.api.to_owned()),
            ("status", self.status.to_string()),
        ];
        self.shared.metrics.requests.get_or_create(&labels).inc();
    }
}
