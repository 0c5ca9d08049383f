//! Answers each line of JSON with one line, in order.

use std::borrow::Cow;
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolsift::{
    Deltas, Diagnostic, Error, FinishReason, Message, Options, Parsers, Tool, UnknownTools,
};
use toolsift_server::RECORD_VERSION;

use super::chunks::Chunks;
use super::{Args, write_line};
use crate::input;

const MAX_LINE_BYTES: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    /// The format's version, in a line that `serve --record` wrote.
    record: Option<u32>,
    parser: Option<String>,
    reasoning_parser: Option<String>,
    tools: Option<Arc<[Tool]>>,
    unknown_tools: Option<UnknownTools>,
    reasoning_open: Option<bool>,
    finish: Option<FinishReason>,
    options: Option<&'a RawValue>,
    text: Option<Text<'a>>,
    /// Empty where [`Chunks`] has read them.
    chunks: Option<Vec<Text<'a>>>,
    token_ids: Option<Vec<u32>>,
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Serialize)]
struct Answer<'a, M> {
    id: Option<&'a RawValue>,
    finish_reason: &'static str,
    diagnostics: &'a [Diagnostic],
    message: M,
    #[serde(skip_serializing_if = "Option::is_none")]
    deltas: Option<&'a [Box<RawValue>]>,
}

#[derive(Serialize)]
struct Refusal<'a> {
    id: Option<&'a RawValue>,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    undelivered: Option<&'a str>,
}

pub fn run(args: &Args, parsers: &Parsers, defaults: &Options) -> Result<()> {
    let mut source = input::open(&args.file)?;
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut batch = Batch {
        args,
        parsers,
        defaults,
        chunks: Chunks::default(),
    };
    let mut buffer = Vec::new();
    for number in 1_u64.. {
        // The answers so far go out before any read that may have to wait.
        if !source.buffer().contains(&b'\n') {
            out.flush()?;
        }
        if !read_line(&mut source, &mut buffer).with_context(|| input::cannot_read(&args.file))? {
            break;
        }
        let line = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
        if line.trim_ascii().is_empty() {
            continue;
        }
        match batch.read(line) {
            Ok(parsed) => write_line(&mut out, &parsed.answer())?,
            Err(error) => refuse(&mut out, line, number, &error)?,
        }
    }
    Ok(out.flush()?)
}

struct Batch<'a> {
    args: &'a Args,
    parsers: &'a Parsers,
    defaults: &'a Options,
    chunks: Chunks,
}

/// What one line gave.
struct Parsed {
    id: Option<Box<RawValue>>,
    ended_by: FinishReason,
    collector: Collector,
}

impl Batch<'_> {
    fn read(&mut self, line: &[u8]) -> Result<Parsed> {
        let line = as_object(line)?;
        let rest = self.chunks.extract(line);
        let request: Request<'_> = serde_json::from_str(rest.as_deref().unwrap_or(line))
            .map_err(|error| explain(line, &error))?;
        let mut collector = Collector {
            message: Message::default(),
            deltas: self.args.deltas.then(Vec::new),
        };
        let extracted = self.chunks.iter(line);
        request.parse(
            self.args,
            self.parsers,
            self.defaults,
            extracted,
            &mut collector,
        )?;
        Ok(Parsed {
            id: request.id.map(RawValue::to_owned),
            ended_by: request.finish.unwrap_or(self.args.finish),
            collector,
        })
    }
}

impl Parsed {
    fn answer(&self) -> impl Serialize {
        let message = &self.collector.message;
        Answer {
            id: self.id.as_deref(),
            finish_reason: message.finish_reason(self.ended_by),
            diagnostics: &message.diagnostics,
            message: message.with_statuses(),
            deltas: self.collector.deltas.as_deref(),
        }
    }
}

/// Returns false at the end of the input. Of an overlong line it keeps one byte more than the limit.
fn read_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = source
        .by_ref()
        .take(MAX_LINE_BYTES as u64 + 1)
        .read_until(b'\n', line)?;
    if length > MAX_LINE_BYTES && line.last() != Some(&b'\n') {
        source.skip_until(b'\n')?;
    }
    Ok(length > 0)
}

fn as_object(line: &[u8]) -> Result<&str> {
    ensure!(
        line.len() <= MAX_LINE_BYTES,
        "it is longer than the limit of {MAX_LINE_BYTES} bytes"
    );
    let line = str::from_utf8(line.trim_ascii_end())
        .map_err(|error| anyhow!("invalid UTF-8 at column {}", error.valid_up_to() + 1))?;
    ensure!(
        line.trim_start().starts_with('{'),
        "it is not a JSON object"
    );
    Ok(line)
}

