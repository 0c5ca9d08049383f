set shell := ["bash", "-euo", "pipefail", "-c"]

target := env("CARGO_TARGET_DIR", justfile_directory() / "target")
toolsift := target / "release/toolsift"

# List the recipes.
default:
    @just --list --unsorted

# Add the WebAssembly targets that the components and the web package need.
setup:
    rustup target add wasm32-wasip2 wasm32-unknown-unknown

# Build the `toolsift` binary into cargo's release folder.
build: setup
    cargo build --release --locked --workspace --bin toolsift

# Run every check and test.
test: lint test-rust

# Check formatting and lints, with warnings denied.
lint: setup
    cargo fmt --all --check
    cargo clippy --release --locked --workspace --all-targets -- -D warnings

# Tests share the release profile so that no dependency is built twice.
test-rust: setup
    cargo test --release --locked --workspace
