"""Required, strict calls from a model that is sampled hot enough to go astray."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jsonschema
import openai
from weather import Server

GENERATIONS = 200


def closed(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


SCHEMAS = {
    "set_alarm": closed(
        time={"type": "string", "pattern": "^[0-2][0-9]:[0-5][0-9]$"},
        days={"type": "array", "items": {"enum": ["mon", "tue", "sat"]}, "minItems": 1, "maxItems": 3},
    ),
    "order": closed(
        item=closed(name={"type": "string", "maxLength": 20}, count={"type": "integer", "minimum": 1, "maximum": 9}),
        note={"type": ["string", "null"], "maxLength": 20},
    ),
}
QUESTIONS = ["Wake me at quarter past seven on Sundays.", "Order twelve lemons.", "Tell me a joke.", "Hello!"]


def test_every_finished_call_fits_its_schema(server: Server) -> None:
    client = openai.OpenAI(base_url=server.v1, api_key="none")
    tools: list[Any] = [
        {"type": "function", "function": {"name": name, "parameters": schema, "strict": True}}
        for name, schema in SCHEMAS.items()
    ]

    def finished_calls(seed: int) -> list[str]:
        choice = client.chat.completions.create(
            model=server.model,
            messages=[{"role": "user", "content": QUESTIONS[seed % len(QUESTIONS)]}],
            tools=tools,
            tool_choice="required",
            temperature=1.2,
            seed=seed,
            max_tokens=100,
        ).choices[0]
        assert choice.finish_reason in ("tool_calls", "length")
        calls = [call.function for call in choice.message.tool_calls if not getattr(call, "incomplete", False)]
        for call in calls:
            jsonschema.validate(json.loads(call.arguments), SCHEMAS[call.name])
        return [call.arguments for call in calls]

    with ThreadPoolExecutor(16) as pool:
        turns = list(pool.map(finished_calls, range(GENERATIONS)))
    calls = [call for turn in turns for call in turn]
    print(f"{len(calls)} valid calls, {len(set(calls))} different ones, in {sum(map(bool, turns))} turns")
    assert sum(map(bool, turns)) > 0.9 * GENERATIONS
    assert len(set(calls)) > 20
