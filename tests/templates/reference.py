"""Renders a folder of chat templates with jinja2 as transformers sets it up.

Prints a JSON line for each template and conversation, for the Rust tests to compare with.
"""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import jinja2
import jinja2.ext
from jinja2 import nodes
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

Json = dict[str, Any]

SECONDS = 1_750_000_000

TOOLS: list[Json] = [
    {
        "type": "function",
        "function": {
            "name": "find_café",
            "description": 'Finds "cafés" <near> you & yours.\nIt\'s quick.',
            "parameters": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "What to look for."},
                    "limit": {"type": "integer", "description": "How many.", "default": 5},
                    "radius": {"type": "number", "description": "In km.", "minimum": 0.001, "maximum": 2.5},
                    "open": {"type": "boolean", "description": "Open now."},
                    "sort": {"type": "string", "description": "The order.", "enum": ["near", "best"]},
                    "tags": {"type": "array", "description": "Tags.", "items": {"type": "string"}},
                    "area": {
                        "type": "object",
                        "description": "Where.",
                        "properties": {"zip": {"type": "string", "description": "A code."}},
                        "required": ["zip"],
                    },
                    "note": {"type": ["string", "null"], "description": "Anything."},
                },
                "required": ["query"],
            },
        },
    },
    {
        "type": "function",
        "function": {"name": "now", "description": "The time.", "parameters": {"type": "object", "properties": {}}},
    },
]
ARGUMENTS: Json = {
    "query": "té\n'x' \"y\" 😀",
    "limit": 3,
    "radius": 1.0,
    "open": True,
    "tags": ["a", "b"],
    "area": {"zip": "007"},
    "note": None,
}


def message(role: str, content: Any, **more: Any) -> Json:
    return {"role": role, "content": content, **more}


def exchange(content: str | None, arguments: list[Any], **more: Any) -> list[Json]:
    """A question, an assistant message with a call for each of `arguments`, and the results."""
    calls = [
        {"id": f"abcdefgh{index}", "type": "function", "function": {"name": tool["function"]["name"], "arguments": own}}
        for index, (tool, own) in enumerate(zip(TOOLS, arguments, strict=False))
    ]
    results = [
        message("tool", '{"found": ["Zürich"]}', tool_call_id=call["id"], name=call["function"]["name"])
        for call in calls
    ]
    return [message("user", "Find tea."), message("assistant", content, tool_calls=calls, **more), *results]


def conversations() -> dict[str, Json]:
    system, question = message("system", "Be brief."), message("user", " Hello, 世界!\n")
    answer = message("assistant", "Hi.")
    parts = [{"type": "text", "text": "Hello.", "source_lang_code": "en", "target_lang_code": "de"}]
    thought = {"reasoning_content": "Hm.\n", "thinking": "Hm.\n"}
    exponents = json.loads(json.dumps(TOOLS).replace("0.001", "1e-07").replace("2.5", "1e+16"))
    return {
        "question": {"messages": [question]},
        "parts": {"messages": [message("user", parts)]},
        "turns": {"messages": [system, question, answer, question]},
        "finished": {"messages": [question, {**answer, **thought}], "add_generation_prompt": False},
        "inline reasoning": {"messages": [question, message("assistant", "<think>\nHm.\n</think>\n\nHi."), question]},
        "thinking on": {"messages": [question], "enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
        "thinking off": {"messages": [question], "enable_thinking": False, "thinking": False},
        "tools": {"messages": [system, question], "tools": TOOLS},
        "exponents": {"messages": [question], "tools": exponents},
        "call": {"messages": exchange("", [ARGUMENTS], **thought), "tools": TOOLS},
        "null content": {"messages": exchange(None, [ARGUMENTS]), "tools": TOOLS},
        "text arguments": {"messages": exchange("", [json.dumps(ARGUMENTS)]), "tools": TOOLS},
        "two calls": {"messages": [system, *exchange("On it.", [ARGUMENTS, {}]), answer, question], "tools": TOOLS},
    }


class Generation(jinja2.ext.Extension):
    """The tag that marks text for training, and renders as its body."""

    tags: ClassVar[set[str]] = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def raise_exception(text: str) -> NoReturn:
    raise jinja2.TemplateError(text)


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def main(folder: Path) -> None:
    extensions = [Generation, jinja2.ext.loopcontrols]
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = datetime.fromtimestamp(SECONDS, UTC).strftime
    defaults = {"tools": None, "documents": None, "add_generation_prompt": True}
    for path in sorted(folder.glob("*.jinja")):
        template = environment.from_string(path.read_text(encoding="utf-8"))
        for name, own in conversations().items():
            variables = {**defaults, **own}
            line = {"template": path.name, "conversation": name, "seconds": SECONDS, "variables": variables}
            try:
                line["text"] = template.render(bos_token="<s>", eos_token="</s>", **variables)
            except (jinja2.TemplateError, TypeError, AttributeError, RecursionError) as error:
                line["error"] = str(error)
            print(json.dumps(line))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
