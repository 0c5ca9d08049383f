"""toolsift against vLLM's own parsers, one token a push. It reads `parser-bench workloads` from stdin."""

import json
import os
import re
import statistics
import sys
from collections.abc import Callable, Iterable
from typing import Any

import toolsift
from stopwatch import best_seconds
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser.parser_manager import ParserManager
from vllm.plugins import load_general_plugins

TOKENIZER = "ibm-granite/granite-4.0-350m"
# For each format, vLLM's tool parser and reasoning parser, and what its prompt ends with when thinking is off.
VLLM_PARSERS = {
    "hermes": ("hermes", "qwen3", "</think>"),
    "glm47": ("glm47", "glm47", "</think>"),
    "qwen3_coder": ("qwen3_coder", "qwen3", "</think>"),
    "gemma4": ("gemma4", "gemma4", "<channel|>"),
    "kimi_k2": ("kimi_k2", "kimi_k2", "</think>"),
    "deepseek_v4": ("deepseek_v4", "deepseek_v4", "</think>"),
    "kimi_k3": ("kimi_k3", "kimi_k3", "<|close|>think<|sep|>"),
    "pythonic": ("pythonic", None, ""),
    "llama3_json": ("llama3_json", None, ""),
}

Job = dict[str, Any]


def tokenizer_for(jobs: list[Job]) -> Any:
    """Granite's tokenizer, with the markers that are one token in the workloads."""
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    chunks = {chunk for job in jobs for chunk in job["chunks"]}
    markers = [chunk for chunk in sorted(chunks) if re.fullmatch("<.{3,}>|｜.+｜", chunk)]
    tokenizer.add_tokens([marker for marker in [*markers, "<|python_tag|>"] if len(tokenizer.encode(marker)) > 1])
    return tokenizer


def joined(deltas: Iterable[dict[str, Any] | None]) -> tuple[str, str, list[Any]]:
    reasoning, content, calls = "", "", {}
    for delta in filter(None, deltas):
        reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
        content += delta.get("content") or ""
        for call in delta.get("tool_calls") or []:
            for part in ["name", "arguments"]:
                calls.setdefault(call["index"], {"name": "", "arguments": ""})[part] += call["function"].get(part) or ""
    return (
        reasoning.strip(),
        content.strip(),
        [(call["name"], json.loads(call["arguments"])) for call in calls.values()],
    )


class Workload:
    def __init__(self, job: Job, tokenizer: Any) -> None:
        self.job, self.tokenizer = job, tokenizer
        ids, decoder = tokenizer.encode("".join(job["chunks"])), DecodeStream(skip_special_tokens=False)
        self.texts = [decoder.step(tokenizer.backend_tokenizer, id) or "" for id in ids]
        self.tokens = [(text, [id]) for text, id in zip(self.texts, ids, strict=True)]

    def through_api(self) -> Callable[[], list[Any]]:
        parser = toolsift.Parser(self.job["parser"])

        def run() -> list[Any]:
            stream = parser.open(tools=self.job["tools"])
            deltas = [delta.to_openai() for text in self.texts for delta in stream.push(text)]
            return deltas + [delta.to_openai() for delta in stream.finish()]

        return run

    def in_vllm(self, tool_parser: str, reasoning_parser: str | None) -> Callable[[], list[Any]]:
        """As vLLM's server does for a choice: one new parser, and `parse_delta` for each token."""
        thinks = "reasoning" in self.job["id"]
        variables = {"enable_thinking": thinks, "thinking": thinks}
        prompt = self.tokenizer.encode("Hello." + ("" if thinks else VLLM_PARSERS[self.job["parser"]][2]))
        parser_class = ParserManager.get_parser(tool_parser, reasoning_parser, enable_auto_tools=True)
        request = ChatCompletionRequest(messages=[{"role": "user", "content": "Hello."}], tools=self.job["tools"])
        end = [self.tokenizer.eos_token_id]

        def run() -> list[Any]:
            parse = parser_class(self.tokenizer, request.tools, chat_template_kwargs=variables).parse_delta
            deltas = [parse(text, ids, request, prompt, finished=False) for text, ids in self.tokens]
            return [*deltas, parse("", end, request, prompt, finished=True)]

        return run


def is_right(run: Callable[[], list[Any]], expected: Any) -> bool:
    try:
        return joined(delta and delta.model_dump() for delta in run()) == expected
    except json.JSONDecodeError:
        return False


def main() -> None:
    from vllm.tokenizers.hf import get_cached_tokenizer

    load_general_plugins()
    jobs = [json.loads(line) for line in sys.stdin]
    print("| µs a token | tokens | vLLM | toolsift's API | ratio | as its plugin | ratio |\n| --- |" + " ---: |" * 6)
    ratios: dict[str, tuple[float, float]] = {}
    for name, (tool_parser, reasoning_parser, _) in VLLM_PARSERS.items():
        own_jobs = [job for job in jobs if job["parser"] == name]
        chosen = [job for job in own_jobs if all(word in job["id"] for word in sys.argv[1:])]
        tokenizer = chosen and get_cached_tokenizer(tokenizer_for(own_jobs))
        os.environ["TOOLSIFT_PARSER"] = name
        for job in chosen:
            workload = Workload(job, tokenizer)
            api, plugin = workload.through_api(), workload.in_vllm("toolsift", "toolsift")
            own, expected = workload.in_vllm(tool_parser, reasoning_parser), joined(api())
            assert is_right(plugin, expected), job["id"]
            note = "" if is_right(own, expected) else " (wrong)"
            theirs, ours, ours_inside = (s * 1e6 / len(workload.tokens) for s in best_seconds(own, api, plugin))
            ratios[job["id"]] = theirs / ours, theirs / ours_inside
            print(
                f"| {job['id']} | {len(workload.tokens)} | {theirs:.1f}{note} | {ours:.2f} | {theirs / ours:.0f} "
                f"| {ours_inside:.2f} | {theirs / ours_inside:.1f} |",
                flush=True,
            )
    print()
    for index, title in enumerate(["Through the API", "As the plugin"]):
        column = {workload: pair[index] for workload, pair in ratios.items()}
        lowest = min(column, key=column.__getitem__)
        median = statistics.median(column.values())
        print(f"{title}: median {median:.1f}x over {len(column)}; the lowest is {column[lowest]:.1f}x ({lowest}).")


main()
