//! A component's instance, and what lets it serve the next stream without being opened again.

use std::mem;
use std::sync::Arc;

use crate::cache::Cache;
use crate::guest::{
    Fault, FinishReason, Input, Instance, Passed, Promise, Record, Reply, Request, Settings,
};
use crate::markers::MarkerTokens;
use crate::{Tool, UnknownTools};

/// For each component.
const MAX_IDLE_SESSIONS: usize = 32;

/// A stream's settings, with the large ones in a form that is cheap to compare and to keep.
pub(crate) struct Setup<'a> {
    /// Without tools and marker tokens.
    pub settings: Settings<'a>,
    pub tools: Option<&'a Arc<[Tool]>>,
    pub markers: Option<Arc<MarkerTokens>>,
}

/// The [`Setup`] of an instance's last `open`.
struct KeptSetup {
    dialect: String,
    tools: Option<Arc<[Tool]>>,
    unknown_tools: Option<UnknownTools>,
    reasoning_open: bool,
    reasoning_style: Option<String>,
    options: String,
    markers: Option<Arc<MarkerTokens>>,
    spans: bool,
}

impl KeptSetup {
    fn new(setup: &Setup<'_>) -> Self {
        let settings = &setup.settings;
        Self {
            dialect: settings.dialect.to_owned(),
            tools: setup.tools.cloned(),
            unknown_tools: settings.unknown_tools,
            reasoning_open: settings.reasoning_open,
            reasoning_style: settings.reasoning_style.map(str::to_owned),
            options: settings.options.to_owned(),
            markers: setup.markers.clone(),
            spans: settings.spans,
        }
    }

    fn equals(&self, setup: &Setup<'_>) -> bool {
        // Every member is named, so that a new one cannot be left out of the comparison.
        let Settings {
            dialect,
            tools: _,
            unknown_tools,
            reasoning_open,
            reasoning_style,
            options,
            marker_tokens: _,
            spans,
        } = setup.settings;
        self.dialect == dialect
            && self.unknown_tools == unknown_tools
            && self.reasoning_open == reasoning_open
            && self.reasoning_style.as_deref() == reasoning_style
            && self.options == options
            && self.spans == spans
            && self.markers.as_ref().map(Arc::as_ptr) == setup.markers.as_ref().map(Arc::as_ptr)
            && match (&self.tools, setup.tools) {
                (Some(kept), Some(tools)) => Arc::ptr_eq(kept, tools) || kept == tools,
                (kept, tools) => kept.is_none() && tools.is_none(),
            }
    }
}

/// An instance, and what the host remembers about it between streams.
pub(crate) struct Session {
    instance: Box<dyn Instance>,
    request: Vec<u8>,
    setup: Option<Box<KeptSetup>>,
    /// The instance has not been told of the current stream, so the next request restarts it.
    must_restart: bool,
    first_promise: FirstPromise,
}

/// What an instance promises before any input. It depends only on the settings.
enum FirstPromise {
    NotAsked,
    Known(Option<Promise>),
}

impl Session {
    pub fn new(instance: Box<dyn Instance>) -> Self {
        Self {
            instance,
            request: Vec::new(),
            setup: None,
            must_restart: false,
            first_promise: FirstPromise::NotAsked,
        }
    }

    pub fn resume(mut self) -> Result<Self, Fault> {
        self.instance.resume()?;
        Ok(self)
    }

    pub fn instance(&mut self) -> &mut dyn Instance {
        &mut *self.instance
    }

    fn has_setup(&self, setup: &Setup<'_>) -> bool {
        self.setup.as_ref().is_some_and(|kept| kept.equals(setup))
    }

    /// Starts a stream. From the third in a row with the same settings, that needs no call.
    pub fn open(&mut self, setup: &Setup<'_>) -> Result<(), Fault> {
        if self.has_setup(setup) {
            if let FirstPromise::NotAsked = self.first_promise {
                self.first_promise = FirstPromise::Known(self.ask_first_promise()?);
            }
            self.must_restart = true;
            return Ok(());
        }
        self.instance.open(&Settings {
            tools: setup.tools.map(|tools| &tools[..]),
            marker_tokens: setup.markers.as_ref().map_or(&[], |markers| &markers.texts),
            ..setup.settings
        })?;
        self.setup = Some(Box::new(KeptSetup::new(setup)));
        self.first_promise = FirstPromise::NotAsked;
        Ok(())
    }

    /// Pushes nothing to a stream of its own, which is then abandoned.
    fn ask_first_promise(&mut self) -> Result<Option<Promise>, Fault> {
        self.must_restart = true;
        let mut reply = self.exchange(None, Input::plain(""), None)?;
        Ok(match reply.next_record()? {
            Some(Record::Promise(promise)) => Some(promise.into_owned()),
            _ => None,
        })
    }

    /// The promise that holds at the start of the stream, if it is known.
    pub fn first_promise(&self) -> Option<&Promise> {
        match &self.first_promise {
            FirstPromise::Known(promise) => promise.as_ref(),
            FirstPromise::NotAsked => None,
        }
    }

    /// Pushes, or finishes if there is a reason.
    #[inline]
    pub fn exchange(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        finish: Option<FinishReason>,
    ) -> Result<Reply<'_>, Fault> {
        let request = Request {
            finish,
            restart: mem::take(&mut self.must_restart),
            passed,
            input,
        };
        request.write(&mut self.request);
        self.instance.exchange(&self.request).map(Reply::new)
    }
}

/// One component's sessions whose streams have finished, the latest last.
#[derive(Default)]
pub(crate) struct IdleSessions(Cache<Vec<Session>>);

impl IdleSessions {
    /// One that was opened with `setup`, or else the latest.
    pub fn take(&self, setup: &Setup<'_>) -> Option<Session> {
        let mut idle = self.0.lock()?;
        match idle.iter().rposition(|session| session.has_setup(setup)) {
            Some(index) => Some(idle.remove(index)),
            None => idle.pop(),
        }
    }

    pub fn keep(&self, mut session: Session) {
        if session.instance.suspend()
            && let Some(mut idle) = self.0.lock()
            && idle.len() < MAX_IDLE_SESSIONS
        {
            idle.push(session);
        }
    }
}
