"""Times the engine beside llama.cpp on the CPU, taking turns so that both meet the same noise."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

Figures = dict[str, float]


@dataclass
class Run:
    output: Any
    seconds: float
    peak_megabytes: float


def run(command: list[str]) -> Run:
    """Runs a program that prints JSON."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(json.loads(output), time.perf_counter() - start, peak_bytes / 1e6)


def figures(decode: float, prefill: float, first_token: Run, speed: Run) -> Figures:
    return {
        "decode, tokens/s": decode,
        "prefill, tokens/s": prefill,
        "load and first token, s": first_token.seconds,
        "peak memory, MB": speed.peak_megabytes,
    }


def measure_toolsift(command: list[str]) -> Figures:
    speed = run([*command, "speed"])
    return figures(speed.output["decode"], speed.output["prefill"], run([*command, "first-token"]), speed)


def measure_llama(command: list[str]) -> Figures:
    speed = run([*command, "-p", "512", "-n", "128"])
    prefill, decode = (test["avg_ts"] for test in speed.output)
    return figures(decode, prefill, run([*command, "-p", "1", "-n", "0", "--no-warmup"]), speed)


def medians(rounds: list[Figures]) -> Figures:
    return {name: statistics.median(round_[name] for round_ in rounds) for name in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine_bench")
    parser.add_argument("llama_bench")
    parser.add_argument("gguf")
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--threads", default=str(os.cpu_count()))
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    toolsift = [args.engine_bench, args.model, args.threads]
    llama = [args.llama_bench, "-m", args.gguf, "-t", args.threads, "-r", "1", "-o", "json"]
    rounds = [(measure_toolsift(toolsift), measure_llama(llama)) for _ in range(args.rounds)]
    ours, theirs = (medians(list(side)) for side in zip(*rounds, strict=True))

    print(f"Medians of {args.rounds} rounds on {args.threads} threads\n")
    print("| | toolsift, int8 | llama.cpp, q8_0 | ratio | ratio in single rounds |\n| --- | --- | --- | --- | --- |")
    for name in ours:
        ratios = [left[name] / right[name] for left, right in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {ours[name]:.3g} | {theirs[name]:.3g} | {ours[name] / theirs[name]:.2f} | {spread} |")

    passes = medians([run([*toolsift, "scaling"]).output for _ in range(3)])
    print(f"\n| rows in a pass | {' | '.join(passes)} |\n|{' --- |' * (len(passes) + 1)}")
    print(f"| ms | {' | '.join(f'{milliseconds:.1f}' for milliseconds in passes.values())} |")

    print("\n| a short request | alone, ms | times as long, median | at worst |\n| --- | --- | --- | --- |")
    for mode, label in [("beside-prompt", "beside a long prompt"), ("full-cache", "when that prompt fills the cache")]:
        short = run([*toolsift, mode]).output
        print(f"| {label} | {1e3 * short['alone']:.0f} | {short['median_ratio']:.1f} | {short['worst_ratio']:.1f} |")


if __name__ == "__main__":
    main()
