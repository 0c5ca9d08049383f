//! The parser benchmarks, which `just bench-parsers` runs. Each prints a Markdown table.

mod contest;
mod costs;
mod race;
mod workloads;

use std::path::Path;

use anyhow::{Result, bail};
use toolsift::Parsers;

const USAGE: &str = "usage: parser-bench race TOOLSIFT PEERS [FILTER] | alone [FILTER] | costs TOOLSIFT | linearity | workloads";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let parsers = Parsers::builtin()?;
    let workloads_matching = |filter: &[&str]| {
        let mut workloads = workloads::all(&parsers.catalog())?;
        workloads.retain(|workload| filter.iter().all(|text| workload.job.id.contains(text)));
        anyhow::Ok(workloads)
    };
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["race", toolsift, peers, ref filter @ ..] => race::run(
            &parsers.catalog(),
            &workloads_matching(filter)?,
            Path::new(toolsift),
            Path::new(peers),
        ),
        ["alone", ref filter @ ..] => {
            race::run_alone(&parsers.catalog(), &workloads_matching(filter)?)
        }
        ["costs", toolsift] => costs::run(&parsers, Path::new(toolsift)),
        ["linearity"] => costs::linearity(&parsers),
        ["workloads"] => {
            for workload in workloads_matching(&[])? {
                println!("{}", serde_json::to_string(&workload.job)?);
            }
            Ok(())
        }
        _ => bail!(USAGE),
    }
}
