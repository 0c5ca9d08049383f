"""Plugins for the tests, made from the component in `tests/guests/rogue`."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from cases import ROOT

PLACEHOLDER = b"<<name and version>>".ljust(48)


@pytest.fixture(scope="session")
def install_plugin() -> Callable[..., Path]:
    """Puts a plugin in a folder. Its parser answers each push with `VERSION:TEXT;`, and `!loop` hangs it."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "tmp/rogue"
    build = ["cargo", "build", "--quiet", "--lib", "--release", "--locked", "--target", "wasm32-wasip2"]
    environment = os.environ | {"CARGO_ENCODED_RUSTFLAGS": ""}
    subprocess.run([*build, "--target-dir", target], cwd=ROOT / "tests/guests/rogue", env=environment, check=True)
    wasm = (target / "wasm32-wasip2/release/rogue.wasm").read_bytes()

    def install(folder: Path, name: str, version: str) -> Path:
        partial = folder / "partial"
        partial.write_bytes(wasm.replace(PLACEHOLDER, f"{name} {version}".encode().ljust(len(PLACEHOLDER))))
        return partial.replace(folder / f"{name}.wasm")

    return install
