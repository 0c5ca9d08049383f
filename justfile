set shell := ["bash", "-euo", "pipefail", "-c"]

target := env("CARGO_TARGET_DIR", justfile_directory() / "target")
toolsift := target / "release/toolsift"
cache := env("XDG_CACHE_HOME", home_directory() / ".cache") / "toolsift"

import 'tests/tests.just'
import 'tests/bench/bench.just'
import 'tests/llama/llama.just'
import 'host/python/python.just'
import 'web/web.just'

# List the recipes.
default:
    @just --list

# Install what a build needs: a C compiler, and Rust's WebAssembly targets.
setup:
    @tests/prerequisites.sh build
    rustup target add wasm32-wasip2 wasm32-unknown-unknown

# Build the `toolsift` binary into cargo's release folder.
build: setup
    cargo build --release --locked --workspace --bin toolsift

# Run a full round with the default model: a question, a call, its result and the answer.
demo: build
    printf '%s\n' "What's the weather in Paris?" '{"sky": "light rain", "celsius": 14}' | {{ toolsift }} chat --tools tests/demo/tools.json

# Run every check and test. Missing system packages are installed, or named, first.
test: test-setup test-rust test-guest test-templates test-grammars test-clients test-python test-web lint

# Check formatting and lints, with warnings denied.
lint: setup clients-venv
    for workspace in . guest tests/fuzz tests/guests/rogue tests/bench/peers; do (cd $workspace && cargo fmt --all --check); done
    rustfmt --edition 2024 --check host/cli/templates/rust/lib.rs
    cargo clippy --release --locked --workspace --all-targets -- -D warnings
    for workspace in guest tests/fuzz tests/guests/rogue tests/bench/peers; do \
        (cd $workspace && cargo clippy --locked --all-targets --target-dir {{ target }}/lint -- -D warnings); done
    {{ clients }}/ruff check --no-cache tests host/python
    {{ clients }}/ruff format --no-cache --check tests host/python

# Leave in `dist/` the binary with its manual, the wheel, the npm tarball, and the crates of the library and the SDK.
dist: build wheel web-package
    #!/usr/bin/env bash
    set -euo pipefail
    name=toolsift-$({{ toolsift }} --version | cut -d' ' -f2)-$(rustc --print host-tuple)
    rm -rf "dist/$name" && mkdir -p "dist/$name"
    cp -r {{ toolsift }} README.md CHANGELOG.md LICENSE-* docs "dist/$name"
    tar czf "dist/$name.tar.gz" -C dist "$name"
    rm -r "dist/$name"
    npm pack --silent --pack-destination dist ./web/package >/dev/null
    host/plugins/package.sh {{ guest_target }}/wasm32-wasip2/release dist
    ls dist/*
