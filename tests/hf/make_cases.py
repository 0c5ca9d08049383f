"""Prints the cases of the `hf` parser, for the templates in templates.json.

What the outputs in AS_TRANSFORMERS must give comes from transformers' `parse_response`. Those in
BY_THE_RULES are where toolsift's rules differ from it, and their expectations are model-labelled.
"""

import json
from pathlib import Path
from typing import Any

from transformers.utils.chat_parsing import parse_response

Json = dict[str, Any]

TEMPLATES = json.loads(Path(__file__).with_name("templates.json").read_text(encoding="utf-8"))
PARAMETERS = {"find": {"q": "string", "limit": "integer", "exact": "boolean", "tags": "array"}, "wait": {}}
TOOLS = [
    {"name": name, "parameters": {"type": "object", "properties": {key: {"type": kind} for key, kind in keys.items()}}}
    for name, keys in PARAMETERS.items()
]
TEA = '{"name": "find", "arguments": {"q": "tea"}}'

AS_TRANSFORMERS = {
    "json-object": [
        "Just 1 < 2, a <b>tag</b> and 茶.<|done|>",
        f"<think>\nHm.\n</think>\n\nLooking.\n<call>\n{TEA}\n</call>\n<call>"
        + '{"name": "wait", "arguments": {}}</call>',
        '<call>{"arguments": {"tags": [1, {"a": null}], "q": "\\u00e9\\n"}, "name": "find"}</call>',
        f"<think>I could write <call>{TEA}</call> here.</think>No.",
        "<think>Never closed",
    ],
    "json-list": [
        "<|muse|>deep\nHm.<|/muse|><|say|>One.<|/say|><|say|>Two.<|/say|><|done|>",
        (
            '<|muse|>Hm.<|/muse|><|act|>[\n {"ref": "a1", "tool": "find", "input": {"q": "tea", "limit": 2}},\n'
            ' {"input": {}, "ref": "a2", "tool": "wait"}\n]<|/act|>'
        ),
        "<|say|>Write <|act|> to act.<|/say|><|muse|>Late.<|/muse|>",
    ],
    "headers": [
        "<|kind|>notes<|body|>Hm.<|over|><|from|>bot<|kind|>reply<|body|>Hello.<|out|>",
        '<|kind|>notes<|body|>Hm.<|over|><|from|>bot<|kind|>use to=find <|as|>json<|body|>{"q": "tea"}',
        '<|kind|>use to=wait<|body|>{}<|go|><|from|>bot<|kind|>use to=find<|body|>{"exact": true}<|go|>',
    ],
    "unclosed": [
        "Hm.[/HM]Hello.",
        'Hm.[/HM]Looking.[USE]find[ID]abc123[WITH]{"q": "tea"} ; [USE]wait[WITH]{}\n',
    ],
    "quote-token": [
        'Looking.<use>find{q:<q>a "b", c:\\d<q>,limit:2,tags:[<q>x<q>,{k:true}]}</use>',
        "<use>wait{}</use><use>find{q:<q><q>}</use>",
    ],
    "xml": [
        "<think>Hm.</think>Looking.\n<calls>\n<use=find>\n<arg=q>\n  a <b>\n\n c \n</arg>\n<arg=limit>\n2\n</arg>\n</use>\n</calls>",
        '<calls><use=find><arg=q>007</arg><arg=exact>true</arg><arg=tags>["a"]</arg><arg=other>3</arg></use></calls>',
        "<calls><use=wait></use></calls>\n<calls><use=find><arg=q></arg></use></calls>",
        "<calls><use=find><arg=limit>many</arg>",
    ],
    "xml-named-tags": [
        '<use name="find"><q> a </limit> b </q>\n<limit>2</limit><other>{"a": [1]}</other></use>',
    ],
    "xml-typed": [
        "<use find><arg q raw=yes>\n\n a \n\n</arg><arg limit raw=yes>2</arg><arg tags raw=no>[1, 2]</arg></use>",
    ],
    "lines": [
        "Looking.\n@@find\nq:  tea: green \n\nlimit: 2\n@@end",
        "@@find\nexact: true\nq:@@end@@wait\n@@end",
    ],
    "python": [
        "Looking.<|py|>[find(q='it\\'s', tags=[1, None], exact=True), wait()]<|/py|>",
    ],
    "bare": [
        ' {"name": "find", "parameters": {"q": "tea"}}',
        'Write {"name": "find", "parameters": {}} for that.',
    ],
}
# The prompt ends with this.
PROMPTED = [("json-object", "<think>\n", "Hm.</think>Hello.")]

