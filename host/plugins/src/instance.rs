//! One instance of a component, in a store of its own.

use std::sync::Arc;
use std::time::Instant;

use toolsift_stream::Description;
use toolsift_stream::guest::{
    Event, Fault, FinishReason, Input, Output, Passed, REQUEST_HEADER_BYTES, Settings, printable,
};
use wasmtime::component::{TypedFunc, WasmList};
use wasmtime::error::Context;
use wasmtime::{Store, Trap, UpdateDeadline};

use crate::bindings::{self, Parser};
use crate::code::Code;
use crate::component::Source;
use crate::fork::LocksOnDrop;
use crate::meter::Meter;
use crate::sandbox::Sandbox;

/// Enough for a guest's own resources and its console.
const MAX_HANDLES: usize = 1024;

/// What the host keeps for one instance.
pub(crate) struct State {
    sandbox: Arc<Sandbox>,
    /// For the log.
    origin: String,
    meter: Meter,
    pub started: Instant,
    /// The start of what the guest printed during the current call.
    pub console: Vec<u8>,
}

/// A trap poisons the store, so a guest must be dropped after any error.
pub(crate) struct Guest {
    store: LocksOnDrop<Store<State>>,
    exports: Parser,
    exchange: Option<Exchange>,
    is_builtin: bool,
}

/// The component's `exchange`, and how its reply is read.
enum Exchange {
    /// A built-in keeps its reply until the next call, so it is read where it lies.
    InPlace(TypedFunc<(&'static [u8],), (WasmList<u8>,)>),
    /// A plugin may free its reply as the call returns, which generated bindings do.
    Copied(TypedFunc<(&'static [u8],), (Vec<u8>,)>, Vec<u8>),
}

impl Guest {
    pub fn start(code: &Code, sandbox: &Arc<Sandbox>, source: &Source) -> Result<Self, Fault> {
        let state = State {
            sandbox: sandbox.clone(),
            origin: source.name().to_owned(),
            meter: Meter::new(sandbox.limits, source.memory_bytes.clone()),
            started: Instant::now(),
            console: Vec::new(),
        };
        let mut store = LocksOnDrop::new(Store::new(&sandbox.engine, state));
        store.limiter(|state| &mut state.meter);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().meter.tick()?;
            Ok(UpdateDeadline::Continue(1))
        });
        arm(&mut store, 0)?;
        let (exports, exchange) = instantiate(code, source, &mut store)
            .map_err(|error| trapped(&error.context("at start-up"), store.data()))?;
        Ok(Self {
            store,
            exports,
            exchange,
            is_builtin: source.is_builtin(),
        })
    }

    pub fn meter(&mut self) -> &mut Meter {
        &mut self.store.data_mut().meter
    }

    pub fn has_exchange(&self) -> bool {
        self.exchange.is_some()
    }

    pub fn is_builtin(&self) -> bool {
        self.is_builtin
    }

    pub fn describe(&mut self) -> Result<Description, Fault> {
        let description = self.call(0, |exports, store| {
            exports
                .toolsift_parser_tool_parser()
                .call_describe(store)
                .map(Ok)
        })?;
        Ok(description.into())
    }

    pub fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        bindings::with_settings(settings, |settings| {
            self.call(0, |exports, store| {
                exports.toolsift_parser_tool_parser().call_select_markers(
                    store,
                    settings,
                    added_tokens,
                )
            })
        })
    }

    pub fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.meter().start_stream();
        let tools = settings.tools.unwrap_or_default();
        let input_bytes = tools.iter().map(|tool| tool.parameters.len()).sum();
        bindings::with_settings(settings, |settings| {
            self.call(input_bytes, |exports, store| {
                exports
                    .toolsift_parser_tool_parser()
                    .call_open(store, settings)
            })
        })
    }

