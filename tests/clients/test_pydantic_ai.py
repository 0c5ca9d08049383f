"""pydantic-ai, which posts to Responses."""

import pytest
from pydantic_ai import Agent, capture_run_messages
from weather import CITY, CUT_OFF_TOKENS, DEGREES, FOLLOW_UP, QUESTION, TYPED_QUESTION, Place, Server, Weather


@pytest.fixture
def model(server: Server, monkeypatch: pytest.MonkeyPatch) -> str:
    monkeypatch.setenv("OPENAI_BASE_URL", server.v1)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return f"openai:{server.model}"


def test_a_streamed_tool_loop(model: str, weather: Weather) -> None:
    run = Agent(model, tools=[weather.get_weather]).run_stream_sync(QUESTION)
    assert DEGREES in "".join(run.stream_text(delta=True))
    assert weather.cities == [CITY]


def test_typed_output(model: str) -> None:
    assert Agent(model, output_type=Place).run_sync(TYPED_QUESTION).output == Place(city="Paris", country="France")


def test_a_cut_off_call_runs_nothing_and_the_conversation_goes_on(model: str, weather: Weather) -> None:
    agent = Agent(model, tools=[weather.get_weather])
    with capture_run_messages() as history, pytest.raises(Exception, match="cut off"):
        agent.run_stream_sync(QUESTION, model_settings={"max_tokens": CUT_OFF_TOKENS}).get_output()
    assert weather.cities == []
    assert agent.run_stream_sync(FOLLOW_UP, message_history=history).get_output()
