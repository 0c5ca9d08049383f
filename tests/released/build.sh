#!/usr/bin/env bash
# Builds two components of release 0.1.0 from the git history, once for each machine. Between them
# they make every kind of promise. Prints a folder that holds `components/` and `tests/cases/`.
set -euo pipefail

cd "$(dirname "$0")"
commit=$(cat commit)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/toolsift
folder=$cache/released-${commit:0:12}

if [ ! -d "$folder" ]; then
    ./fetch.sh
    mkdir -p "$cache"
    scratch=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    git -C ../.. archive "$commit" guest wit tests/cases | tar x -C "$scratch"
    cd "$scratch/guest"
    env -u RUSTFLAGS -u CARGO_ENCODED_RUSTFLAGS \
        cargo build --quiet --release --locked --target wasm32-wasip2 --target-dir target \
        --package toolsift-tagged-json --package toolsift-function-xml >&2
    mkdir ../components
    mv target/wasm32-wasip2/release/*.wasm ../components
    cd "$cache"
    rm -r "$scratch/guest" "$scratch/wit"
    # Another test may have finished the same work meanwhile.
    [ -d "$folder" ] || mv "$scratch" "$folder"
fi
echo "$folder"
