//! Writes a project that builds on its own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toolsift::Parsers;

const MAX_NAME_BYTES: usize = 64;

/// Paths, and the text of the files there.
type Files = &'static [(&'static str, &'static str)];

const SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const WIT: Files = include!(concat!(env!("OUT_DIR"), "/wit.rs"));
const SDK_SUPPORT: Files = &[
    (
        "vendor/sdk/Cargo.toml",
        include_str!("../../../../guest/sdk/Cargo.toml"),
    ),
    // The first build keeps the versions that the SDK is tested with, and drops the other entries.
    ("Cargo.lock", include_str!("../../../../guest/Cargo.lock")),
];

/// In a template, `PARSER_NAME` and `PACKAGE_NAME` stand for the project's names.
const CASES: Files = &[("cases.jsonl", include_str!("../../templates/cases.jsonl"))];
const RUST: Files = &[
    (
        "Cargo.toml",
        include_str!("../../templates/rust/manifest.toml"),
    ),
    ("src/lib.rs", include_str!("../../templates/rust/lib.rs")),
    (".gitignore", "/target\n"),
];
const JS: Files = &[
    (
        "package.json",
        include_str!("../../templates/js/manifest.json"),
    ),
    ("parser.js", include_str!("../../templates/js/parser.js")),
    (".gitignore", "/node_modules\n*.wasm\n"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The parser's name and the folder to make. Of a path, the last part is the name
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Rust, ignore_case = true)]
    lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
}

pub fn run(Args { folder, lang }: Args) -> Result<()> {
    let name = folder
        .file_name()
        .unwrap_or(folder.as_os_str())
        .to_string_lossy();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(is_allowed)
            && name.len() <= MAX_NAME_BYTES,
        "{name:?} cannot name a parser: start with a letter, and use at most {MAX_NAME_BYTES} characters from a-z, A-Z, 0-9 and `_-.`"
    );
    let is_free =
        !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} exists already, and is not an empty folder",
        folder.display()
    );

    let package = name.to_ascii_lowercase().replace(['-', '.'], "_");
    let fill = |text: &str| {
        text.replace("PACKAGE_NAME", &package)
            .replace("PARSER_NAME", &name)
    };
    write(&folder.join("wit"), WIT, str::to_owned)?;
    write(&folder, CASES, fill)?;
    let (build, built) = match lang {
        Language::Rust => {
            write(&folder.join("vendor/sdk/src"), SDK, str::to_owned)?;
            write(&folder, SDK_SUPPORT, str::to_owned)?;
            write(&folder, RUST, fill)?;
            (
                "cargo build --release --target wasm32-wasip2",
                "target/wasm32-wasip2/release/",
            )
        }
        Language::Js => {
            write(&folder, JS, fill)?;
            ("npm run build", "")
        }
    };
    println!(
        "Made the parser `{name}` in {}. In that folder, run:\n",
        folder.display()
    );
    println!("    {build}\n    toolsift plugin check {built}{package}.wasm cases.jsonl");
    if Parsers::builtin()?.find(&name).is_ok() {
        tracing::warn!(
            "`{name}` is a built-in parser's name, so the plugin will load only with --allow-override"
        );
    }
    Ok(())
}

fn write(folder: &Path, files: Files, fill: impl Fn(&str) -> String) -> Result<()> {
    for (path, text) in files {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, fill(text)));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
