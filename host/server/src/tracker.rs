//! Follows one request to an API, for the metrics, the log and the record.

use std::mem;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use toolsift::{Delta, DiagnosticKind};
use toolsift_api::{ApiError, Error, Event, Finish};
use toolsift_chat::Trace;

use crate::Shared;
use crate::markers::stray_call_marker;
use crate::metrics::{Metrics, ParserCounters};
use crate::record::Reply;
use crate::request_log::{CLIENT_CLOSED, Outcome, RequestLog};

/// Holds one request's permit and counts its events. Dropping it frees the permit and reports how
/// the request went.
pub struct RequestTracker {
    shared: Arc<Shared>,
    log: Arc<RequestLog>,
    permit: Option<OwnedSemaphorePermit>,
    outcome: Outcome,
    offers_tools: bool,
    /// Present if the turn may be recorded.
    recording: Option<Box<Recording>>,
}

struct Recording {
    trace: Trace,
    reply: Reply,
}

impl RequestTracker {
    pub fn new(shared: Arc<Shared>, log: Arc<RequestLog>, api: &'static str) -> Self {
        Self {
            shared,
            log,
            permit: None,
            outcome: Outcome {
                api,
                status: CLIENT_CLOSED,
                ..Outcome::default()
            },
            offers_tools: false,
            recording: None,
        }
    }

    /// Takes a permit, if one is free.
    pub fn admit(&mut self) -> Result<(), Error> {
        let permit = self.shared.permits.clone().try_acquire_owned();
        self.permit = Some(permit.map_err(|_| self.shared.overloaded())?);
        Ok(())
    }

    /// What the turn is to fill in, if turns are recorded.
    pub fn trace(&mut self, model_name: &str) -> Option<Trace> {
        self.shared.config.recorder.as_ref()?;
        let trace = Trace::default();
        let reply = Reply {
            model_name: model_name.into(),
            ..Reply::default()
        };
        self.recording = Some(Box::new(Recording {
            trace: trace.clone(),
            reply,
        }));
        Some(trace)
    }

    pub fn begin_turn(&mut self, parser: &str, model: Option<&str>, offers_tools: bool) {
        if let (Some(recording), Some(name)) = (&mut self.recording, model) {
            recording.reply.model_name = name.into();
        }
        self.shared.metrics.register_parser(parser);
        self.outcome.parser = Some(parser.to_owned());
        self.offers_tools = offers_tools;
    }

    pub fn count(&mut self, event: &Event) {
        if let (Some(recording), Event::Delta(delta)) = (&mut self.recording, event) {
            recording.reply.message.add(delta.as_ref());
        }
        if self.outcome.first_token.is_none() && !matches!(event, Event::Tokens(_)) {
            let waited = self.log.started.elapsed();
            self.outcome.first_token = Some(waited);
            self.shared
                .metrics
                .first_token
                .observe(waited.as_secs_f64());
        }
        match event {
            Event::Finish(finish) => self.count_finish(finish),
            Event::OtherChoice(_, event) => self.count_step(event),
            event => self.count_step(event),
        }
    }

    fn count_step(&mut self, event: &Event) {
        match event {
            Event::Delta(delta) => self.count_delta(delta),
            Event::Repair => {
                self.outcome.repairs += 1;
                self.count_trouble("repaired", |metrics| &metrics.repairs);
            }
            // The first choice's finish has the usage of all.
            Event::Finish(_) | Event::Tokens(_) | Event::OtherChoice(..) => {}
        }
    }

    fn count_delta(&mut self, delta: &Delta) {
        match delta {
            Delta::CallStart { .. } => {
                self.outcome.calls += 1;
                self.count_for_parser(|metrics| &metrics.calls);
            }
            Delta::CallEnd {
                complete: false, ..
            } => self.count_trouble("incomplete_call", |metrics| &metrics.incomplete_calls),
            Delta::Diagnostic { kind, .. } => match kind {
                DiagnosticKind::Mended => {
                    self.count_trouble("mended", |metrics| &metrics.mended_slips);
                }
                DiagnosticKind::UnknownTool => {
                    self.count_trouble("unknown_tool", |metrics| &metrics.unknown_tools);
                }
                DiagnosticKind::Unreadable => _ = self.outcome.troubles.insert("unreadable"),
                DiagnosticKind::Other => _ = self.outcome.troubles.insert("other"),
            },
            _ => {}
        }
    }

    fn count_finish(&mut self, finish: &Finish) {
        self.shared.metrics.count_usage(&finish.usage);
        self.outcome.usage = Some(finish.usage);
        self.outcome.finish_reason = Some(finish.finish_reason());
        self.succeed();
        if !self.offers_tools {
            return;
        }
        let catalog = self.shared.parsers.catalog();
        if let Some(marker) = stray_call_marker(&finish.message, &catalog) {
            self.count_trouble("marker_without_call", |metrics| &metrics.stray_markers);
            tracing::warn!(
                id = self.log.id,
                parser = self.outcome.parser,
                marker,
                "a marker led to no call; the parser may be the wrong one for this model"
            );
        }
    }

    fn count_trouble(&mut self, kind: &'static str, counters: fn(&Metrics) -> &ParserCounters) {
        self.outcome.troubles.insert(kind);
        self.count_for_parser(counters);
    }

    fn count_for_parser(&self, counters: fn(&Metrics) -> &ParserCounters) {
        let label = [("parser", self.outcome.parser.clone().unwrap_or_default())];
        counters(&self.shared.metrics).get_or_create(&label).inc();
    }

    pub fn succeed(&mut self) {
        self.outcome.status = 200;
    }

    /// Counts `error`, and gives it as the client is to see it.
    pub fn fail(&mut self, error: Error) -> ApiError {
        match &error {
            Error::Parser { parser, .. } => {
                self.outcome.parser = Some(parser.clone());
                self.count_for_parser(|metrics| &metrics.guest_failures);
            }
            Error::Model(cause) => tracing::error!(id = self.log.id, "{cause}"),
            _ => {}
        }
        self.refuse(error.into())
    }

    pub fn refuse(&mut self, failure: ApiError) -> ApiError {
        self.outcome.status = failure.status;
        self.outcome.error_code = Some(failure.code.clone());
        // The message stays out of the log, since it may quote a prompt or an output.
        if let Some(recording) = &mut self.recording {
            recording.reply.error_message = Some(failure.message.clone());
        }
        failure
    }
}

impl Drop for RequestTracker {
    fn drop(&mut self) {
        let outcome = mem::take(&mut self.outcome);
        self.shared
            .metrics
            .count_request(outcome.api, outcome.status);
        if let Some(recorder) = &self.shared.config.recorder
            && let Some(Recording { trace, reply }) = self.recording.as_deref()
            && let Some(turn) = trace.take()
        {
            recorder.add(&self.log.id, &turn, &outcome, reply);
        }
        _ = self.log.outcome.set(outcome);
    }
}
