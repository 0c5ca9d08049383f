"""Parameters that vLLM's users rely on, with whatever generates."""

import math
from typing import Any

import openai
import pytest
from openai.types.chat import ChatCompletion
from weather import Server

QUESTION = {"role": "user", "content": "Name a colour."}


def ask(server: Server, **settings: Any) -> ChatCompletion:
    request = {"model": server.model, "messages": [QUESTION], "max_tokens": 6, "temperature": 0} | settings
    return openai.OpenAI(base_url=server.v1, api_key="none").chat.completions.create(**request)


def test_log_probabilities_describe_the_answer(server: Server) -> None:
    choice = ask(server, logprobs=True, top_logprobs=3).choices[0]
    tokens = choice.logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode().startswith(choice.message.content)
    for token in tokens[:-1]:
        assert len(token.top_logprobs) == 3
        assert token.logprob == pytest.approx(token.top_logprobs[0].logprob)
        assert 0 < sum(math.exp(other.logprob) for other in token.top_logprobs) < 1.001


def test_several_choices_differ(server: Server) -> None:
    completion = ask(server, n=4, temperature=1.5, seed=1)
    assert [choice.index for choice in completion.choices] == [0, 1, 2, 3]
    assert len({choice.message.content for choice in completion.choices}) > 1


def test_a_bias_forces_a_token_and_a_penalty_changes_the_text(server: Server) -> None:
    exclamation_mark = "0"
    assert ask(server, logit_bias={exclamation_mark: 100}).choices[0].message.content == "!" * 6
    repeat = [{"role": "user", "content": "Repeat this: red red red red red red"}]
    penalties = [{"repetition_penalty": 1}, {"repetition_penalty": 2, "min_p": 0.1}]
    assert len({ask(server, messages=repeat, extra_body=own).choices[0].message.content for own in penalties}) == 2


def test_the_last_message_is_continued(server: Server) -> None:
    messages = [{"role": "user", "content": "Count to ten."}, {"role": "assistant", "content": "1, 2, 3,"}]
    settings = {"continue_final_message": True, "add_generation_prompt": False}
    assert ask(server, messages=messages, extra_body=settings).choices[0].message.content.strip().startswith("4")
