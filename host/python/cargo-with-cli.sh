#!/usr/bin/env bash
# Stands in for cargo under maturin, in `just wheel`. maturin builds one package, which gives its dependencies other
# features than the binary's and so compiles wasmtime again. With the binary's package selected too, they are shared.
set -euo pipefail
unset CARGO
if [ "$1" != rustc ]; then
    exec cargo "$@"
fi
exec cargo build --release --locked --package toolsift-python --package toolsift-cli --lib --message-format json-render-diagnostics
