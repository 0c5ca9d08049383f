#!/usr/bin/env bash
# Packs the library, its core and the SDK as crates that need nothing from the checkout and no WebAssembly target.
# Usage: package.sh COMPONENTS OUT, where COMPONENTS is the folder that the guests were built into.
set -euo pipefail
components=$(realpath "$1")
out=$(realpath "$2")
cd "$(dirname "$0")/../.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
git ls-files -z Cargo.* LICENSE-* host guest/sdk | xargs -0 cp --parents --no-dereference --target-directory "$stage"

for crate in host/plugins host/stream guest/sdk; do
    cp LICENSE-* "$stage/$crate"
done
for crate in host/plugins guest/sdk; do
    cp -r wit "$stage/$crate"
    grep -rl '"../../wit"' "$stage/$crate/src" | xargs sed -i 's|"../../wit"|"wit"|'
done
cp docs/library.md "$stage/host/plugins/README.md"
sed -i 's|../../../docs/library.md|../README.md|' "$stage/host/plugins/src/lib.rs"
# The tests and the benchmark read files all over the checkout.
rm -rf "$stage"/{host/plugins,host/stream,guest/sdk}/tests
sed -i '/^\[\[example\]\]/,/^$/d' "$stage/host/plugins/Cargo.toml"

# The numbers keep the order of the workspace's members, which is the order of detection.
mkdir "$stage/host/plugins/components"
number=10
for family in $(sed -n '/^members/,/]/p' guest/Cargo.toml | cut -s -d'"' -f2 | grep -vx sdk); do
    cp "$components/toolsift_${family//-/_}.wasm" "$stage/host/plugins/components/$((number++))-$family.wasm"
done

cd "$stage"
cargo package --quiet --no-verify --target-dir target --package toolsift-stream --package toolsift
cargo package --quiet --no-verify --target-dir target --manifest-path guest/sdk/Cargo.toml
cp target/package/*.crate "$out"
