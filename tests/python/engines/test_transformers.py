"""The real model in transformers: its prompts, its streamer and sampled rollouts."""

from pathlib import Path

import pytest
import toolsift
import torch
from manual import follow
from served_cases import MODEL, TOKENIZER
from transformers import AutoModelForCausalLM
from weather import DESCRIPTION, NAME, SCHEMA

from cases import GRANITE

TOOLS = [{"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}]
CITIES = ["Oslo", "Lima", "Cairo", "Tokyo", "Málaga", "Rome", "Delhi", "Sydney", "Zürich", "Nairobi"]


def test_ten_sampled_rollouts_keep_every_sampled_id() -> None:
    network = AutoModelForCausalLM.from_pretrained(GRANITE)
    torch.manual_seed(0)
    calls = 0
    for city in CITIES:
        messages = [{"role": "user", "content": f"What is the weather in {city}?"}]
        rollout, sampled = MODEL.rollout(messages, TOOLS), []
        assert rollout.ids == TOKENIZER.apply_chat_template(messages, TOOLS, add_generation_prompt=True)["input_ids"]
        for _ in range(3):
            prompt, streamer = rollout.ids, toolsift.Streamer(MODEL, tools=TOOLS)
            settings = {"do_sample": True, "temperature": 1.0, "max_new_tokens": 28, "streamer": streamer}
            completion = network.generate(torch.tensor([prompt]), **settings)[0, len(prompt) :]
            result = rollout.add_completion(completion)
            assert (streamer.result.content, streamer.result.finish_reason) == (result.content, result.finish_reason)

            answers = [{"role": "tool", "tool_call_id": call.id, "content": "17 °C"} for call in result.tool_calls]
            rollout.add_messages(answers or [{"role": "user", "content": "And in Paris?"}])
            calls += len(answers)
            sampled += completion.tolist()
            assert rollout.ids[: len(prompt) + len(completion)] == prompt + completion.tolist()
            assert TOKENIZER.decode(rollout.ids).endswith("<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>")
        assert [id for id, is_sampled in zip(rollout.ids, rollout.mask, strict=True) if is_sampled] == sampled
    assert calls >= len(CITIES)


def test_the_whole_python_page_works(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "plugins").mkdir()
    monkeypatch.chdir(tmp_path)
    follow(with_transformers=True)
