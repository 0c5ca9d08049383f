//! The log on stderr, as text or as JSON.

use std::{fmt, io};

use serde_json::{Map, Value};
use toolsift_server::LineWriter;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Starts logging. With a `queue`, lines go there and not straight to stderr.
pub fn start(level: LevelFilter, format: Format, queue: Option<LineWriter>) {
    let targets = Targets::new()
        .with_target("toolsift", level)
        .with_default(level.min(LevelFilter::WARN));
    let writer = match queue {
        Some(queue) => BoxMakeWriter::new(move || queue.clone()),
        None => BoxMakeWriter::new(io::stderr),
    };
    let log = tracing_subscriber::fmt::layer().with_writer(writer);
    let log = match format {
        Format::Text => log.with_target(false).boxed(),
        Format::Json => log.event_format(JsonLines).boxed(),
    };
    tracing_subscriber::registry()
        .with(log)
        .with(targets)
        .init();
}

/// One flat object for each event.
struct JsonLines;

impl<S, N> FormatEvent<S, N> for JsonLines
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        let mut members = Members(Map::new());
        members.add("time", format!("{:.6}", jiff::Timestamp::now()));
        members.add("level", event.metadata().level().as_str());
        event.record(&mut members);
        writeln!(out, "{}", Value::Object(members.0))
    }
}

struct Members(Map<String, Value>);

impl Members {
    fn add(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }
}

impl Visit for Members {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field.name(), value);
    }
}
