//! `parser-peers time|parse dynamo|smg` answers each job on stdin with a line of JSON: the result
//! and its time, or just the result.
//!
//! A peer's parser and tools are made once and then reset, which is the fastest way to use them.

#[path = "../../parsers/contest.rs"]
mod contest;
mod dynamo;
mod smg;

use std::io::{self, BufRead, Write};

use anyhow::{Result, bail};

use contest::{Job, Parsed};

trait Peer {
    fn parse(&mut self, job: &Job<'_>) -> Result<Parsed>;
}

fn create(peer: &str, job: &Job<'_>) -> Result<Option<Box<dyn Peer>>> {
    match peer {
        "dynamo" => dynamo::create(job),
        "smg" => smg::create(job),
        _ => bail!("unknown peer {peer}"),
    }
}

fn add_call(parsed: &mut Parsed, index: usize, name: Option<&str>, arguments: &str) {
    if parsed.calls.len() <= index {
        parsed.calls.resize_with(index + 1, Default::default);
    }
    parsed.calls[index].0.push_str(name.unwrap_or_default());
    parsed.calls[index].1.push_str(arguments);
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, mode, name] = &arguments[..] else {
        bail!("usage: parser-peers time|parse dynamo|smg");
    };
    let mut out = io::stdout().lock();
    let (mut format, mut peer) = (String::new(), None);
    for line in io::stdin().lock().lines() {
        let line = line?;
        let job: Job<'_> = serde_json::from_str(&line)?;
        if job.parser != format {
            (format, peer) = (job.parser.clone(), create(name, &job)?);
        }
        let answer = match &mut peer {
            Some(peer) if mode == "time" => {
                serde_json::to_string(&contest::time(|| peer.parse(&job).ok()))?
            }
            Some(peer) => serde_json::to_string(&peer.parse(&job)?)?,
            None => "null".into(),
        };
        writeln!(out, "{answer}")?;
    }
    Ok(())
}