    #[inline]
    pub fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        let store = &mut *self.store;
        arm(store, request.len().saturating_sub(REQUEST_HEADER_BYTES))?;
        let reply = match self.exchange.as_mut().expect("it has `exchange`") {
            Exchange::InPlace(function) => match function.call(&mut *store, (request,)) {
                Ok((reply,)) => reply.as_le_slice(&*store),
                Err(error) => return Err(trapped(&error, store.data())),
            },
            Exchange::Copied(function, reply) => {
                (*reply,) = function
                    .call(&mut *store, (request,))
                    .map_err(|error| trapped(&error, store.data()))?;
                reply
            }
        };
        tracing::trace!(request = %request.escape_ascii(), reply = %reply.escape_ascii());
        Ok(reply)
    }

    pub fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        let output: Output = bindings::with_input(passed, input, |passed, lowered| {
            self.call(input.text().len(), |exports, store| {
                exports
                    .toolsift_parser_tool_parser()
                    .call_push(store, passed, lowered)
            })
        })?
        .into();
        tracing::trace!(?passed, input = input.text(), ?output);
        Ok(output)
    }

    pub fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        let reason = bindings::finish_reason(reason);
        let events = bindings::with_input(passed, input, |passed, lowered| {
            self.call(input.text().len(), |exports, store| {
                exports
                    .toolsift_parser_tool_parser()
                    .call_finish(store, passed, lowered, reason)
            })
        })?;
        Ok(events.into_iter().map(Into::into).collect())
    }

    fn call<T>(
        &mut self,
        input_bytes: usize,
        function: impl FnOnce(&Parser, &mut Store<State>) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T, Fault> {
        arm(&mut self.store, input_bytes)?;
        match function(&self.exports, &mut self.store) {
            Ok(result) => result.map_err(Fault::Reported),
            Err(error) => Err(trapped(&error, self.store.data())),
        }
    }
}

fn instantiate(
    code: &Code,
    source: &Source,
    store: &mut Store<State>,
) -> wasmtime::Result<(Parser, Option<Exchange>)> {
    let instance = code.linked.instantiate(&mut *store)?;
    let exports = code.typed.load(&mut *store, &instance)?;
    let exchange = code.exchange.map(|index| {
        if source.is_builtin() {
            instance.get_typed_func(store, index).map(Exchange::InPlace)
        } else {
            let function = instance.get_typed_func(store, index);
            function.map(|function| Exchange::Copied(function, Vec::new()))
        }
    });
    let exchange = exchange.transpose();
    Ok((
        exports,
        exchange.context("its `exchange` has the wrong type")?,
    ))
}

/// Sets the limits of the next call.
#[inline]
fn arm(store: &mut Store<State>, input_bytes: usize) -> Result<(), Fault> {
    let state = store.data_mut();
    let Sandbox { ticker, engine, .. } = &*state.sandbox;
    ticker
        .ensure_running(engine)
        .map_err(|error| Fault::Trapped(format!("its time cannot be counted: {error}")))?;
    state.console.clear();
    let output_bytes = state.meter.start_call(input_bytes);
    store.set_hostcall_fuel(output_bytes);
    store.set_epoch_deadline(1);
    Ok(())
}

#[cold]
fn trapped(error: &wasmtime::Error, state: &State) -> Fault {
    let mut cause = match error.downcast_ref() {
        Some(Trap::UnreachableCodeReached) => "it panicked or aborted".into(),
        // The type of this error is private to wasmtime.
        _ if error
            .root_cause()
            .to_string()
            .contains("fuel allocated for hostcalls") =>
        {
            "it exceeded the output limit of a call".into()
        }
        _ => format!("{error:#}"),
    };
    let console = String::from_utf8_lossy(&state.console);
    if !console.trim().is_empty() {
        cause = format!("{cause}; it printed: {}", console.trim());
    }
    let cause = printable(&cause);
    tracing::warn!("{} trapped: {cause}", state.origin);
    Fault::Trapped(cause)
}
