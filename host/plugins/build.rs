//! Builds the components in `guest/` and lists them for `src/builtins.rs` to embed.
//!
//! `TOOLSIFT_COMPONENTS` may name a folder of components to embed instead. The packaged crate has them
//! in `components/`, so that it needs no WebAssembly target.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TARGET: &str = "wasm32-wasip2";

/// The members of the guest workspace that are no components.
const LIBRARIES: [&str; 2] = ["sdk", "formats"];

/// Settings meant for the host's build, which would break or change the guests'.
const HOST_SETTINGS: [&str; 7] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_",
    "CARGO_PROFILE_",
    "CARGO_INCREMENTAL",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_",
];

fn main() -> ExitCode {
    if let Err(error) = embed_components() {
        eprintln!("cannot build the built-in parsers: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn embed_components() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=TOOLSIFT_COMPONENTS");
    let packaged = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("components");
    let components = match env::var_os("TOOLSIFT_COMPONENTS") {
        Some(folder) => prebuilt(Path::new(&folder))?,
        None if packaged.is_dir() => prebuilt(&packaged)?,
        None => build(&out.join("guest"))?,
    };
    let mut list = String::from("&[\n");
    for path in components {
        let digest = hex::encode(Sha256::digest(fs::read(&path)?));
        writeln!(list, "(include_bytes!({path:?}), \"{digest}\"),")?;
    }
    Ok(fs::write(out.join("builtins.rs"), list + "]")?)
}

fn prebuilt(folder: &Path) -> Result<Vec<PathBuf>> {
    rerun_if_changed(folder);
    let mut files = entries(&folder.canonicalize()?)?;
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "wasm")
    });
    files.sort();
    Ok(files)
}

fn build(target_folder: &Path) -> Result<Vec<PathBuf>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let guest = root.join("guest");
    rerun_if_changed(&root.join("wit"));
    let mut sources = entries(&guest)?;
    sources.retain(|path| !path.ends_with("target"));
    sources.iter().for_each(|path| rerun_if_changed(path));

    require_target()?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(&guest)
        .args(["build", "--release", "--locked", "--target", TARGET]);
    cargo.arg("--target-dir").arg(target_folder);
    for (name, _) in env::vars_os() {
        if HOST_SETTINGS
            .iter()
            .any(|setting| name.to_string_lossy().starts_with(setting))
        {
            cargo.env_remove(name);
        }
    }
    // The flags in guest/.cargo/config.toml override the user's `build.rustflags`.
    if !cargo.status()?.success() {
        return Err("`cargo build` failed in guest/".into());
    }

    let built = target_folder.join(TARGET).join("release");
    let manifest = fs::read_to_string(guest.join("Cargo.toml"))?;
    let names = members(&manifest)
        .ok_or("guest/Cargo.toml lists no members")?
        .filter(|name| !LIBRARIES.contains(name));
    Ok(names
        .map(|name| built.join(format!("toolsift_{}.wasm", name.replace('-', "_"))))
        .collect())
}

/// The workspace's members, whose order is the order of detection.
fn members(manifest: &str) -> Option<impl Iterator<Item = &str>> {
    let (list, _) = manifest.split_once("members = [")?.1.split_once(']')?;
    Some(list.split('"').skip(1).step_by(2))
}

fn require_target() -> Result<()> {
    let mut rustc = Command::new(env::var("RUSTC")?);
    let printed = rustc
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?
        .stdout;
    if Path::new(String::from_utf8(printed)?.trim()).exists() {
        return Ok(());
    }
    Err(format!("the Rust target {TARGET} is missing; run `rustup target add {TARGET}`").into())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

fn rerun_if_changed(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
