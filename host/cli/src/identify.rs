//! `toolsift detect --output`: names the parsers that read what a model generated.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use serde_json::json;
use toolsift::guest::printable;
use toolsift::{Catalog, Options, Reading};

use crate::input;

pub fn run(catalog: &Catalog, output: &Path, tools: Option<&Path>, json: bool) -> Result<()> {
    let options = Options {
        tools: tools.map(input::read_tools).transpose()?.flatten(),
        ..Options::default()
    };
    let readings = catalog.identify(&input::read_text(output)?, &options)?;
    let Some((Reading { parser, message }, others)) = readings.split_first() else {
        let hint = match tools {
            Some(_) => "",
            None => "; a call without markers is recognised only with --tools",
        };
        bail!("no parser finds a call or reasoning in this output{hint}");
    };
    let others = others
        .iter()
        .map(|other| other.parser.dialect().name.as_str());
    let others: Vec<&str> = others.collect();
    let name = &parser.dialect().name;

    let mut out = io::stdout().lock();
    if json {
        let report = json!({
            "parser": name,
            "also_matched": others,
            "message": message.with_statuses(),
            "diagnostics": message.diagnostics,
        });
        return Ok(writeln!(out, "{report:#}")?);
    }
    match parser.plugin_file() {
        Some(file) => writeln!(out, "parser: {name} (from {file})")?,
        None => writeln!(out, "parser: {name}")?,
    }
    if !others.is_empty() {
        writeln!(out, "also matched: {}", others.join(", "))?;
    }
    if !message.reasoning.is_empty() {
        writeln!(out, "reasoning: {} bytes", message.reasoning.len())?;
    }
    for call in &message.tool_calls {
        writeln!(out, "call: {} ({})", printable(&call.name), call.status)?;
    }
    Ok(())
}
