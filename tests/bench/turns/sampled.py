"""Counts the turns that a broken call loses, among sampled turns that write a file or a command."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from servers import Answer, Server

CLIENTS = 8
MAX_TOKENS = 1024
TASKS = json.loads(Path(__file__).with_name("sampled.json").read_text(encoding="utf-8"))


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


def is_cut_short(text: str) -> bool:
    """A string that was ended at a quote inside it leaves a bracket or a quotation open."""
    return text.count('"') % 2 == 1 or any(text.count(pair[0]) > text.count(pair[1]) for pair in ["()", "[]", "{}"])


def outcome(answer: Answer) -> str:
    message = answer.choice["message"]
    if answer.tokens >= MAX_TOKENS:
        return "token limit"
    if message.get("incomplete_tool_calls") or "<tool_call>" in (message.get("content") or ""):
        return "lost"
    try:
        calls = answer.calls
    except json.JSONDecodeError:
        return "lost"
    if not calls:
        return "no call"
    return "cut short" if any(map(is_cut_short, strings([arguments for _, arguments in calls]))) else "whole"


def sample(server: Server, turns: int) -> list[Answer]:
    def ask(seed: int) -> Answer:
        question = TASKS["questions"][seed % len(TASKS["questions"])]
        return server.ask(question, tools=TASKS["tools"], temperature=1, seed=seed, max_tokens=MAX_TOKENS)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(ask, range(turns)))


def sampled_turns(servers: dict[str, Server], turns: int, log: Path | None) -> None:
    columns = ["lost", "cut short", "whole", "no call", "token limit"]
    print(f"| server | {' | '.join(columns)} | tokens |\n|{' --- |' * (len(columns) + 2)}")
    for name, server in servers.items():
        answers = sample(server, turns)
        outcomes = [outcome(answer) for answer in answers]
        counts = " | ".join(str(outcomes.count(column)) for column in columns)
        print(f"| {name} | {counts} | {sum(answer.tokens for answer in answers):,} |", flush=True)
        if log:
            with log.open("a", encoding="utf-8") as file:
                for seed, answer in enumerate(answers):
                    line = {"server": name, "seed": seed, "outcome": outcomes[seed], "tokens": answer.tokens}
                    print(json.dumps(line | answer.choice), file=file)
    print()
