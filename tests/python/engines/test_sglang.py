"""The plugin in the classes of the official SGLang, driven as its chat server drives them."""

from typing import Any

import pytest
from served_cases import TOKENIZER, each_case, tokens_of, tools_of
from sglang.srt.plugins import load_plugins

from cases import comparable, tidied

load_plugins()

from sglang.srt import server_args
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser

CALL = '<tool_call>\n{"name": "find", "arguments": {"q": "tea"}}\n</tool_call>'
TOOLS = [{"type": "function", "function": {"name": "find"}}]
CALLED = [{"name": "find", "arguments": {"q": "tea"}}]
# The token limit ends these after a call in open reasoning or an open code block. SGLang tells why a turn ended only
# after it has taken the text, so the call's text is missing from it.
LOSE_TEXT = ["edge-run-at-limit", "hf-36-json-object", "mend-fence-cut-off"]
REASONS = {"stop": {"type": "stop", "matched": 2}, "stop_string": {"type": "stop", "matched": "END"}}


def new_reasoner(case: dict, stream: bool) -> ReasoningParser:
    is_open, has_tools = case.get("reasoning_open", False), bool(tools_of(case))
    return ReasoningParser("toolsift", stream, is_open, tokenizer=TOKENIZER, tool_call_parser_active=has_tools)


def reason_of(case: dict) -> dict:
    return dict(REASONS.get(case.get("finish", "stop"), {"type": "length"}))


def new_server() -> OpenAIServingChat:
    server = object.__new__(OpenAIServingChat)
    server.tool_call_parser = server.reasoning_parser = "toolsift"
    server.tokenizer_manager = type("Manager", (), {"tokenizer": TOKENIZER})
    return server


def whole(case: dict, tool_parser: str = "toolsift") -> dict:
    reasoning, text = new_reasoner(case, False).parse_non_stream("".join(text for _, text in tokens_of(case)))
    calls = None
    if tools := [Tool(**tool) for tool in tools_of(case) or []]:
        server = new_server()
        server.tool_call_parser = tool_parser
        calls, text, _ = server._process_tool_calls(text, tools, reason_of(case), "auto")
    return comparable(reasoning, str(text), [(call.function.name, call.function.arguments) for call in calls or []])


def streamed(case: dict, tool_parser: str = "toolsift") -> dict:
    reasoner, tools = new_reasoner(case, True), [Tool(**tool) for tool in tools_of(case) or []]
    parser = FunctionCallParser(tools, tool_parser, tokenizer=TOKENIZER)
    reasoning, content, calls = "", "", {}
    tokens = tokens_of(case)
    for index, (_, text) in enumerate(tokens, 1):
        thought, text = reasoner.parse_stream_chunk(text)
        if is_last := index == len(tokens):
            last_thought, last_text = reasoner.parse_stream_end()
            thought += last_thought
            if last_text:
                text = (text or "") + last_text
        reasoning += thought
        reason = reason_of(case) if is_last else None
        for more, items in parser.parse_stream_segments(text, finished=is_last, finish_reason=reason):
            content += more
            for item in items:
                calls.setdefault(item.tool_index, [item.name, ""])[1] += item.parameters
    return comparable(reasoning, content, calls.values())


@pytest.mark.parametrize("read", [whole, streamed])
def test_every_case_of_text(read: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    """SGLang gives its parsers no token ids."""
    cases = (case for case in each_case(monkeypatch) if "token_ids" not in case)
    for case in cases:
        turn, expected = read(case), tidied(case["expect"])
        if case["id"] in LOSE_TEXT:
            turn, expected = turn["tool_calls"], expected["tool_calls"]
        assert turn == expected, case["id"]


@pytest.mark.parametrize("read", [whole, streamed])
def test_a_cut_off_call_is_never_completed(read: Any) -> None:
    for length in range(1, CALL.index("}") + 1):
        calls = read({"text": CALL[:length], "tools": TOOLS, "finish": "length"})["tool_calls"]
        assert calls in ([], [{"name": "find", "incomplete": True}]), length


@pytest.mark.parametrize("read", [whole, streamed])
def test_another_tool_call_parser_gets_the_markup(read: Any) -> None:
    turn = read({"text": "<think>Hm.</think>" + CALL, "tools": TOOLS}, "qwen")
    assert (turn["reasoning"], turn["tool_calls"]) == ("Hm.", CALLED)


def test_without_the_reasoning_parser_reasoning_stays_in_the_content() -> None:
    parser = FunctionCallParser([Tool(**TOOLS[0])], "toolsift", tokenizer=TOKENIZER)
    text, [call] = parser.parse_non_stream("<think>Hm.</think>" + CALL)
    assert (text, call.name) == ("<think>Hm.</think>", "find")


def test_forced_calls_use_sglang_s_grammars(monkeypatch: pytest.MonkeyPatch) -> None:
    def constraint() -> tuple[str, Any]:
        return FunctionCallParser([Tool(**TOOLS[0])], "toolsift", TOKENIZER).get_structure_constraint("required")

    kind, tag = constraint()
    assert kind == "structural_tag" and "<tool_call>" in tag.model_dump_json()
    monkeypatch.setenv("TOOLSIFT_PARSER", "xlam")
    assert constraint()[0] == "json_schema"


def test_the_flags_accept_toolsift_and_special_tokens_are_kept() -> None:
    assert "toolsift" in server_args._reasoning_parser_choices()
    assert "toolsift" in server_args._tool_call_parser_choices()
    server, request = new_server(), ChatCompletionRequest(messages=[{"role": "user", "content": "Hello."}])
    server.chat_encoding_spec, server._uses_mistral_common_tokenizer = None, False
    server._patch_reasoning_skip_special_tokens(request)
    assert request.skip_special_tokens is False