/// Says where `line` is wrong. Tracking the path costs time, so only a line that fails is read so.
fn explain(line: &str, error: &serde_json::Error) -> anyhow::Error {
    let mut deserializer = serde_json::Deserializer::from_str(line);
    let (path, found) = match serde_path_to_error::deserialize::<_, Request<'_>>(&mut deserializer)
    {
        Ok(_) => (None, deserializer.end().err()),
        Err(tracked) => (Some(tracked.path().clone()), Some(tracked.into_inner())),
    };
    let error = found.as_ref().unwrap_or(error);
    let problem = error
        .to_string()
        .replace(" at line 1 column ", " at column ");
    match path {
        Some(path) if error.is_data() && path.iter().len() > 0 => anyhow!("`{path}`: {problem}"),
        _ => anyhow!("invalid JSON: {problem}"),
    }
}

fn refuse(out: &mut impl Write, line: &[u8], number: u64, error: &anyhow::Error) -> io::Result<()> {
    #[derive(Deserialize)]
    struct Identified<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    let line = String::from_utf8_lossy(line);
    let refusal = Refusal {
        id: serde_json::from_str::<Identified<'_>>(&line)
            .ok()
            .filter(|_| !line.starts_with('['))
            .map(|line| line.id),
        error: format!("line {number}: {error:#}"),
        undelivered: match error.downcast_ref() {
            Some(Error::Failed(failure)) => Some(&failure.undelivered),
            _ => None,
        },
    };
    write_line(out, &refusal)
}

impl Request<'_> {
    fn parse<'c>(
        &self,
        args: &Args,
        parsers: &Parsers,
        defaults: &Options,
        extracted: impl Iterator<Item = &'c str>,
        collector: &mut Collector,
    ) -> Result<()> {
        if let Some(version) = self.record.filter(|&version| version > RECORD_VERSION) {
            bail!("it is a record of version {version}, which needs a newer toolsift");
        }
        let ended_by = self.finish.unwrap_or(args.finish);
        let parser = parsers.find(self.parser.as_ref().unwrap_or(&args.parser))?;
        let mut stream = parser.open(&self.options(defaults))?;
        match (&self.text, &self.chunks, &self.token_ids) {
            (Some(Text(text)), None, None) if collector.deltas.is_none() => {
                collector.message = stream.parse(text, ended_by)?;
                return Ok(());
            }
            (Some(Text(text)), None, None) => collector.take(stream.push_text(text)?),
            (None, Some(chunks), None) => {
                for chunk in extracted {
                    collector.take(stream.push_text(chunk)?);
                }
                for Text(chunk) in chunks {
                    collector.take(stream.push_text(chunk)?);
                }
            }
            (None, None, Some(ids)) => {
                ensure!(
                    defaults.vocabulary.is_some(),
                    "`token_ids` needs --tokenizer"
                );
                for &id in ids {
                    collector.take(stream.push_token(id)?);
                }
            }
            _ => bail!("it needs exactly one of `text`, `chunks` and `token_ids`"),
        }
        collector.take(stream.finish(ended_by)?);
        Ok(())
    }

    fn options(&self, defaults: &Options) -> Options {
        let defaults = defaults.clone();
        Options {
            tools: self.tools.clone().or(defaults.tools),
            unknown_tools: self.unknown_tools.or(defaults.unknown_tools),
            reasoning_open: self.reasoning_open.unwrap_or(defaults.reasoning_open),
            reasoning_style: self.reasoning_parser.clone().or(defaults.reasoning_style),
            dialect_options: self
                .options
                .map(RawValue::to_string)
                .or(defaults.dialect_options),
            // In text, markers are matched as text.
            vocabulary: defaults.vocabulary.filter(|_| self.token_ids.is_some()),
            ..defaults
        }
    }
}

struct Collector {
    message: Message,
    /// The OpenAI deltas of each push, if they were asked for.
    deltas: Option<Vec<Box<RawValue>>>,
}

impl Collector {
    #[inline(always)]
    fn take(&mut self, deltas: Deltas<'_>) {
        if let Some(pushes) = &mut self.deltas {
            pushes.push(openai_deltas(deltas.clone()));
        }
        self.message.extend(deltas);
    }
}

#[cold]
fn openai_deltas(deltas: Deltas<'_>) -> Box<RawValue> {
    let released: Vec<_> = deltas.filter_map(|delta| delta.to_openai()).collect();
    serde_json::value::to_raw_value(&released).expect("deltas always serialise")
}
