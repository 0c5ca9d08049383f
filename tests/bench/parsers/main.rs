//! The parser benchmarks, which `just bench-parsers` runs. Each prints a Markdown table.

mod contest;
mod costs;
mod race;
mod workloads;

use std::path::Path;

use anyhow::{Result, bail};
use toolsift::Parsers;

const USAGE: &str =
    "usage: parser-bench race TOOLSIFT PEERS [FILTER] | costs TOOLSIFT | linearity | workloads";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let parsers = Parsers::builtin()?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["race", toolsift, peers, ref filter @ ..] => {
            let mut workloads = workloads::all(&parsers.catalog())?;
            workloads.retain(|workload| filter.iter().all(|text| workload.job.id.contains(text)));
            race::run(
                &parsers.catalog(),
                &workloads,
                Path::new(toolsift),
                Path::new(peers),
            )
        }
        ["costs", toolsift] => costs::run(&parsers, Path::new(toolsift)),
        ["linearity"] => costs::linearity(&parsers),
        ["workloads"] => {
            for workload in workloads::all(&parsers.catalog())? {
                println!("{}", serde_json::to_string(&workload.job)?);
            }
            Ok(())
        }
        _ => bail!(USAGE),
    }
}
