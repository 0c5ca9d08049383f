"""Models that reason, that see, and whose prompts are built by code, through a real vLLM.

TOOLSIFT is the path of the binary, and VLLM that of `vllm`.
"""

import base64
import json
import os
import struct
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from processes import running, running_vllm
from weather import CITY, DEGREES, DESCRIPTION, NAME, QUESTION, SCHEMA

Json = dict[str, Any]

TOOLS = [{"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}]


def post(url: str, body: Json) -> Json:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@contextmanager
def gateway(model: str, *flags: str) -> Iterator[str]:
    with (
        running_vllm(os.environ["VLLM"], model, *flags) as upstream,
        running([os.environ["TOOLSIFT"], "serve", "--port", "0", "--upstream", upstream], "listening on") as url,
    ):
        yield url


def ask(url: str, messages: list[Json], **settings: Any) -> Json:
    body = {"messages": messages, "temperature": 0, **settings}
    return post(f"{url}/v1/chat/completions", body)["choices"][0]["message"]


@pytest.mark.parametrize("flags", [[], ["--reasoning-parser", "deepseek_r1"]], ids=["plain", "reasoning_parser"])
def test_smollm3_reasons_calls_and_answers(flags: list[str]) -> None:
    with gateway("HuggingFaceTB/SmolLM3-3B", *flags) as url:
        messages = [{"role": "user", "content": QUESTION}]
        reply = ask(url, messages, tools=TOOLS, tool_choice="required", max_tokens=600)
        [call] = reply["tool_calls"]
        assert reply["reasoning_content"]
        assert CITY in json.loads(call["function"]["arguments"])["city"]
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": f"Sunny, {DEGREES} °C"}]
        answer = ask(url, messages, tools=TOOLS, reasoning_effort="none", max_tokens=60)
        assert DEGREES in answer["content"] and "tool_calls" not in answer


def picture(colour: bytes) -> Json:
    """A PNG file of one colour, as a part of a message."""

    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header, rows = struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0), (b"\0" + colour * 64) * 64
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png).decode()}"}}


def test_smolvlm_tells_red_from_blue() -> None:
    one_tile = ["--mm-processor-kwargs", '{"do_image_splitting": false}', "--skip-mm-profiling"]
    with gateway("HuggingFaceTB/SmolVLM-256M-Instruct", *one_tile) as url:
        for name, colour in [("red", b"\xff\0\0"), ("blue", b"\0\0\xff")]:
            content = [picture(colour), {"type": "text", "text": "What color is this image?"}]
            assert name in ask(url, [{"role": "user", "content": content}], max_tokens=16)["content"].lower()


def test_a_prompt_that_mistrals_code_builds_comes_out_the_same(tmp_path: Path) -> None:
    """The weights are random, and the tokenizer is the one that mistral-common ships."""
    [tekken] = Path(os.environ["VLLM"]).parents[1].glob("lib/*/site-packages/mistral_common/data/tekken_240718.json")
    (tmp_path / "tekken.json").write_bytes(tekken.read_bytes())
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1, "vocab_size": 131072}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 64, "sliding_window": None}
    config = {"architectures": ["MistralForCausalLM"], "model_type": "mistral", **sizes, **heads}
    (tmp_path / "config.json").write_text(json.dumps(config))
    call = {"id": "abcdefghi", "type": "function", "function": {"name": NAME, "arguments": '{"city": "Zürich"}'}}
    messages = [
        {"role": "user", "content": "Don't say [INST]: what's the weather in 東京, 12345?\n\n  Thanks!"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "name": NAME, "content": "Sunny"},
    ]
    with gateway(str(tmp_path), "--load-format", "dummy", "--tokenizer-mode", "mistral") as url:
        request = {"messages": messages, "tools": TOOLS}
        ours = post(f"{url}/v1/chat/completions", request | {"max_tokens": 1, "return_token_ids": True})
        assert ours["prompt_token_ids"] == post(f"{url}/tokenize", request)["tokens"]