FIND_TEA = {"name": "find", "arguments": {"q": "tea"}}
CUT = {"name": "find", "incomplete": True}
BY_THE_RULES: list[tuple[str, str, str, Json, Json]] = [
    ("json-object", "Text on both sides of a call is kept.", f"A <call>{TEA}</call> B", {}, {"content": "A B", "tool_calls": [FIND_TEA]}),
    ("json-object", "A false start is content.", "Write <call> first.", {}, {"content": "Write <call> first."}),
    ("json-object", "Slips are mended.", "<call>{'name': 'find', 'arguments': {'q': 'tea',}}</call></call>", {}, {"tool_calls": [FIND_TEA]}),
    ("json-object", "A closing tag in a string closes nothing.", f"<call>{TEA.replace('tea', '</call>')}</call>", {}, {"tool_calls": [{"name": "find", "arguments": {"q": "</call>"}}]}),
    ("json-object", "A cut-off call stays incomplete.", f"<call>{TEA[:-4]}", {"finish": "length"}, {"tool_calls": [CUT]}),
    ("json-object", "An empty tool list allows no call.", f"<call>{TEA}</call>", {"tools": []}, {"content": f"<call>{TEA}</call>"}),
    ("json-object", "A call to an unknown tool may be text.", '<call>{"name": "x", "arguments": {}}</call>', {"unknown_tools": "text"}, {"content": '<call>{"name": "x", "arguments": {}}</call>'}),
    ("json-object", "Calls that end unclosed reasoning count.", f"<think>Hm.\n<call>{TEA}</call>\n", {}, {"reasoning": "Hm.", "tool_calls": [FIND_TEA]}),
    ("json-object", "They do not at the token limit.", f"<think>Hm. <call>{TEA}</call>", {"finish": "length"}, {"reasoning": f"Hm. <call>{TEA}</call>"}),
    ("json-object", "A reasoning marker after content is text.", "Use <think>x</think>.", {}, {"content": "Use <think>x</think>."}),
    ("json-object", "A repeated opener is markup.", "<think>Hm.</think>Hi.", {"reasoning_open": True}, {"reasoning": "Hm.", "content": "Hi."}),
    ("unclosed", "The prompt's opener is no part of the reasoning.", "Hm.[/HM]Hello.", {"reasoning_open": True}, {"reasoning": "Hm.", "content": "Hello."}),
    ("lines", "A line break ends a value, even before a line that is cut short.", "@@find\nq: tea\nlim", {}, {"tool_calls": [CUT]}),
    ("json-list", "Text outside every field is content.", "<|muse|>Hm.<|/muse|>Hello.", {}, {"reasoning": "Hm.", "content": "Hello."}),
    ("xml", "A closing tag inside a value is part of it.", "<calls><use=find><arg=q>a </arg> b</arg></use></calls>", {}, {"tool_calls": [{"name": "find", "arguments": {"q": "a </arg> b"}}]}),
    ("xml", "Only the model's own end of turn completes a call.", "<calls><use=find><arg=q>tea</arg>", {"finish": "length"}, {"tool_calls": [CUT]}),
    ("xml", "An unreadable body is not an empty one.", '<calls><use=find>{"q": 1}</calls>', {}, {"content": '{"q": 1}</calls>', "tool_calls": [CUT]}),
    ("xml-named-tags", "The schema keeps a string a string.", '<use name="find"><q>42</q></use>', {}, {"tool_calls": [{"name": "find", "arguments": {"q": "42"}}]}),
    ("lines", "A line that is cut off is not a whole value.", "@@find\nq: te", {"finish": "length"}, {"tool_calls": [CUT]}),
    ("bare", "Bare JSON that names no tool is content.", '{"name": "Ada", "age": 36}', {}, {"content": '{"name": "Ada", "age": 36}'}),
]  # fmt: skip


def as_transformers(template: str, text: str, prefix: str = "") -> Json:
    message = parse_response(text, TEMPLATES[template], prefix=prefix, tools=TOOLS)
    return {
        "reasoning": message.get("thinking", message.get("reasoning_content", "")),
        "content": message.get("content", ""),
        "tool_calls": [call["function"] for call in message.get("tool_calls", [])],
    }


def main() -> None:
    why = "As transformers reads it."
    cases = [
        (name, why, text, {}, as_transformers(name, text)) for name, texts in AS_TRANSFORMERS.items() for text in texts
    ]
    cases += [
        (name, why, text, {"reasoning_open": True}, as_transformers(name, text, prefix))
        for name, prefix, text in PROMPTED
    ]
    for number, (name, why, text, settings, expect) in enumerate(cases + BY_THE_RULES, 1):
        case = {"id": f"hf-{number}-{name}", "why": why, "parser": "hf", "text": text, "tools": TOOLS} | settings
        case["expect"] = {"reasoning": "", "content": "", "tool_calls": []} | expect
        case["options"] = {"response_template": TEMPLATES[name]}
        print(json.dumps(case, ensure_ascii=False))


if __name__ == "__main__":
    main()
