"""The `anthropic` SDK."""

from typing import Any

import anthropic
import pytest
from anthropic.types import Message, RawMessageStreamEvent
from pydantic import TypeAdapter
from weather import CITY, CUT_OFF_TOKENS, DEGREES, DESCRIPTION, FOLLOW_UP, NAME, QUESTION, SCHEMA, Server, Weather

TOOLS = [{"name": NAME, "description": DESCRIPTION, "input_schema": SCHEMA}]
EVENT: TypeAdapter[RawMessageStreamEvent] = TypeAdapter(RawMessageStreamEvent)


def client(server: Server) -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=server.url, api_key="none")


def request(server: Server, messages: list[Any]) -> dict[str, Any]:
    return {"model": server.model, "messages": messages, "tools": TOOLS}


def stream(server: Server, messages: list[Any], max_tokens: int = 1024) -> Message:
    with client(server).messages.stream(**request(server, messages), max_tokens=max_tokens) as events:
        return events.get_final_message()


def test_a_streamed_tool_loop(server: Server, weather: Weather) -> None:
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    first = stream(server, messages)
    assert first.stop_reason == "tool_use"
    count = client(server).messages.count_tokens(**request(server, messages))
    assert count.input_tokens == first.usage.input_tokens + first.usage.cache_read_input_tokens

    [call] = first.content
    result = {"type": "tool_result", "tool_use_id": call.id, "content": weather.get_weather(**call.input)}
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    assert DEGREES in stream(server, messages).content[0].text
    assert weather.cities == [CITY]


def test_every_event_is_valid_for_the_sdks_types(server: Server) -> None:
    messages = [{"role": "user", "content": QUESTION}]
    events = client(server).messages.create(**request(server, messages), max_tokens=1024, stream=True)
    valid = [EVENT.validate_python(event.to_dict()) for event in events]
    assert valid[-1].type == "message_stop"


def test_a_cut_off_call_is_never_given_and_the_conversation_goes_on(server: Server) -> None:
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    with pytest.raises(anthropic.APIStatusError, match="cut off"):
        stream(server, messages, max_tokens=CUT_OFF_TOKENS)

    cut = client(server).messages.create(**request(server, messages), max_tokens=CUT_OFF_TOKENS)
    assert (cut.stop_reason, cut.content) == ("max_tokens", [])
    messages += [{"role": "assistant", "content": cut.content}, {"role": "user", "content": FOLLOW_UP}]
    assert stream(server, messages).stop_reason in ("end_turn", "tool_use")
