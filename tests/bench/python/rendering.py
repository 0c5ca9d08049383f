"""From messages to token ids: toolsift against transformers and `renderers`. Arguments name other models."""

import sys
from typing import Any

import toolsift
from renderers import create_renderer
from renderers.base import load_tokenizer
from stopwatch import best_seconds

MODELS = sys.argv[1:] or ["ibm-granite/granite-4.0-350m"]
RESULT = "Ferries leave the harbour at 7:15, 9:40 and 13:05, and the last one returns at dusk. " * 6


def tools(count: int) -> list[dict[str, Any]]:
    schema = {"type": "object", "properties": {"query": {"type": "string", "description": "What to look for."}}}
    function = {"description": "Searches one of the archives.", "parameters": schema | {"required": ["query"]}}
    return [{"type": "function", "function": {"name": f"search_{number}", **function}} for number in range(count)]


def conversation(rounds: int) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "When do the ferries leave in September?"}]
    for number in range(rounds):
        function = {"name": "search_0", "arguments": {"query": f"ferry times, page {number}"}}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"Page {number}. {RESULT}"})
    return messages


def race(name: str) -> None:
    model, tokenizer = toolsift.Model.from_pretrained(name), load_tokenizer(name)
    renderer = create_renderer(tokenizer)
    for rounds, count in [(0, 3), (5, 10), (50, 20)]:
        messages, offered = conversation(rounds), tools(count)
        contestants = (
            lambda m=messages, t=offered: model.render(m, t),
            lambda m=messages, t=offered: tokenizer.apply_chat_template(m, t, add_generation_prompt=True)["input_ids"],
            lambda m=messages, t=offered: renderer.render_ids(m, tools=t, add_generation_prompt=True),
        )
        ids, *others = (list(run()) for run in contestants)
        assert others == [ids, ids], "the ids differ"
        ours, *theirs = (seconds * 1e6 for seconds in best_seconds(*contestants))
        print(
            f"| {name.split('/')[-1]}, {len(messages)} messages, {count} tools | {len(ids)} | {ours:.0f} "
            f"| {theirs[0]:.0f} | {theirs[1]:.0f} | {min(theirs) / ours:.1f} |"
        )


print("| µs | tokens | toolsift | transformers | renderers | ratio |\n| --- |" + " ---: |" * 5)
for name in MODELS:
    race(name)
