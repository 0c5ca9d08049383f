//! toolsift against its peers, one token to a push, taking turns on each workload.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toolsift::{Catalog, FinishReason, Message, Options, read_tools};

use crate::contest::{Parsed, Timed, time};
use crate::workloads::{SHORT, Workload};

const PEERS: [&str; 2] = ["dynamo", "smg"];
/// Each process parses about this long, so that its start-up does not decide the result.
const PROCESS_SECONDS: f64 = 0.25;
const MAX_PROCESS_TOKENS: usize = 4_000_000;

/// Seconds for one workload.
struct Row<'a> {
    workload: &'a Workload,
    text: f64,
    /// Absent where the peer lacks the format or gets the workload wrong.
    peers: [Option<f64>; 2],
    /// The faster peer's time over toolsift's, both as processes. Only long workloads have it.
    process_ratio: Option<f64>,
}

pub fn run(catalog: &Catalog, workloads: &[Workload], toolsift: &Path, peers: &Path) -> Result<()> {
    let mut peer_processes = [
        PeerProcess::start(peers, PEERS[0])?,
        PeerProcess::start(peers, PEERS[1])?,
    ];
    println!(
        "| ns a token | tokens | toolsift | with ids | dynamo | smg | ratio | as processes | ratio |"
    );
    println!("| --- |{}", " ---: |".repeat(8));
    let mut rows = Vec::new();
    for workload in workloads {
        let (text, ids) = time_toolsift(catalog, workload)?;
        let mut row = Row {
            workload,
            text,
            peers: [
                peer_processes[0].time(workload)?,
                peer_processes[1].time(workload)?,
            ],
            process_ratio: None,
        };
        let nanos = |seconds: f64| format!("{:.0}", seconds * 1e9 / workload.ids.len() as f64);
        let [dynamo, smg] = row.peers.map(|seconds| seconds.map_or("-".into(), nanos));
        let ratio = row
            .ratio()
            .map_or("-".into(), |ratio| format!("{ratio:.1}"));
        let processes = match row.faster_peer() {
            Some((peer, seconds)) if workload.kind != SHORT => {
                let ours = time_process(
                    Command::new(toolsift).args(["parse", "--jsonl"]),
                    workload,
                    text,
                )?;
                let theirs =
                    time_process(Command::new(peers).args(["parse", peer]), workload, seconds)?;
                row.process_ratio = Some(theirs / ours);
                format!("{} / {} | {:.1}", nanos(ours), nanos(theirs), theirs / ours)
            }
            _ => "- | -".into(),
        };
        let (id, tokens) = (&workload.job.id, workload.ids.len());
        println!(
            "| {id} | {tokens} | {} | {} | {dynamo} | {smg} | {ratio} | {processes} |",
            nanos(text),
            nanos(ids)
        );
        rows.push(row);
    }
    let (short, long): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.workload.kind == SHORT);
    println!();
    summarise("Two short calls", &short, Row::ratio);
    summarise("Long workloads", &long, Row::ratio);
    summarise("Long workloads as processes", &long, |row| {
        row.process_ratio
    });
    Ok(())
}

/// toolsift's side alone, which needs no peers. It is also the thing to run under a profiler.
pub fn run_alone(catalog: &Catalog, workloads: &[Workload]) -> Result<()> {
    println!("| µs | tokens | toolsift | with ids |");
    println!("| --- |{}", " ---: |".repeat(3));
    for workload in workloads {
        let (text, ids) = time_toolsift(catalog, workload)?;
        let (id, tokens) = (&workload.job.id, workload.ids.len());
        println!("| {id} | {tokens} | {:.1} | {:.1} |", text * 1e6, ids * 1e6);
    }
    Ok(())
}

impl Row<'_> {
    fn faster_peer(&self) -> Option<(&'static str, f64)> {
        let timed = PEERS
            .into_iter()
            .zip(self.peers)
            .filter_map(|(peer, seconds)| Some((peer, seconds?)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.faster_peer()?.1 / self.text)
    }
}

