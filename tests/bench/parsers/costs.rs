//! toolsift's own costs: opening, whole texts, start-up, size, and growth with the input.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use toolsift::{FinishReason, Options, Parser, Parsers, read_tools};

use crate::contest::{Parsed, time};
use crate::race::is_right;
use crate::workloads::{FORMATS, prose, source, tools};

const MEGABYTE: usize = 1_000_000;
const PUSH_BYTES: usize = 64;

fn options(tool_count: usize) -> Result<Options> {
    Ok(Options {
        tools: read_tools(&serde_json::to_string(&tools(tool_count))?)?,
        ..Options::default()
    })
}

fn file_call(content: &str) -> Parsed {
    let arguments = json!({"path": "src/lib.rs", "content": content}).to_string();
    Parsed {
        calls: vec![("write_file".into(), arguments)],
        ..Parsed::default()
    }
}

pub fn run(parsers: &Parsers, toolsift: &Path) -> Result<()> {
    println!(
        "| | open with 20 tools, µs | whole prose, MB/s | whole source file, MB/s | warm `parse`, ms | component, KB |"
    );
    println!("| --- |{}", " ---: |".repeat(5));
    let listing = parsers.listing();
    let options = options(20)?;
    for format in &FORMATS {
        let parser = parsers.find(format.parser)?;
        let open = time(|| parser.parse("", &options));
        open.result?;
        let whole = |turn: Parsed| {
            let text = format.render(&parser, &turn)?.context("no text")?;
            let timed = time(|| parser.parse(&text, &options));
            ensure!(
                is_right(&timed.result?.into(), &turn),
                "{} is wrong",
                format.parser
            );
            Ok(text.len() as f64 / timed.seconds / 1e6)
        };
        let prose = whole(Parsed {
            content: prose(MEGABYTE),
            ..Parsed::default()
        })?;
        let source = whole(file_call(&source(MEGABYTE)?))?;
        let warm = time_command(
            toolsift,
            format.parser,
            &format
                .render(&parser, &file_call("tea"))?
                .context("no text")?,
        )?;
        let listed = listing
            .parsers
            .iter()
            .find(|listed| listed.name == format.parser)
            .context("not listed")?;
        let (name, open, warm, size) = (
            format.parser,
            open.seconds * 1e6,
            warm * 1e3,
            listed.size / 1000,
        );
        println!("| {name} | {open:.1} | {prose:.0} | {source:.0} | {warm:.1} | {size} |");
    }
    Ok(())
}

fn time_command(toolsift: &Path, parser: &str, text: &str) -> Result<f64> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(text.as_bytes())?;
    let mut command = Command::new(toolsift);
    command
        .args(["parse", "--parser", parser])
        .arg(file.path())
        .output()?;
    let timed = time(|| command.output());
    ensure!(timed.result?.status.success(), "{command:?} failed");
    Ok(timed.seconds)
}

/// For each hostile input, the parser whose cost for a byte grows most, and the slowest.
pub fn linearity(parsers: &Parsers) -> Result<()> {
    println!(
        "| input | worst growth in ns a byte, 100 KB to 10 MB | slowest at 10 MB, ns a byte |"
    );
    println!("| --- | --- | --- |");
    let options = options(3)?;
    for unit in [
        "word ",
        "[",
        "<",
        "{",
        "<tool_call",
        "<tool_call>",
        "[search(",
        "{\"name\": \"",
        " ",
    ] {
        for in_argument in [false, true] {
            let mut costs = Vec::new();
            for (format, name) in FORMATS
                .iter()
                .map(|format| (format, format.parser))
                .chain([(&FORMATS[0], "auto")])
            {
                let cost = |bytes: usize| {
                    let mut text = unit.repeat(bytes / unit.len());
                    if in_argument {
                        text = format
                            .render(&parsers.find(format.parser)?, &file_call(&text))?
                            .context("no text")?;
                    }
                    nanos_a_byte(&parsers.find(name)?, &text, &options)
                        .with_context(|| format!("{name} on {unit:?}"))
                };
                let (small, large) = (cost(MEGABYTE / 10)?, cost(10 * MEGABYTE)?);
                costs.push((name, large / small, large));
            }
            let (grower, growth, _) = costs
                .iter()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .context("no parser")?;
            let (slowest, _, nanos) = costs
                .iter()
                .max_by(|a, b| a.2.total_cmp(&b.2))
                .context("no parser")?;
            let place = if in_argument { " in an argument" } else { "" };
            println!(
                "| `{unit}` repeated{place} | {growth:.1}x ({grower}) | {nanos:.1} ({slowest}) |"
            );
        }
    }
    Ok(())
}

fn nanos_a_byte(parser: &Parser, text: &str, options: &Options) -> Result<f64> {
    let timed = time(|| {
        let mut stream = parser.open(options)?;
        for chunk in text.as_bytes().chunks(PUSH_BYTES) {
            std::hint::black_box(stream.push_bytes(chunk)?.len());
        }
        stream.finish(FinishReason::Stop).map(|deltas| deltas.len())
    });
    timed.result?;
    Ok(timed.seconds * 1e9 / text.len() as f64)
}
