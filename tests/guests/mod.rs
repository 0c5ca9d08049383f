//! Builds the components in `rogue/` and makes plugins of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const PLACEHOLDER: &[u8] = b"<<name and version>>";
const IDENTITY_BYTES: usize = 48;

/// The folder that holds them.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rogue");
    let status = Command::new(env!("CARGO"))
        .current_dir(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../tests/guests/rogue"
        ))
        .args([
            "build",
            "--quiet",
            "--lib",
            "--examples",
            "--release",
            "--locked",
            "--target",
            "wasm32-wasip2",
            "--target-dir",
        ])
        .arg(&target)
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .status();
    assert!(status.unwrap().success(), "cannot build the rogue guest");
    target.join("wasm32-wasip2/release")
});

/// A plugin that provides the parser `name`.
pub fn rogue(name: &str, version: &str) -> Vec<u8> {
    let mut wasm = fs::read(BUILT.join("rogue.wasm")).unwrap();
    let start = wasm
        .windows(PLACEHOLDER.len())
        .position(|bytes| bytes == PLACEHOLDER)
        .unwrap();
    let identity = format!("{:IDENTITY_BYTES$}", format!("{name} {version}"));
    wasm[start..][..IDENTITY_BYTES].copy_from_slice(identity.as_bytes());
    wasm
}

/// A plugin that provides the parser `packed`.
#[allow(dead_code, reason = "not every test binary uses it")]
pub fn packed() -> Vec<u8> {
    fs::read(BUILT.join("examples/packed.wasm")).unwrap()
}
