//! What `/metrics` counts.

use std::sync::atomic::Ordering;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use toolsift_api::Usage;
use toolsift_chat::GpuUsage;

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;
pub type ParserCounters = Counters<1>;

pub struct Metrics {
    registry: Registry,
    requests: Counters<2>,
    in_flight: Gauge,
    pub first_token: Histogram,
    prompt_tokens: Counter,
    cached_tokens: Counter,
    completion_tokens: Counter,
    pub calls: ParserCounters,
    pub incomplete_calls: ParserCounters,
    pub mended_slips: ParserCounters,
    pub repairs: ParserCounters,
    pub unknown_tools: ParserCounters,
    pub stray_markers: ParserCounters,
    pub guest_failures: ParserCounters,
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
            stray_markers: add(
                all,
                "markers_without_call",
                "Turns with a call marker left in their text",
            ),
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

    pub fn count_request(&self, api: &str, status: u16) {
        let labels = [("api", api.to_owned()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
    }

    pub fn count_usage(&self, usage: &Usage) {
        self.prompt_tokens.inc_by(usage.prompt_tokens as u64);
        self.cached_tokens.inc_by(usage.cached_tokens as u64);
        self.completion_tokens
            .inc_by(usage.completion_tokens as u64);
    }

    /// Gives `parser` its series at zero, so that a rate sees the first event as a rise.
    pub fn register_parser(&self, parser: &str) {
        let label = [("parser", parser.to_owned())];
        for family in [
            &self.calls,
            &self.incomplete_calls,
            &self.mended_slips,
            &self.repairs,
            &self.unknown_tools,
            &self.stray_markers,
            &self.guest_failures,
        ] {
            drop(family.get_or_create(&label));
        }
    }
}
