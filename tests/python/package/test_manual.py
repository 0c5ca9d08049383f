"""docs/python.md, less the part that needs transformers."""

from pathlib import Path

import pytest
from manual import follow


def test_the_python_page_works(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "plugins").mkdir()
    monkeypatch.chdir(tmp_path)
    follow(with_transformers=False)
