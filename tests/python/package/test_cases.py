"""Every case, whole and streamed."""

import toolsift

from cases import CASES, GRANITE, Case, comparable, from_openai, text_of, tidied

TOKENIZER = toolsift.Tokenizer.from_pretrained(GRANITE)


def options_of(case: Case) -> toolsift.Options:
    options = {name: case.get(name) for name in ["tools", "unknown_tools", "reasoning_open", "reasoning_parser"]}
    return options | {"dialect_options": case.get("options"), "tokenizer": TOKENIZER if "token_ids" in case else None}


def output_of(case: Case) -> str | list[int]:
    return case["token_ids"] if "token_ids" in case else text_of(case)


def as_expected(result: toolsift.Result) -> dict:
    return comparable(result.reasoning, result.content, [(call.name, call.arguments) for call in result.tool_calls])


def test_every_case_whole() -> None:
    assert len(CASES) > 1400
    for case in CASES:
        result = toolsift.parse(output_of(case), case["parser"], finish=case.get("finish", "stop"), **options_of(case))
        assert as_expected(result) == tidied(case["expect"]), case["id"]
        expected_calls = case["expect"]["tool_calls"]
        assert [call.complete for call in result.tool_calls] == ["arguments" in call for call in expected_calls]


def test_every_case_one_character_or_id_at_a_time() -> None:
    for case in CASES:
        stream = toolsift.Parser(case["parser"]).open(**options_of(case))
        deltas = [delta for piece in output_of(case) for delta in stream.push(piece)]
        deltas += stream.finish(case.get("finish", "stop"))
        openai = filter(None, (delta.to_openai() for delta in deltas))
        assert from_openai(openai) == as_expected(stream.result) == tidied(case["expect"]), case["id"]
