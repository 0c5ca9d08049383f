"""The lines of `tests/cases`, and how a result is compared with one."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
GRANITE = "ibm-granite/granite-4.0-350m"

Case = dict[str, Any]
CASES: list[Case] = [
    json.loads(line) for path in sorted(ROOT.glob("tests/cases/*.jsonl")) for line in path.read_bytes().splitlines()
]


def text_of(case: Case) -> str:
    return case["text"] if "text" in case else "".join(case["chunks"])


def comparable(reasoning: str | None, content: str | None, calls: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A turn in the form of a case's `expect`. Arguments that do not parse are those of an incomplete call."""

    def read(name: str, arguments: str) -> dict[str, Any]:
        try:
            return {"name": name, "arguments": json.loads(arguments)}
        except json.JSONDecodeError:
            return {"name": name, "incomplete": True}

    return tidied({"reasoning": reasoning or "", "content": content or "", "tool_calls": [read(*c) for c in calls]})


def tidied(turn: dict[str, Any]) -> dict[str, Any]:
    """Cases pin down neither the ends of a text nor its whitespace around calls."""
    tidy = (lambda text: " ".join(text.split())) if turn["tool_calls"] else str.strip
    return turn | {"reasoning": tidy(turn["reasoning"]), "content": tidy(turn["content"])}


def from_openai(deltas: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Adds up the deltas of chat completion chunks as a client does."""
    reasoning, content, calls = "", "", {}
    for delta in deltas:
        reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
        content += delta.get("content") or ""
        for call in delta.get("tool_calls") or []:
            if call["index"] not in calls:
                assert call["id"]
                calls[call["index"]] = [call["function"]["name"], ""]
            calls[call["index"]][1] += call["function"].get("arguments") or ""
    return comparable(reasoning, content, calls.values())
