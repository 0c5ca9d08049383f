#!/usr/bin/env bash
# Finds what the `build` or the `tests` need besides Rust. Installs what is missing if apt can be
# used without a password, and otherwise names it and fails.
set -euo pipefail

purpose=${1:?usage: prerequisites.sh build|tests}

has() { command -v "$1" >/dev/null; }
is_linux() { [ "$(uname)" = Linux ]; }

has_python() { python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }
has_venv() { ! has_python || python3 -c 'import ensurepip' 2>/dev/null; }
has_node() { has npm && node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)' 2>/dev/null; }
has_chromium() { [ -n "${CHROMIUM:-}" ] || has chromium || has chromium-browser || has google-chrome; }
has_firefox() { [ -n "${FIREFOX:-}" ] || has firefox-esr || has firefox; }
has_font() { ! is_linux || [ -n "$(find /usr/share/fonts -name '*.[ot]tf' -print -quit 2>/dev/null)" ]; }
has_vulkan() {
    is_linux || return 0
    [[ $(PATH=$PATH:/sbin ldconfig -p) == *libvulkan.so.1* ]] || return 1
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null || compgen -G '/etc/vulkan/icd.d/*.json' >/dev/null
}

# need WHAT PACKAGES CHECK...: PACKAGES is empty where Debian's version may be too old.
need() {
    "${@:3}" && return
    missing+="  - $1"$'\n'
    packages+=${2:+ $2}
}

survey() {
    missing='' packages=''
    need 'rustup, from https://rustup.rs' '' has rustup
    need 'a C compiler' 'gcc libc6-dev' has cc
    [ "$purpose" = tests ] || return 0
    need 'a C++ compiler' g++ has c++
    need 'git' git has git
    need 'Python 3.11 or later' '' has_python
    need "Python's venv module" python3-venv has_venv
    need 'Node.js 26 or later, with npm' '' has_node
    need 'Chromium, on PATH or in $CHROMIUM' chromium has_chromium
    need 'Firefox, on PATH or in $FIREFOX' firefox-esr has_firefox
    need 'a font for the browser' fonts-dejavu-core has_font
    need "a Vulkan driver, such as Mesa's lavapipe" 'libvulkan1 mesa-vulkan-drivers' has_vulkan
}

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo --non-interactive "$@"; fi; }

survey
if [ -n "$packages" ] && has apt-get && as_root true 2>/dev/null; then
    echo "Installing$packages"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
    survey
fi
if [ -n "$missing" ]; then
    printf 'Missing for the %s:\n%s' "$purpose" "$missing" >&2
    [ -z "$packages" ] || echo "On Debian: sudo apt-get install$packages" >&2
    exit 1
fi
