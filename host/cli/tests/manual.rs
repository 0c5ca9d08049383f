//! Follows pages of the manual as a reader would, in an empty folder.
//!
//! A block fenced as `sh` is run, one fenced as `LANGUAGE PATH` is saved to that path, and one fenced
//! as `text` must have been printed, where `…` stands for anything.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn follow(page: &str) {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let text = fs::read_to_string(docs.join(page)).unwrap();
    let (mut script, mut expected) = (String::from("exec 2>&1\n"), Vec::new());
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        match info.split_once(' ') {
            Some((_, path)) => script += &format!("cat > {path} <<'END'\n{body}\nEND\n"),
            None if info == "sh" => script += &format!("{body}\n"),
            None if info == "text" => expected.extend(body.split(['\n', '…'])),
            None => {}
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_toolsift")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", &script])
        .current_dir(&folder)
        .env("PATH", path)
        .env_remove("CARGO_TARGET_DIR")
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");

    assert!(!expected.is_empty());
    let mut rest = printed.as_str();
    for part in expected {
        let found = rest.split_once(part);
        (_, rest) = found.unwrap_or_else(|| panic!("{part:?} is missing from:\n{printed}"));
    }
}

#[test]
fn the_command_line_page_works() {
    follow("cli.md");
}

#[test]
fn the_plugin_tutorial_works_in_rust_and_in_javascript() {
    follow("plugins.md");
}
