//! Every built-in dialect, in wasmtime. `TOOLSIFT_SEED` and `TOOLSIFT_ROUNDS` widen the search.

use std::path::Path;
use std::{env, fs};

use rayon::prelude::*;
use toolsift::Parsers;
use toolsift_check::{Case, Subject, Verdict, read_cases};

fn setting<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn all_cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    let mut files: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    files.sort();
    files
        .iter()
        .flat_map(|file| read_cases(&fs::read_to_string(file).unwrap()).unwrap())
        .collect()
}

#[test]
fn every_dialect_keeps_the_rules() {
    let (seed, rounds) = (setting("TOOLSIFT_SEED", 0), setting("TOOLSIFT_ROUNDS", 40));
    let (catalog, cases) = (Parsers::builtin().unwrap().catalog(), all_cases());
    let subjects: Vec<_> = catalog
        .parsers()
        .flat_map(|parser| Subject::all(parser, &cases))
        .collect();
    assert!(subjects.len() > 60);

    let faults = subjects.par_iter().flat_map_iter(|subject| {
        let findings = subject.check_rules(seed, rounds);
        assert!(
            findings.len() > 1,
            "{} does not open: {findings:?}",
            subject.title()
        );
        let faults = findings
            .into_iter()
            .filter(|finding| matches!(finding.verdict, Verdict::Failed | Verdict::Warning));
        faults.map(|finding| format!("{}\n{finding}", subject.title()))
    });
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
