"""LangChain's agents, which post to chat completions unless they are told to use Responses."""

from typing import Any

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from weather import CITY, CUT_OFF_TOKENS, DEGREES, FOLLOW_UP, QUESTION, TYPED_QUESTION, Place, Server, Weather

on_both_apis = pytest.mark.parametrize("settings", [{}, {"use_responses_api": True}], ids=["chat", "responses"])


def model(server: Server, **settings: Any) -> ChatOpenAI:
    return ChatOpenAI(base_url=server.v1, api_key="none", model=server.model, **settings)


def streamed_answer(llm: ChatOpenAI, weather: Weather, question: str, memory: InMemorySaver) -> str:
    agent = create_agent(llm, tools=[weather.get_weather], checkpointer=memory)
    messages = {"messages": [{"role": "user", "content": question}]}
    chunks = agent.stream(messages, {"configurable": {"thread_id": "1"}}, stream_mode="messages")
    return "".join(chunk.text for chunk, source in chunks if source["langgraph_node"] == "model")


@on_both_apis
def test_a_streamed_tool_loop(server: Server, weather: Weather, settings: dict[str, Any]) -> None:
    assert DEGREES in streamed_answer(model(server, **settings), weather, QUESTION, InMemorySaver())
    assert weather.cities == [CITY]


def test_typed_output(server: Server) -> None:
    place = Place(city="Paris", country="France")
    assert model(server).with_structured_output(Place).invoke(TYPED_QUESTION) == place
    agent = create_agent(model(server), response_format=Place)
    assert agent.invoke({"messages": [{"role": "user", "content": TYPED_QUESTION}]})["structured_response"] == place


@on_both_apis
def test_a_cut_off_call_runs_nothing_and_the_conversation_goes_on(
    server: Server, weather: Weather, settings: dict[str, Any]
) -> None:
    memory = InMemorySaver()
    with pytest.raises(Exception, match="cut off"):
        streamed_answer(model(server, max_tokens=CUT_OFF_TOKENS, **settings), weather, QUESTION, memory)
    assert weather.cities == []
    assert streamed_answer(model(server, **settings), weather, FOLLOW_UP, memory)
