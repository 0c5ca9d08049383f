"""Results, options, errors and plugins."""

import array
import pickle
from collections.abc import Callable
from pathlib import Path

import pytest
import toolsift
from waiting import eventually

CALL = '<tool_call>{"name": "find", "arguments": {"q": "tea"}}</tool_call>'


def test_a_result_is_an_openai_message_and_can_be_pickled() -> None:
    result = toolsift.parse("<think>Tea.</think>" + CALL)
    function = {"name": "find", "arguments": '{"q": "tea"}'}
    calls = [{"id": result.tool_calls[0].id, "type": "function", "function": function}]
    assert result.to_openai() == {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Tea.",
        "tool_calls": calls,
    }
    assert result.finish_reason == "tool_calls"
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_reward_can_tell_clean_mended_and_cut_off_calls_apart() -> None:
    slip = CALL.replace('"tea"', '"tea",')
    clean, mended = toolsift.parse_batch([CALL, slip], "hermes")
    cut = toolsift.parse(CALL[:50], "hermes", finish="length")
    assert [result.tool_calls[0].status for result in (clean, mended, cut)] == ["complete", "mended", "cut_off"]
    assert clean.diagnostics == []
    assert [(note.kind, slip[note.offset] in ",}") for note in mended.diagnostics] == [("mended", True)]
    assert cut.finish_reason == "length"
    assert cut.to_openai()["tool_calls"][0]["incomplete"] is True


def test_deltas_say_when_a_call_may_be_run() -> None:
    stream = toolsift.Parser("hermes").open()
    deltas = stream.push("Hi." + CALL) + stream.finish()
    start, end = deltas[1], deltas[-1]
    assert (deltas[0].type, deltas[0].text, deltas[0].to_openai()) == ("content", "Hi.", {"content": "Hi."})
    assert (start.type, start.index, start.name, start.id) == ("call-start", 0, "find", stream.result.tool_calls[0].id)
    assert (end.type, end.complete, end.status, end.to_openai()) == ("call-end", True, "complete", None)


def test_bytes_may_split_a_character() -> None:
    stream = toolsift.Parser().open()
    for byte in "東京".encode():
        stream.push(bytes([byte]))
    stream.finish()
    assert stream.result.content == "東京"


def test_identify_names_the_parser() -> None:
    assert toolsift.identify('[TOOL_CALLS]find[ARGS]{"q": "tea"}')[0] == "mistral"
    assert toolsift.identify("Hello.") == []


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: toolsift.Parser("hermse"), ValueError, "the nearest is `hermes`"),
        (lambda: toolsift.parse("", tool=[]), TypeError, "unexpected keyword argument 'tool'"),
        (lambda: toolsift.parse("", tools=[{}]), ValueError, "a tool has no `name`"),
        (lambda: toolsift.parse("", tools=[print]), TypeError, "dicts or pydantic models"),
        (lambda: toolsift.parse("", finish="eos"), ValueError, "expected one of `stop`"),
        (lambda: toolsift.parse("", unknown_tools="drop"), ValueError, "`forward` or `text`"),
        (lambda: toolsift.parse("", reasoning_open="yes"), TypeError, "reasoning_open"),
        (lambda: toolsift.parse(None), TypeError, "expected text, a token id or token ids"),
        (lambda: toolsift.parse([1, 2]), ValueError, "need a tokenizer"),
        (lambda: toolsift.parse(array.array("i", [-1])), ValueError, "-1 is not a token id"),
        (lambda: toolsift.parse([[1, 2]]), TypeError, "a token id is an integer"),
        (lambda: toolsift.parse("\ud800"), UnicodeError, "surrogate"),
        (lambda: toolsift.parse_batch("text"), TypeError, "not one str"),
        (lambda: toolsift.parse_batch(["", [1]]), ValueError, "in output 1 of the batch"),
        (lambda: toolsift.Parser().open().result, ValueError, "no result until"),
        (lambda: toolsift.Parsers("/no/such/folder"), OSError, "/no/such/folder"),
        (lambda: toolsift.Parser.from_file(__file__), ValueError, "not a WebAssembly file"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(action: Callable, error: type, message: str) -> None:
    with pytest.raises(error, match=message):
        action()


def test_a_stream_ends_once() -> None:
    with toolsift.Parser().open() as abandoned:
        abandoned.push("Hi")
    finished = toolsift.Parser().open()
    finished.finish()
    for action in [lambda: abandoned.push("!"), lambda: finished.push("!"), finished.finish]:
        with pytest.raises(ValueError, match="already ended"):
            action()


def test_a_plugin_loads_from_a_file_and_its_failure_keeps_the_text(install_plugin: Callable, tmp_path: Path) -> None:
    parser = toolsift.Parser.from_file(install_plugin(tmp_path, "mine", "1"))
    assert (parser.name, parser.parse("hi").content) == ("mine", "1:hi;")
    with pytest.raises(toolsift.ParserFailure, match="time limit") as failure:
        parser.parse("!loop")
    assert failure.value.undelivered == "!loop"


def test_a_watched_folder_changes_new_streams_only(install_plugin: Callable, tmp_path: Path) -> None:
    install_plugin(tmp_path, "mine", "1")
    parsers = toolsift.Parsers(tmp_path)
    parser = parsers.find("mine")
    earlier = parser.open()
    install_plugin(tmp_path, "mine", "2")
    eventually(lambda: parser.parse("hi").content == "2:hi;")
    assert earlier.push("hi")[0].text == "1:hi;"

    (tmp_path / "broken.wasm").write_text("no")
    eventually(lambda: "broken.wasm was refused" in str(parsers.errors))
    assert {"mine", "hermes"} <= set(parsers.names)
