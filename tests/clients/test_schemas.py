"""Requests whose schemas are hard for a grammar, each answered by the real model."""

import json
from pathlib import Path

import jsonschema
import openai
import pytest
from weather import Server

REQUESTS = Path(__file__).parent.parent / "requests"
FILES = [*sorted(REQUESTS.glob("chat-schema-*.json")), REQUESTS / "chat-typed-output-with-tools.json"]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_answer_fits_its_schema(server: Server, file: Path) -> None:
    body = {**json.loads(file.read_text()), "model": server.model}
    choice = openai.OpenAI(base_url=server.v1, api_key="none").chat.completions.create(**body).choices[0]
    if "response_format" in body:
        assert choice.finish_reason == "stop", choice
        schema, texts = body["response_format"]["json_schema"]["schema"], [choice.message.content]
    else:
        assert choice.finish_reason == "tool_calls", choice
        schema = body["tools"][0]["function"]["parameters"]
        texts = [call.function.arguments for call in choice.message.tool_calls]
    print(texts)
    for text in texts:
        jsonschema.validate(json.loads(text), schema, format_checker=jsonschema.FormatChecker())
    if file.stem == "chat-schema-any-of":
        assert json.loads(texts[0]) == {"email": "bob@example.com"}
