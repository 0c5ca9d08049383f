//! A loaded component, built-in or not.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};
use toolsift_stream::Description;
use toolsift_stream::guest::{self, Fault, printable};

use crate::code::Code;
use crate::fork::{LocksOnDrop, NoFork};
use crate::instance::Guest;
use crate::lease;
use crate::sandbox::Sandbox;

/// Where a component came from.
pub(crate) struct Source {
    pub kind: Kind,
    /// The SHA-256 of its file, in hexadecimal.
    pub digest: String,
    /// The bytes in its file.
    pub size: usize,
    /// The memory that a plugin's instances have together. A built-in's is not counted.
    pub memory_bytes: Option<Arc<AtomicUsize>>,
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
            digest: hex::encode(Sha256::digest(wasm)),
            size: wasm.len(),
            memory_bytes: Some(Arc::default()),
        }
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self.kind, Kind::Builtin(_))
    }

    pub fn name(&self) -> &str {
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
    code: LocksOnDrop<OnceLock<Result<Code, String>>>,
}

impl Component {
    /// Compiles a component and has it describe itself. The error is safe to print.
    pub fn load(sandbox: &Arc<Sandbox>, source: Source, wasm: &[u8]) -> Result<Self, String> {
        let code = compile(sandbox, &source, wasm)?;
        let mut guest = Guest::start(&code, sandbox, &source).map_err(|fault| fault.to_string())?;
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
            code: LocksOnDrop::new(OnceLock::new()),
        }
    }

    pub fn code(&self) -> Result<&Code, Fault> {
        let code = self.code.get_or_init(|| match self.source.kind {
            Kind::Builtin(wasm) => compile(&self.sandbox, &self.source, wasm),
            Kind::Plugin(_) => unreachable!("a plugin is compiled when it is loaded"),
        });
        code.as_ref().map_err(|cause| Fault::Trapped(cause.clone()))
    }
}

fn compile(sandbox: &Sandbox, source: &Source, wasm: &[u8]) -> Result<Code, String> {
    let _no_fork = NoFork::enter();
    sandbox
        .compile(wasm, &source.digest)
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
        let _no_fork = NoFork::enter();
        let permit = self.sandbox.admit()?;
        let guest = Guest::start(self.code()?, &self.sandbox, &self.source)?;
        Ok(lease::lend(guest, permit))
    }

    fn output_allowance(&self) -> u64 {
        self.sandbox.limits.output_bytes as u64
    }
}
