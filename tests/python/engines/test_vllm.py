"""The plugin in the classes of the official vLLM, driven as its chat server drives them."""

import json
from typing import Any

import pytest
from served_cases import TOKENIZER, each_case, prompt_of, tokens_of, tools_of
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.chat_completion.stream_processor import ChatStreamProcessor
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.parser_manager import ParserManager
from vllm.plugins import load_general_plugins
from weather import NAME, SCHEMA

from cases import comparable, from_openai, tidied

load_general_plugins()
PARSER = ParserManager.get_parser("toolsift", "toolsift", enable_auto_tools=True, tokenizer=TOKENIZER)
TOOLS = [{"type": "function", "function": {"name": NAME, "parameters": SCHEMA}}]
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
CALLED = [{"name": NAME, "arguments": {"city": "Oslo"}}]


def new_request(**fields: Any) -> ChatCompletionRequest:
    request = ChatCompletionRequest(messages=[{"role": "user", "content": "Hello."}], **fields)
    return PARSER(TOKENIZER, request.tools).adjust_request(request)


def request_for(case: dict) -> ChatCompletionRequest:
    """Two cases spell part of a marker that is one token of this tokenizer. A stop string has them read as text."""
    needs_text = case["id"] in ("hy_v3/suffix", "edge-cut-after-arguments")
    return new_request(tools=tools_of(case), stop=["never written"] if needs_text else [])


def whole(request: Any, tokens: list[tuple[int, str]], prompt: str = "Hello.") -> dict:
    parser = PARSER(TOKENIZER, request.tools)
    parser.set_prompt_token_ids(TOKENIZER.encode(prompt))
    text, ids = "".join(text for _, text in tokens), [id for id, _ in tokens]
    reasoning, content, calls = parser.parse(text, request, enable_auto_tools=True, model_output_token_ids=ids)
    return comparable(reasoning, content, [(call.name, call.arguments) for call in calls or []])


def streamed(request: Any, tokens: list[tuple[int, str]], prompt: str = "Hello.") -> dict:
    processor = ChatStreamProcessor(
        request, PARSER(TOKENIZER, request.tools), enable_auto_tools=True, parser_cls=PARSER
    )
    reasons = [None] * (len(tokens) - 1) + ["stop" if tokens[-1][0] == TOKENIZER.eos_token_id else "length"]
    prompt_ids = TOKENIZER.encode(prompt)
    steps = (processor.step(text, [id], why, prompt_ids) for (id, text), why in zip(tokens, reasons, strict=True))
    return from_openai(json.loads(step.delta.model_dump_json(exclude_unset=True)) for step in steps if step.delta)


