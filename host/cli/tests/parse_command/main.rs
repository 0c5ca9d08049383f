//! `toolsift parse`, `parsers` and `detect --output`, as a user runs them.

mod batch;
#[path = "../../../../tests/guests/mod.rs"]
mod guests;
mod hub;
mod identify;
mod single;

use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

const TOOLSIFT: &str = env!("CARGO_BIN_EXE_toolsift");
const CALL: &str = r#"<tool_call>{"name": "find", "arguments": {"q": "thé"}}</tool_call>"#;
/// Id 0 is the marker, and 1 and 2 spell the same characters.
const TOKENIZER: &str = r#"{"added_tokens": [{"id": 0, "content": "<think>"}], "decoder": {"type": "ByteLevel"},
    "model": {"vocab": {"<th": 1, "ink>": 2, "Hm": 3}}}"#;

struct Ran {
    success: bool,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn lines(&self) -> Vec<Value> {
        assert!(self.success, "{}", self.stderr);
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    fn assert_error(&self, parts: &[&str]) {
        assert!(
            !self.success && parts.iter().all(|part| self.stderr.contains(part)),
            "{}",
            self.stderr
        );
    }
}

fn toolsift(arguments: &[&str]) -> Command {
    let mut command = Command::new(TOOLSIFT);
    command.args(arguments);
    command
}

fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Ran {
    let mut input = file(stdin).into_file();
    input.rewind().unwrap();
    let output = command.stdin(input).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        success: output.status.success(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

/// A process whose stdin stays open.
struct Conversation(Child, BufReader<ChildStdout>);

impl Conversation {
    fn start(arguments: &[&str]) -> Self {
        let mut child = toolsift(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers)
    }

    fn ask(&mut self, text: &str) -> Value {
        self.0
            .stdin
            .as_ref()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
