#!/usr/bin/env bash
# Makes sure that git has the commit of release 0.1.0. A shallow clone gets that one commit.
set -euo pipefail

cd "$(dirname "$0")"
commit=$(cat commit)

git cat-file -e "$commit^{commit}" 2>/dev/null && exit
if [ "$(git rev-parse --is-shallow-repository 2>/dev/null)" = true ]; then
    git fetch --quiet --depth 1 origin "$commit" && exit
fi
echo "The test of old plugins needs commit $commit, which is release 0.1.0, and this checkout has no history." >&2
echo "Outside CI that test is skipped. Run it in a clone of the repository." >&2
exit 1
