//! Starts a turn, and decides on which threads it runs.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use toolsift_api::{Api, Error, Event, Request};
use toolsift_chat::{Trace, TurnOptions};

use crate::offload::BLOCKING;
use crate::tracker::RequestTracker;
use crate::{Backend, Shared};

/// A schema is read when its tool is called. From this size, that may take milliseconds.
const LARGE_SCHEMA_BYTES: usize = 32 << 10;

pub type Starting = BoxFuture<'static, Result<RunningTurn, Error>>;

/// Dropping it cancels the turn.
pub struct RunningTurn {
    parser: String,
    /// Absent for the usual model.
    model: Option<String>,
    pub prompt_tokens: usize,
    offers_tools: bool,
    pub events: BoxStream<'static, Result<Event, Error>>,
}

impl RunningTurn {
    /// Tells the answer and the tracker who generates and who parses.
    pub fn introduce(&self, api: &mut impl Api, tracker: &mut RequestTracker) {
        tracker.begin_turn(&self.parser, self.model.as_deref(), self.offers_tools);
        if let Some(name) = &self.model {
            api.name_model(name);
        }
    }
}

/// Templates, grammars and detection always run apart from the threads that serve sockets. After
/// that, only a built-in parser runs on those, since it takes less time for a token than a handover.
pub fn start_turn(
    shared: Arc<Shared>,
    backend: Arc<Backend>,
    request: Request,
    trace: Option<Trace>,
) -> Starting {
    let named = request.parser.as_deref();
    let threads = match named.and_then(|name| shared.parsers.find(name).ok()) {
        Some(parser) => shared.offload.for_parser(&parser),
        None => shared.offload.shared(),
    };
    let start = async move {
        let tools = request.offered_tools();
        let offers_tools = !tools.is_empty();
        let has_large_schema =
            (tools.iter()).any(|tool| tool.parameters.len() >= LARGE_SCHEMA_BYTES);
        let options = TurnOptions {
            trace,
            blocking: BLOCKING,
        };
        let turn = backend.chat.turn_with(request, &options).await?;
        let parser = turn.parser_component();
        let may_be_slow = has_large_schema || parser.plugin_file().is_some();
        Ok(RunningTurn {
            parser: turn.parser().into(),
            model: turn.model().map(String::from),
            prompt_tokens: turn.prompt_tokens(),
            offers_tools,
            events: match may_be_slow {
                true => shared.offload.for_parser(parser).run_stream(turn),
                false => turn.boxed(),
            },
        })
    };
    threads.run(start).boxed()
}
