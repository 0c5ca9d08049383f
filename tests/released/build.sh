#!/usr/bin/env bash
# Unpacks release 0.1.0 from the git history and builds its components, once for each machine.
# Prints a folder that holds `wit/`, `tests/cases/` and `components/`.
set -euo pipefail

commit=99d9d25
cache=${XDG_CACHE_HOME:-$HOME/.cache}/toolsift
folder=$cache/released-$commit

if [ ! -d "$folder" ]; then
    cd "$(dirname "$0")/../.."
    if ! git cat-file -e "$commit^{commit}"; then
        echo "This test needs commit $commit. In a shallow clone, run \`git fetch --unshallow\`." >&2
        exit 1
    fi
    mkdir -p "$cache"
    scratch=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    git archive "$commit" guest wit tests/cases | tar x -C "$scratch"
    cd "$scratch/guest"
    env -u RUSTFLAGS -u CARGO_ENCODED_RUSTFLAGS \
        cargo build --quiet --release --locked --target wasm32-wasip2 --target-dir target >&2
    mkdir ../components
    mv target/wasm32-wasip2/release/*.wasm ../components
    cd "$cache"
    rm -r "$scratch/guest"
    # Another test may have finished the same work meanwhile.
    [ -d "$folder" ] || mv "$scratch" "$folder"
fi
echo "$folder"
