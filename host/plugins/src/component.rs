//! A loaded component, built-in or not, and the instances that it lends to streams.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use sha2::{Digest, Sha256};
use toolsift_stream::Description;
use toolsift_stream::guest::{
    self, Event, Fault, FinishReason, Input, Output, Passed, Settings, printable,
};

use crate::bindings::ParserPre;
use crate::instance::{Guest, State};
use crate::sandbox::{Permit, Sandbox};

const MAX_IDLE_GUESTS: usize = 32;
/// An instance that grew past this is not kept, since linear memory never shrinks.
const MAX_IDLE_BYTES: usize = 2 << 20;

/// Where a component came from.
pub(crate) struct Source {
    pub kind: Kind,
    /// The SHA-256 of its file, in hexadecimal.
    pub digest: String,
    /// The bytes in its file.
    pub size: usize,
}

pub(crate) enum Kind {
    Builtin(&'static [u8]),
    /// The name of the file.
    Plugin(String),
}

impl Source {
    pub fn plugin(file: String, wasm: &[u8]) -> Self {
        Self {
            kind: Kind::Plugin(file),
            digest: format!("{:x}", Sha256::digest(wasm)),
            size: wasm.len(),
        }
    }

    fn name(&self) -> &str {
        match &self.kind {
            Kind::Builtin(_) => "a built-in parser",
            Kind::Plugin(file) => file,
        }
    }
}

pub(crate) struct Component {
    sandbox: Arc<Sandbox>,
    pub source: Source,
    pub description: Description,
    code: OnceLock<Result<ParserPre<State>, String>>,
    /// Instances that finished a stream. Only a built-in is trusted to forget one, so that a plugin
    /// can never carry anything from one stream to another.
    idle: Arc<Idle>,
}

#[derive(Default)]
struct Idle(Mutex<Vec<Guest>>);

impl Idle {
    fn guests(&self) -> MutexGuard<'_, Vec<Guest>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Component {
    /// Compiles a component and has it describe itself. The error is safe to print.
    pub fn load(sandbox: &Arc<Sandbox>, source: Source, wasm: &[u8]) -> Result<Self, String> {
        let code = compile(sandbox, wasm)?;
        let mut guest = Guest::start(&code, sandbox.limits, source.name())
            .map_err(|fault| fault.to_string())?;
        let description = guest
            .describe()
            .map_err(|fault| format!("in its description: {fault}"))?;
        description
            .validate()
            .map_err(|problem| format!("its description is invalid: {problem}"))?;
        let component = Self::described(sandbox, source, description);
        component.code.get_or_init(|| Ok(code));
        Ok(component)
    }

    /// A component whose description is known. A built-in is compiled when it is first used.
    pub fn described(sandbox: &Arc<Sandbox>, source: Source, description: Description) -> Self {
        Self {
            sandbox: sandbox.clone(),
            source,
            description,
            code: OnceLock::new(),
            idle: Arc::default(),
        }
    }

    pub fn code(&self) -> Result<&ParserPre<State>, Fault> {
        let code = self.code.get_or_init(|| match self.source.kind {
            Kind::Builtin(wasm) => compile(&self.sandbox, wasm),
            Kind::Plugin(_) => unreachable!("a plugin is compiled when it is loaded"),
        });
        code.as_ref().map_err(|cause| Fault::Trapped(cause.clone()))
    }
}

fn compile(sandbox: &Sandbox, wasm: &[u8]) -> Result<ParserPre<State>, String> {
    sandbox
        .compile(wasm)
        .map_err(|error| printable(&format!("{error:#}")))
}

impl guest::Component for Component {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        match &self.source.kind {
            Kind::Builtin(_) => None,
            Kind::Plugin(file) => Some(file),
        }
    }

    fn instantiate(&self) -> Result<Box<dyn guest::Instance>, Fault> {
        let limits = self.sandbox.limits;
        let permit = self.sandbox.admit().ok_or(Fault::Busy {
            limit: limits.streams,
        })?;
        let idle = self.idle.guests().pop();
        let guest = match idle {
            Some(guest) => guest,
            None => Guest::start(self.code()?, limits, self.source.name())?,
        };
        let home = matches!(self.source.kind, Kind::Builtin(_)).then(|| self.idle.clone());
        Ok(Box::new(Lease {
            guest: Some(guest),
            home,
            _permit: permit,
        }))
    }

    fn output_allowance(&self) -> u64 {
        self.sandbox.limits.output_bytes as u64
    }
}

/// A guest while it serves one stream.
struct Lease {
    /// Absent once the stream has finished.
    guest: Option<Guest>,
    /// Where the guest goes after a clean finish.
    home: Option<Arc<Idle>>,
    _permit: Permit,
}

impl Lease {
    fn guest(&mut self) -> &mut Guest {
        self.guest
            .as_mut()
            .expect("a stream makes no call after `finish`")
    }
}

impl guest::Instance for Lease {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        self.guest().select_markers(settings, added_tokens)
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.guest().open(settings)
    }

    fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        self.guest().push(passed, input)
    }

    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        let events = self.guest().finish(passed, input, reason)?;
        if let (Some(guest), Some(home)) = (self.guest.take(), &self.home) {
            let mut idle = home.guests();
            if idle.len() < MAX_IDLE_GUESTS && guest.memory_bytes() <= MAX_IDLE_BYTES {
                idle.push(guest);
            }
        }
        Ok(events)
    }
}