fn summarise<'a>(title: &str, rows: &[&Row<'a>], ratio: fn(&Row<'a>) -> Option<f64>) {
    let mut ratios: Vec<(f64, &str)> = rows
        .iter()
        .filter_map(|row| Some((ratio(row)?, row.workload.job.id.as_str())))
        .collect();
    if ratios.is_empty() {
        return;
    }
    ratios.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    let count = ratios.len();
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / count as f64).exp();
    let lowest = ratios
        .iter()
        .take(2)
        .map(|(ratio, id)| format!("{ratio:.1}x ({id})"));
    let lowest = lowest.collect::<Vec<_>>().join(" and ");
    println!("{title}: geometric mean {mean:.1}x over {count}; the lowest are {lowest}.");
}

/// With text and with token ids. Opening the stream is part of the time.
fn time_toolsift(catalog: &Catalog, workload: &Workload) -> Result<(f64, f64)> {
    let parser = catalog.find(&workload.job.parser)?;
    let tools = read_tools(&serde_json::to_string(&workload.job.tools)?)?;
    let run = |options: &Options| -> Result<Message> {
        let mut message = Message::default();
        let mut stream = parser.open(options)?;
        if options.vocabulary.is_some() {
            for &id in &workload.ids {
                message.extend(stream.push_token(id)?);
            }
        } else {
            for chunk in &workload.job.chunks {
                message.extend(stream.push_text(&chunk.0)?);
            }
        }
        message.extend(stream.finish(FinishReason::Stop)?);
        Ok(message)
    };
    let checked_time = |vocabulary| {
        let options = Options {
            tools: tools.clone(),
            vocabulary,
            ..Options::default()
        };
        run(&options)?;
        let Timed { result, seconds } = time(|| run(&options));
        ensure!(
            is_right(&result?.into(), &workload.expected),
            "toolsift got {} wrong",
            workload.job.id
        );
        Ok(seconds)
    };
    Ok((
        checked_time(None)?,
        checked_time(Some(workload.vocabulary.clone()))?,
    ))
}

impl From<Message> for Parsed {
    fn from(message: Message) -> Self {
        let calls = message
            .tool_calls
            .into_iter()
            .map(|call| (call.name, call.arguments));
        Self {
            reasoning: message.reasoning,
            content: message.content,
            calls: calls.collect(),
        }
    }
}

pub fn is_right(parsed: &Parsed, expected: &Parsed) -> bool {
    let calls = |turn: &Parsed| -> Vec<(String, Option<Value>)> {
        turn.calls
            .iter()
            .map(|(name, arguments)| (name.clone(), serde_json::from_str(arguments).ok()))
            .collect()
    };
    parsed.reasoning.trim() == expected.reasoning
        && parsed.content.trim() == expected.content
        && calls(parsed) == calls(expected)
}

/// Seconds for each copy of the job in a file of many, from the process's start to its exit.
fn time_process(command: &mut Command, workload: &Workload, estimate: f64) -> Result<f64> {
    let copies =
        ((PROCESS_SECONDS / estimate) as usize).clamp(1, MAX_PROCESS_TOKENS / workload.ids.len());
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(
        (serde_json::to_string(&workload.job)? + "\n")
            .repeat(copies)
            .as_bytes(),
    )?;
    let start = Instant::now();
    let output = command.stdin(file.reopen()?).output()?;
    let seconds = start.elapsed().as_secs_f64();
    let answers = String::from_utf8(output.stdout)?;
    ensure!(
        answers.lines().count() == copies && !answers.contains("\"error\":\"line"),
        "{command:?} failed"
    );
    Ok(seconds / copies as f64)
}

/// A process that times one peer on request.
struct PeerProcess {
    peer: &'static str,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl PeerProcess {
    fn start(program: &Path, peer: &'static str) -> Result<Self> {
        let mut process = Command::new(program)
            .args(["time", peer])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(process.stdout.take().context("no stdout")?);
        Ok(Self {
            peer,
            process,
            answers,
        })
    }

    fn time(&mut self, workload: &Workload) -> Result<Option<f64>> {
        writeln!(
            self.process.stdin.as_ref().context("no stdin")?,
            "{}",
            serde_json::to_string(&workload.job)?
        )?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let Some(Timed::<Option<Parsed>> { result, seconds }) = serde_json::from_str(&answer)?
        else {
            return Ok(None);
        };
        let right = result.is_some_and(|parsed| is_right(&parsed, &workload.expected));
        if !right {
            eprintln!(
                "{} gets {} wrong: {answer:.300}",
                self.peer, workload.job.id
            );
        }
        Ok(right.then_some(seconds))
    }
}

impl Drop for PeerProcess {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        let _ = self.process.wait();
    }
}
