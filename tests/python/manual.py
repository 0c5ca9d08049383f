"""Follows docs/python.md as a reader would.

Its `python` blocks are run in order, and each `text` block must have been printed, where `…` stands for anything.
"""

import contextlib
import io
import re

from cases import ROOT


def follow(*, with_transformers: bool) -> None:
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    if not with_transformers:
        page = re.sub(r"\n## With transformers\n.*?(?=\n## )", "", page, flags=re.DOTALL)
    names: dict = {}
    printed = io.StringIO()
    blocks = re.findall(r"\n```(python|text)\n(.*?)\n```", page, flags=re.DOTALL)
    assert len(blocks) > 8
    for language, body in blocks:
        if language == "python":
            printed = io.StringIO()
            with contextlib.redirect_stdout(printed):
                exec(body, names)  # noqa: S102
        else:
            pattern = ".*".join(map(re.escape, body.split("…")))
            assert re.fullmatch(pattern, printed.getvalue().strip(), flags=re.DOTALL), printed.getvalue()
