"""The `openai` SDK on Responses."""

import json
from typing import Any

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from weather import CITY, CUT_OFF_TOKENS, DEGREES, DESCRIPTION, FOLLOW_UP, NAME, QUESTION, SCHEMA, Server, Weather

TOOLS = [{"type": "function", "name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}]
EVENT: TypeAdapter[ResponseStreamEvent] = TypeAdapter(ResponseStreamEvent)


def client(server: Server) -> openai.OpenAI:
    return openai.OpenAI(base_url=server.v1, api_key="none")


def stream(server: Server, items: list[Any], **settings: Any) -> Response:
    with client(server).responses.stream(model=server.model, input=items, tools=TOOLS, **settings) as events:
        return events.get_final_response()


def test_a_streamed_tool_loop(server: Server, weather: Weather) -> None:
    items: list[Any] = [{"role": "user", "content": QUESTION}]
    [call] = stream(server, items).output
    result = weather.get_weather(**json.loads(call.arguments))
    items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    assert DEGREES in stream(server, items).output_text
    assert weather.cities == [CITY]


@pytest.mark.parametrize("question", [QUESTION, FOLLOW_UP])
def test_every_event_is_valid_for_the_sdks_types(server: Server, question: str) -> None:
    events = client(server).responses.create(model=server.model, input=question, tools=TOOLS, stream=True)
    valid = [EVENT.validate_python(event.to_dict()) for event in events]
    assert valid[-1].type == "response.completed"


def test_a_cut_off_call_is_an_error_in_a_stream_and_is_accepted_back(server: Server) -> None:
    items: list[Any] = [{"role": "user", "content": QUESTION}]
    with pytest.raises(openai.APIError, match="cut off"):
        stream(server, items, max_output_tokens=CUT_OFF_TOKENS)

    cut = client(server).responses.create(
        model=server.model, input=items, tools=TOOLS, max_output_tokens=CUT_OFF_TOKENS
    )
    assert (cut.status, cut.output[0].status) == ("incomplete", "incomplete")
    items += [*cut.output, {"role": "user", "content": FOLLOW_UP}]
    assert stream(server, items).status == "completed"
