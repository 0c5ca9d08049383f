"""Times granite's tool turns, prose and concurrent clients over HTTP, and counts lost turns, beside llama-server."""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sampled import CLIENTS, MAX_TOKENS, sampled_turns
from servers import Answer, Json, Server, serve

PROSE = [
    "Write a short story about a lighthouse keeper.",
    "Explain how vaccines work.",
    "Describe the water cycle to a child.",
    "What should I see on a first visit to Rome?",
    "Give advice on learning to play the piano.",
    "Why did the Roman Empire fall?",
    "Compare cats and dogs as pets.",
    "How is bread made?",
]
PROSE_TOKENS = 64
ROUNDS = 3
# By default llama-server looks for runs of 12 tokens, which a short call never repeats.
NGRAM_SIZES = ["--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8"]
# By default llama-server samples from the likeliest tokens only, and toolsift from all.
UNTRUNCATED_SAMPLING = ["--top-k", "0", "--top-p", "1", "--min-p", "0"]


@dataclass
class Timing:
    whole: Answer
    generating: float


def time_turn(server: Server, question: str, tools: list[Json]) -> Timing:
    """Servers differ in when they send a first chunk, so the first token is timed by asking for it alone.

    The first request finds the tools cached. The other two find the whole prompt cached.
    """
    whole = server.ask(question, tools=tools)
    first_token = server.ask(question, tools=tools, max_tokens=1)
    again = server.ask(question, tools=tools)
    return Timing(whole, again.seconds - first_token.seconds)


def tool_turns(servers: dict[str, Server], turns: Path) -> None:
    rows: list[dict[str, Timing]] = []
    for group in map(json.loads, turns.read_text(encoding="utf-8").splitlines()):
        for server in servers.values():
            server.ask("Hello.", tools=group["tools"], max_tokens=1)
        for question in group["questions"]:
            rows.append({name: time_turn(server, question, group["tools"]) for name, server in servers.items()})
    called = [row for row in rows if all(timing.whole.calls for timing in row.values())]
    same = sum(row["toolsift"].whole.calls == row["llama-server"].whole.calls for row in called)
    print(f"{len(called)} of {len(rows)} turns ended in calls on every server; {same} in the same calls.\n")
    print("| server | tokens | first token to end, ms | whole request, ms | cached prompt tokens |")
    print("| --- | --- | --- | --- | --- |")
    for name in servers:
        timings = [row[name] for row in called]
        tokens = statistics.mean(timing.whole.tokens for timing in timings)
        generating = statistics.mean(timing.generating for timing in timings)
        whole = statistics.mean(timing.whole.seconds for timing in timings)
        cached = statistics.mean(timing.whole.usage["prompt_tokens_details"]["cached_tokens"] for timing in timings)
        print(f"| {name} | {tokens:.1f} | {generating * 1e3:.0f} | {whole * 1e3:.0f} | {cached:.0f} |")
    speedups = sorted(row["llama-server"].generating / row["toolsift"].generating for row in called)
    print(f"\nBy turn: {speedups[0]:.2f}x to {speedups[-1]:.2f}x, median {statistics.median(speedups):.2f}x.\n")


def prose(servers: dict[str, Server]) -> None:
    best: dict[str, dict[str, Answer]] = {name: {} for name in servers}
    for question in PROSE[:4] * ROUNDS:
        for name, server in servers.items():
            answer = server.ask(question, max_tokens=PROSE_TOKENS)
            best[name][question] = min(answer, best[name].get(question, answer), key=lambda own: own.seconds)
    print("| server | prose, tokens/s |\n| --- | --- |")
    for name, answers in best.items():
        rate = sum(answer.tokens for answer in answers.values()) / sum(answer.seconds for answer in answers.values())
        print(f"| {name} | {rate:.1f} |")
    print()


def throughput(server: Server, clients: int) -> float:
    ask = partial(server.ask, max_tokens=PROSE_TOKENS)
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        tokens = sum(answer.tokens for answer in pool.map(ask, PROSE[: max(clients, 2)]))
    return tokens / (time.perf_counter() - start)


def concurrency(servers: dict[str, Server]) -> None:
    print("| server | 1 client, tokens/s | 8 clients, tokens/s | gain |\n| --- | --- | --- | --- |")
    for name, server in servers.items():
        one, eight = (max(throughput(server, clients) for _ in range(ROUNDS)) for clients in (1, 8))
        print(f"| {name} | {one:.1f} | {eight:.1f} | {eight / one:.2f}x |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolsift")
    parser.add_argument("llama_server")
    parser.add_argument("gguf")
    parser.add_argument("--turns", type=Path, default=Path(__file__).with_name("turns.jsonl"))
    parser.add_argument("--only", choices=["turns", "prose", "concurrency", "sampled"])
    parser.add_argument("--sampled-turns", type=int, default=200)
    parser.add_argument("--log", type=Path, help="a file to which each sampled turn is added, as a line of JSON")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()

    threads = ["--threads", str(args.threads)]
    ours = [args.toolsift, "serve", "--device", "cpu", *threads]
    theirs = [args.llama_server, "--model", args.gguf, "--jinja", *threads]
    one_slot = [*theirs, "--ctx-size", "8192", "--parallel", "1"]
    pair = {"toolsift": ours, "llama-server": one_slot}
    undrafted = {"toolsift --no-draft": [*ours, "--no-draft"]}
    speculating = {"llama-server, n-gram speculation": [*one_slot, "--spec-type", "ngram-simple", *NGRAM_SIZES]}
    parts: dict[str, tuple[dict[str, list[str]], Callable[[dict[str, Server]], None]]] = {
        "turns": (pair | undrafted | speculating, lambda servers: tool_turns(servers, args.turns)),
        "prose": (pair | undrafted, prose),
        "concurrency": (pair | {"llama-server": [*theirs, "--ctx-size", "8192", "--parallel", "8"]}, concurrency),
    }
    for part, (commands, measure) in parts.items():
        if args.only in (None, part):
            with ExitStack() as stack:
                measure({name: stack.enter_context(serve(*command)) for name, command in commands.items()})
    if args.only in (None, "sampled"):
        with ExitStack() as stack:
            slots = ["--parallel", str(CLIENTS), "--ctx-size", str(CLIENTS * 2 * MAX_TOKENS)]
            llama = stack.enter_context(serve(*theirs, *slots, *UNTRUNCATED_SAMPLING))
            gateway = [args.toolsift, "serve", "--upstream", llama.url]
            commands = {
                "toolsift": ours,
                "toolsift --no-repair": [*ours, "--no-repair"],
                "toolsift before llama-server": gateway,
                "toolsift --no-repair before llama-server": [*gateway, "--no-repair"],
            }
            servers = {name: stack.enter_context(serve(*command)) for name, command in commands.items()}
            sampled_turns(servers | {"llama-server": llama}, args.sampled_turns, args.log)


if __name__ == "__main__":
    main()
