//! Builds the component in `rogue/` and makes plugins of it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const PLACEHOLDER: &[u8] = b"<<name and version>>";
const IDENTITY_BYTES: usize = 48;

static ROGUE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rogue");
    let status = Command::new(env!("CARGO"))
        .current_dir(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../tests/guests/rogue"
        ))
        .args([
            "build",
            "--quiet",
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
    fs::read(target.join("wasm32-wasip2/release/rogue.wasm")).unwrap()
});

/// A plugin that provides the parser `name`.
pub fn rogue(name: &str, version: &str) -> Vec<u8> {
    let mut wasm = ROGUE.clone();
    let start = wasm
        .windows(PLACEHOLDER.len())
        .position(|bytes| bytes == PLACEHOLDER)
        .unwrap();
    let identity = format!("{:IDENTITY_BYTES$}", format!("{name} {version}"));
    wasm[start..][..IDENTITY_BYTES].copy_from_slice(identity.as_bytes());
    wasm
}