@pytest.mark.parametrize("read", [whole, streamed])
def test_every_case(read: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    failed = [
        case["id"]
        for case in each_case(monkeypatch)
        if read(request_for(case), tokens_of(case), prompt_of(case)) != tidied(case["expect"])
    ]
    assert failed == []


@pytest.mark.parametrize("read", [whole, streamed])
class TestVllmsOwnFeatures:
    def test_a_cut_off_call_is_never_completed(self, read: Any) -> None:
        tokens = tokens_of({"text": CALL, "finish": "length"})
        for count in range(1, len(tokens) - 1):
            calls = read(new_request(tools=TOOLS), tokens[:count])["tool_calls"]
            assert calls in ([], [{"name": NAME, "incomplete": True}]), count

    def test_a_stop_string_is_left_out(self, read: Any) -> None:
        tokens = [(id, "" if text == " STOP" else text) for id, text in tokens_of({"text": "Hi STOP", "finish": ""})]
        assert read(new_request(stop=" STOP"), tokens)["content"] == "Hi"

    def test_an_id_that_pads_the_vocabulary_has_no_text(self, read: Any) -> None:
        assert read(new_request(), [(len(TOKENIZER) + 5, ""), *tokens_of({"text": "Hi"})])["content"] == "Hi"

    def test_tool_choice_none_gives_no_call(self, read: Any) -> None:
        assert read(new_request(tools=TOOLS, tool_choice="none"), tokens_of({"text": CALL}))["tool_calls"] == []

    def test_a_forced_call_uses_the_format_s_structural_tag(self, read: Any) -> None:
        request = new_request(tools=TOOLS, tool_choice="required")
        assert "<tool_call>" in request.structured_outputs.structural_tag
        spelt = [token for letter in CALL for token in tokens_of({"text": letter, "finish": ""})]
        assert read(request, [*spelt, (TOKENIZER.eos_token_id, "")])["tool_calls"] == CALLED

    @pytest.mark.parametrize(
        ("choice", "answer"),
        [
            ("required", '[{"name": "get_weather", "parameters": {"city": "Oslo"}}]'),
            ({"type": "function", "function": {"name": NAME}}, '{"city": "Oslo"}'),
        ],
    )
    def test_without_a_tag_it_is_plain_json(
        self, read: Any, choice: Any, answer: str, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setenv("TOOLSIFT_PARSER", "pythonic")
        request = new_request(tools=TOOLS, tool_choice=choice)
        assert request.structured_outputs.json
        expected = {"reasoning": "Hm.", "content": "", "tool_calls": CALLED}
        assert read(request, tokens_of({"text": "<think>Hm.</think>" + answer})) == expected


def test_reasoning_can_be_hidden_and_counted() -> None:
    tokens = tokens_of({"text": "<think>One two three</think>Hi"})
    assert streamed(new_request(include_reasoning=False), tokens) == comparable("", "Hi", [])
    assert PARSER(TOKENIZER).count_reasoning_tokens([id for id, _ in tokens]) == 3


def test_a_grammar_waits_for_the_end_of_open_reasoning() -> None:
    reasoner = PARSER.reasoning_parser_cls(tokenizer=TOKENIZER)
    assert reasoner.is_reasoning_end(TOKENIZER.encode("Hello."))
    assert not reasoner.is_reasoning_end(TOKENIZER.encode("Hello.<think>\n"))
    ids = TOKENIZER.encode("<think>Hm.</think>{")
    assert not reasoner.is_reasoning_end_streaming(ids[:-2], ids[-3:-2])
    assert reasoner.is_reasoning_end_streaming(ids, ids[-3:])


def test_the_responses_api_s_namespaces() -> None:
    function = {"type": "function", "name": NAME, "parameters": SCHEMA}
    tools = [{"type": "namespace", "name": "sky", "description": "", "tools": [function]}]
    request = PARSER(TOKENIZER).adjust_request(ResponsesRequest(input="Hello.", tools=tools))
    [call] = whole(request, tokens_of({"text": CALL.replace(NAME, f"sky__{NAME}")}))["tool_calls"]
    assert call == {"name": f"sky__{NAME}", "arguments": {"city": "Oslo"}}


def test_a_tokenizer_without_json_or_template_is_read_as_text() -> None:
    class Bare:
        eos_token_id, decode = TOKENIZER.eos_token_id, staticmethod(TOKENIZER.decode)

    request, parser = new_request(tools=TOOLS), PARSER(Bare())
    assert parser.adjust_request(request).skip_special_tokens is False
    [call] = parser.parse(CALL, request, True, [*TOKENIZER.encode(CALL), Bare.eos_token_id])[2]
    assert call.name == NAME


def test_wrong_settings_stop_vllm_as_it_starts(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(ValueError, match="give `toolsift` to both"):
        ParserManager.get_parser("toolsift", "deepseek_r1", enable_auto_tools=True)
    assert "Toolsift" not in ParserManager.get_parser("hermes", enable_auto_tools=True).__name__
    monkeypatch.setenv("TOOLSIFT_PARSER", "hermse")
    with pytest.raises(Exception, match="the nearest is `hermes`"):
        ParserManager.get_parser("toolsift", "toolsift", enable_auto_tools=True, tokenizer=TOKENIZER)
