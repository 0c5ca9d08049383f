"""The default model on wgpu, which may be a software adapter, and what `/metrics` says it costs."""

import os
import re
import urllib.request

import openai
from openai.types.chat import ChatCompletion
from processes import running

LAYERS = 28


def metric(url: str, name: str) -> float:
    with urllib.request.urlopen(f"{url}/metrics") as response:
        found = re.search(rf"^toolsift_{name} (\S+)$", response.read().decode(), re.MULTILINE)
    assert found, name
    return float(found[1])


def test_a_token_on_the_gpu_takes_few_dispatches_and_reads_back_little() -> None:
    command = [os.environ["TOOLSIFT"], "serve", "--port", "0", "--device", "gpu", "--no-draft"]
    with running(command, "listening on") as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")

        def ask() -> tuple[ChatCompletion, float, float]:
            messages = [{"role": "user", "content": "What is the capital of France?"}]
            answer = client.chat.completions.create(model="any", messages=messages, max_tokens=8)
            return answer, metric(url, "gpu_dispatches_total"), metric(url, "gpu_read_bytes_total")

        # The first two requests also check the kernels of each size of pass.
        ask()
        _, dispatches_before, bytes_before = ask()
        answer, dispatches, read_bytes = ask()

    assert "Paris" in answer.choices[0].message.content
    tokens = answer.usage.completion_tokens
    assert LAYERS <= (dispatches - dispatches_before) / tokens <= 7 * LAYERS
    assert 4 <= (read_bytes - bytes_before) / tokens <= 4096
