"""The cases as requests to an engine that serves the real model's tokenizer."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pytest
import toolsift
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer

from cases import CASES, GRANITE, ROOT, Case, text_of

TOKENIZER = AutoTokenizer.from_pretrained(GRANITE)
MODEL = toolsift.Model.from_pretrained(GRANITE)
# Every format's opening marker is among these.
QUOTED_IN_MANUAL = [text.replace("\\|", "|") for text in re.findall("`(.+?)`", (ROOT / "docs/formats.md").read_text())]


def each_case(monkeypatch: pytest.MonkeyPatch) -> Iterator[Case]:
    """Sets the environment as an operator would for each case's format."""
    for case in CASES:
        settings = {
            "TOOLSIFT_PARSER": case["parser"],
            "TOOLSIFT_REASONING_PARSER": case.get("reasoning_parser"),
            "TOOLSIFT_UNKNOWN_TOOLS": case.get("unknown_tools"),
            "TOOLSIFT_PARSER_OPTIONS": case.get("options") and json.dumps(case["options"]),
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value or "")
        yield case


def tools_of(case: Case) -> list[dict[str, Any]] | None:
    """An engine finds calls only where tools are offered, so a case that names none offers those that it expects."""
    if case.get("tools") is None:
        names = [call["name"] for call in case["expect"]["tool_calls"]] or ["unused"]
        return [{"type": "function", "function": {"name": name}} for name in dict.fromkeys(names)]
    functions = (tool.get("function", tool) for tool in case["tools"])
    return [
        {"type": "function", "function": {"name": f["name"], "parameters": f.get("parameters", f.get("input_schema"))}}
        for f in functions
    ] or None


def prompt_of(case: Case) -> str:
    if not case.get("reasoning_open"):
        return "Hello."
    model = MODEL.with_parser(case["parser"], case.get("reasoning_parser"))
    return next(filter(model.expects_reasoning, QUOTED_IN_MANUAL))


def tokens_of(case: Case) -> list[tuple[int, str]]:
    """Each id with its text. An engine gives the id that stops a turn no text."""
    ids = case["token_ids"] if "token_ids" in case else TOKENIZER.encode(text_of(case), add_special_tokens=False)
    decoder = DecodeStream(skip_special_tokens=False)
    tokens = [(id, decoder.step(TOKENIZER.backend_tokenizer, id) or "") for id in ids]
    return tokens + [(TOKENIZER.eos_token_id, "")] * (case.get("finish", "stop") == "stop")
