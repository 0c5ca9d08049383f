"""The `openai` SDK on chat completions."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
import pytest
from openai.types.chat import ChatCompletion
from weather import CITY, CUT_OFF_TOKENS, DEGREES, DESCRIPTION, FOLLOW_UP, NAME, QUESTION, SCHEMA, Server, Weather

TOOLS = [{"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}]


def ask(server: Server, messages: list[Any], stream: bool, **settings: Any) -> ChatCompletion:
    completions = openai.OpenAI(base_url=server.v1, api_key="none").chat.completions
    request = {"model": server.model, "messages": messages, "tools": TOOLS, **settings}
    if not stream:
        return completions.create(**request)
    with completions.stream(**request) as events:
        return events.get_final_completion()


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_over_two_questions(server: Server, weather: Weather, stream: bool) -> None:
    messages: list[Any] = []
    for question in [QUESTION, "What is the weather in Oslo?"]:
        messages.append({"role": "user", "content": question})
        choice = ask(server, messages, stream).choices[0]
        assert choice.finish_reason == "tool_calls"
        messages.append(choice.message)
        for call in choice.message.tool_calls:
            result = weather.get_weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        choice = ask(server, messages, stream).choices[0]
        assert choice.finish_reason == "stop"
        assert DEGREES in choice.message.content
        messages.append(choice.message)
    assert weather.cities == [CITY, "Oslo"]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("city", ["Málaga", "東京"])
def test_text_that_is_not_ascii_stays_intact(server: Server, city: str, strict: bool) -> None:
    """The model writes the first with an escape, and the second with tokens that end inside characters."""
    tools = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": strict}}]
    question = {"role": "user", "content": f"What is the weather in {city}?"}
    [call] = ask(server, [question], stream=True, tools=tools).choices[0].message.tool_calls
    assert json.loads(call.function.arguments) == {"city": city}


def test_a_cut_off_call_is_an_error_in_a_stream_and_is_accepted_back(server: Server) -> None:
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    with pytest.raises(openai.APIError, match="cut off"):
        ask(server, messages, stream=True, max_tokens=CUT_OFF_TOKENS)

    choice = ask(server, messages, stream=False, max_tokens=CUT_OFF_TOKENS).choices[0]
    assert choice.finish_reason == "length"
    assert choice.message.tool_calls is None
    assert choice.message.incomplete_tool_calls[0]["function"]["arguments"].startswith('{"city": "L')
    messages += [choice.message, {"role": "user", "content": FOLLOW_UP}]
    assert ask(server, messages, stream=True).choices[0].finish_reason in ("stop", "tool_calls")


def test_sixteen_clients_each_get_their_own_answer(server: Server) -> None:
    cities = "Oslo Lima Cairo Tokyo Paris Rome Delhi Sydney Berlin Madrid Dublin Vienna Seoul Lisbon Athens Nairobi"

    def called_city(city: str) -> str:
        question = {"role": "user", "content": f"What is the weather in {city}?"}
        [call] = ask(server, [question], stream=len(city) % 2 == 0).choices[0].message.tool_calls
        return json.loads(call.function.arguments)["city"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(called_city, cities.split())) == cities.split()
