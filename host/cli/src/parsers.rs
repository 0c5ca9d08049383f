//! `toolsift parsers`: lists what is loaded and what was refused.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::Result;
use toolsift::{ListedParser, Listing};

use crate::sandbox::PluginArgs;

/// `sha256:` and twelve digits.
const SHORT_DIGEST: usize = 19;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, with whole digests and each format's models
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plugins: PluginArgs,
}

pub fn run(args: Args) -> Result<()> {
    let listing = args.plugins.load()?.listing();
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&listing)?)?;
    } else {
        write_table(&mut out, &listing)?;
    }
    Ok(())
}

fn write_table(out: &mut impl Write, listing: &Listing) -> io::Result<()> {
    let mut rows =
        vec![["NAME", "FAMILY", "VERSION", "SOURCE", "DIGEST", "ALIASES"].map(String::from)];
    rows.extend(listing.parsers.iter().cloned().map(row));
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    for row in &rows {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        writeln!(out, "{}", cells.trim_end())?;
    }
    let styles = listing
        .parsers
        .iter()
        .flat_map(|parser| &parser.reasoning_parsers);
    let styles: BTreeSet<&str> = styles.map(String::as_str).collect();
    writeln!(
        out,
        "\nReasoning parsers: {}",
        Vec::from_iter(styles).join(", ")
    )?;
    listing
        .errors
        .iter()
        .try_for_each(|error| writeln!(out, "error: {error}"))
}

fn row(mut parser: ListedParser) -> [String; 6] {
    parser.digest.truncate(SHORT_DIGEST);
    [
        parser.name,
        parser.family,
        parser.version,
        parser.source,
        parser.digest,
        parser.aliases.join(", "),
    ]
}
