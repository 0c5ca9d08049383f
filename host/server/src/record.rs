//! Appends turns to a file, each as a line that `toolsift parse --jsonl` replays.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde_json::value::RawValue;
use toolsift::{Diagnostic, FinishReason, Message, Tool};
use toolsift_chat::TracedTurn;

use crate::LineWriter;
use crate::request_log::{CLIENT_CLOSED, Outcome};

/// The version of a line's format. It rises when a member is removed or changes its meaning.
pub const RECORD_VERSION: u32 = 1;

/// A file of recorded turns.
#[derive(Clone)]
pub struct Recorder {
    lines: LineWriter,
    failures_only: bool,
}

/// What the client was told of a turn.
#[derive(Default)]
pub(crate) struct Reply {
    pub model_name: String,
    pub message: Message,
    pub error_message: Option<String>,
}

impl Recorder {
    /// Appends to the file at `path`, which only its owner may then read.
    pub fn open(path: &Path, failures_only: bool) -> io::Result<Self> {
        Ok(Self {
            lines: LineWriter::start("the record", open_privately(path)?)?,
            failures_only,
        })
    }

    pub(crate) fn add(&self, id: &str, turn: &TracedTurn, outcome: &Outcome, reply: &Reply) {
        let has_failed = ![200, CLIENT_CLOSED].contains(&outcome.status);
        if self.failures_only && !has_failed && outcome.troubles.is_empty() {
            return;
        }
        let record = Record {
            record: RECORD_VERSION,
            id,
            time: format!("{:.3}", jiff::Timestamp::now()),
            api: outcome.api,
            model: &reply.model_name,
            parser: &turn.parser,
            reasoning_parser: turn.reasoning_style.as_deref(),
            reasoning_open: turn.reasoning_open,
            options: turn.dialect_options.as_deref().and_then(on_one_line),
            tools: turn.request.offered_tools().iter().map(tool).collect(),
            prompt: &turn.prompt,
            text: String::from_utf8_lossy(&turn.output),
            finish: turn.finish,
            retries: (turn
                .retries
                .iter()
                .map(|text| String::from_utf8_lossy(text)))
            .collect(),
            result: RecordedResult {
                status: outcome.status,
                finish_reason: outcome.finish_reason,
                message: reply.message.with_statuses(),
                diagnostics: &reply.message.diagnostics,
                repairs: outcome.repairs,
                error: outcome.error_code.as_deref().map(|code| RecordedError {
                    code,
                    message: reply.error_message.as_deref(),
                }),
                troubles: &outcome.troubles,
            },
        };
        let mut line = serde_json::to_vec(&record).expect("a record has only string keys");
        line.push(b'\n');
        self.lines.push(&line);
    }

    pub(crate) fn drain(&self) {
        self.lines.drain();
    }
}

#[cfg(unix)]
fn open_privately(path: &Path) -> io::Result<File> {
    use std::fs::Permissions;
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    const OWNER_ONLY: u32 = 0o600;
    let mut options = File::options();
    let file = options
        .append(true)
        .create(true)
        .mode(OWNER_ONLY)
        .open(path)?;
    // It may have been there already, or be a device such as /dev/stdout.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}

#[cfg(not(unix))]
fn open_privately(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

#[derive(Serialize)]
struct Record<'a, M> {
    record: u32,
    id: &'a str,
    time: String,
    api: &'a str,
    model: &'a str,
    parser: &'a str,
    reasoning_parser: Option<&'a str>,
    reasoning_open: bool,
    options: Option<Box<RawValue>>,
    tools: Vec<RecordedTool<'a>>,
    prompt: &'a str,
    text: Cow<'a, str>,
    finish: FinishReason,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    retries: Vec<Cow<'a, str>>,
    result: RecordedResult<'a, M>,
}

#[derive(Serialize)]
struct RecordedResult<'a, M> {
    status: u16,
    finish_reason: Option<&'a str>,
    message: M,
    diagnostics: &'a [Diagnostic],
    repairs: usize,
    error: Option<RecordedError<'a>>,
    troubles: &'a BTreeSet<&'static str>,
}

#[derive(Serialize)]
struct RecordedError<'a> {
    code: &'a str,
    message: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct RecordedTool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

fn tool(tool: &Tool) -> RecordedTool<'_> {
    let function = Function {
        name: &tool.name,
        description: tool.description.as_deref(),
        parameters: on_one_line(&tool.parameters).filter(|_| tool.has_schema),
        strict: tool.strict,
    };
    RecordedTool { function }
}

/// In JSON text, a line break can only be whitespace.
fn on_one_line(json: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(json.replace(['\n', '\r'], "")).ok()
}
