//! Reports whether a component keeps the rules.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toolsift::{Catalog, Parsers};
use toolsift_check::{Case, Finding, Subject, Verdict, read_cases};
use wasmparser::Payload;

use crate::input;

/// The WASI packages that the start-up code of ordinary runtimes imports.
const ORDINARY_IMPORTS: [&str; 4] = ["wasi:cli", "wasi:clocks", "wasi:io", "wasi:random"];

#[derive(clap::Args)]
pub struct Args {
    /// The component
    #[arg(value_name = "FILE.wasm")]
    component: PathBuf,
    /// Inputs with the messages that they must give, one a line
    #[arg(value_name = "CASES.jsonl")]
    cases: Option<PathBuf>,
    /// Another seed generates other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many inputs each property is tried on
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

/// The name and the verdict of each check so far.
#[derive(Default)]
struct Report(Vec<(&'static str, Verdict)>);

impl Report {
    /// The exit code tells the outcome even if nobody reads the report.
    fn print(line: impl std::fmt::Display) {
        let _ = writeln!(io::stdout(), "{line}");
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.0.push((finding.check, finding.verdict));
            Self::print(finding);
        }
    }

    fn checks(&self, verdict: Verdict) -> Vec<&'static str> {
        let checks = self.0.iter().filter(|(_, found)| *found == verdict);
        checks.map(|(check, _)| *check).collect()
    }

    fn conclude(&self) -> Result<()> {
        Self::print("");
        for (label, verdict) in [
            ("Skipped", Verdict::Skipped),
            ("With a warning", Verdict::Warning),
        ] {
            let checks = self.checks(verdict);
            let names = Vec::from_iter(BTreeSet::from_iter(checks.iter().copied()));
            if !checks.is_empty() {
                Self::print(format_args!(
                    "{label}: {} ({}).",
                    checks.len(),
                    names.join(", ")
                ));
            }
        }
        let failed = self.checks(Verdict::Failed).len();
        let ran = self.0.len() - self.checks(Verdict::Skipped).len();
        ensure!(failed == 0, "{failed} of {ran} checks failed");
        let passed = self.checks(Verdict::Passed).len();
        let other = if passed < self.0.len() { " other" } else { "" };
        Self::print(format_args!("All {passed}{other} checks passed."));
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    let cases = args.cases.as_deref().map(read_case_file).transpose()?;
    let mut report = Report::default();
    Report::print(args.component.display());
    match Parsers::builtin()?.load_file(&args.component) {
        Ok(catalog) => {
            report.add([interface(&catalog), imports(&args.component)?]);
            report.add(cases.as_deref().map(|cases| case_file(&catalog, cases)));
            let cases = cases.unwrap_or_default();
            for subject in catalog
                .parsers()
                .flat_map(|parser| Subject::all(parser, &cases))
            {
                Report::print(format_args!("\n{}", subject.title()));
                report.add(subject.check_rules(args.seed, args.rounds as usize));
                report.add(subject.check_time());
            }
        }
        Err(refusal) => report.add([Finding::new("interface", Verdict::Failed, refusal.error)]),
    }
    report.conclude()
}

fn read_case_file(path: &Path) -> Result<Vec<Case>> {
    read_cases(&input::read_text(path)?)
        .with_context(|| format!("cannot use the cases in {}", path.display()))
}

fn interface(catalog: &Catalog) -> Finding {
    let names: Vec<&str> = catalog
        .parsers()
        .map(|parser| parser.dialect().name.as_str())
        .collect();
    let title = catalog.parsers().next().map(|parser| {
        let description = parser.description();
        format!("{} {}", description.name, description.version)
    });
    Finding::new(
        "interface",
        Verdict::Passed,
        format!("{} reads {}", title.unwrap_or_default(), names.join(", ")),
    )
}

/// Loading has refused anything but WASI. This tells a reviewer which parts of it are asked for.
fn imports(path: &Path) -> Result<Finding> {
    let wasm = fs::read(path).with_context(|| input::cannot_read(path))?;
    let (mut packages, mut depth) = (BTreeSet::new(), 0);
    for payload in wasmparser::Parser::new(0).parse_all(&wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports {
                    packages.extend(
                        import?
                            .name
                            .name
                            .split('/')
                            .next()
                            .filter(|package| package.starts_with("wasi:")),
                    );
                }
            }
            _ => {}
        }
    }
    let (ordinary, denied): (Vec<_>, Vec<_>) = packages
        .into_iter()
        .partition(|package| ORDINARY_IMPORTS.contains(package));
    let (verdict, detail) = match (ordinary.is_empty(), denied.is_empty()) {
        (true, true) => (Verdict::Passed, "none".into()),
        (false, true) => (Verdict::Passed, ordinary.join(", ")),
        (_, false) => (
            Verdict::Warning,
            format!(
                "it asks for {}, which the sandbox denies",
                denied.join(", ")
            ),
        ),
    };
    Ok(Finding::new("imports", verdict, detail))
}

fn case_file(catalog: &Catalog, cases: &[Case]) -> Finding {
    let own = cases
        .iter()
        .filter(|case| catalog.parsers().any(|parser| case.is_for(parser)))
        .count();
    let verdict = if own == 0 {
        Verdict::Failed
    } else {
        Verdict::Passed
    };
    Finding::new(
        "case file",
        verdict,
        format!(
            "{own} of its {} text cases are for this component",
            cases.len()
        ),
    )
}
