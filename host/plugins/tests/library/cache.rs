//! A damaged cache of compiled code is noticed and mended.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use toolsift::{Config, Options, Parsers};

use crate::support::config;

#[test]
fn a_damaged_entry_is_compiled_and_cached_again() {
    // A copy of the shared cache spares compiling every built-in.
    let listing = LazyLock::force(&crate::BUILTIN).listing();
    let hermes = listing.parsers.iter().find(|it| it.name == "hermes");
    let digest = hermes.unwrap().digest.trim_start_matches("sha256:");
    let cache = tempfile::tempdir().unwrap();
    let folder = cache.path().join("compiled");
    fs::create_dir(&folder).unwrap();
    for entry in fs::read_dir(config().cache.unwrap().join("compiled")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|kind| kind == "description") {
            fs::copy(&path, folder.join(path.file_name().unwrap())).unwrap();
        }
    }

    let parse = || {
        let parsers = Parsers::load(Config {
            cache: Some(cache.path().into()),
            ..config()
        });
        let parser = parsers.unwrap().find("hermes").unwrap();
        let message = parser.parse(
            r#"<tool_call>{"name": "f"}</tool_call>"#,
            &Options::default(),
        );
        assert_eq!(message.unwrap().tool_calls[0].name, "f");
    };
    parse();
    let paths = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path());
    let is_hermes = |path: &PathBuf| path.to_str().unwrap().contains(digest);
    let paths: Vec<_> = paths.filter(is_hermes).collect();
    assert!(paths.len() >= 2, "{paths:?}");

    let flip_a_bit: fn(&mut Vec<u8>) = |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    };
    // A full disk leaves an empty file.
    for damage in [flip_a_bit, Vec::clear] {
        let mut entries = Vec::new();
        for path in &paths {
            let mut bytes = fs::read(path).unwrap();
            let good = bytes.clone();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
            entries.push((path, good));
        }
        parse();
        // The copy may hold descriptions for other versions of the engine, which are never read.
        entries.retain(|(path, good)| fs::read(path).unwrap() == *good);
        assert_eq!(entries.len(), 2, "the code and the description are mended");
    }

    let dates = || {
        paths
            .iter()
            .map(|it| it.metadata().unwrap().modified().ok())
    };
    let before: Vec<_> = dates().collect();
    parse();
    assert!(dates().eq(before), "a sound entry is used as it is");
}
