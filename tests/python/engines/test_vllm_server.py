"""The `openai` client against a real vLLM with the plugin. VLLM is the path of its program."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import openai
import pytest
import test_openai_chat as chat
from test_openai_chat import TOOLS, ask
from waiting import eventually
from weather import CITY, CUT_OFF_TOKENS, NAME, QUESTION, SCHEMA, Server, Weather

from cases import GRANITE

# The tests of `toolsift serve` that hold for any server.
test_a_tool_loop_over_two_questions = chat.test_a_tool_loop_over_two_questions
test_text_that_is_not_ascii_stays_intact = chat.test_text_that_is_not_ascii_stays_intact
test_sixteen_clients_each_get_their_own_answer = chat.test_sixteen_clients_each_get_their_own_answer

ASKED = [{"role": "user", "content": QUESTION}]
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def plugins(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("plugins")


@pytest.fixture(scope="module")
def server(plugins: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [os.environ["VLLM"], "serve", GRANITE, "--host", "127.0.0.1", "--port", str(port), "--enforce-eager"]
    command += ["--max-model-len", "2048", "--override-generation-config", '{"temperature": 0}']
    command += ["--enable-auto-tool-choice", "--tool-call-parser", "toolsift", "--reasoning-parser", "toolsift"]
    settings = {"TOOLSIFT_PLUGINS": str(plugins), "TOOLSIFT_ALLOW_OVERRIDE": "1", "TOOLSIFT_PARSER": "hermes"}
    server = Server(f"http://127.0.0.1:{port}", GRANITE)
    with subprocess.Popen(command, env=os.environ | settings, start_new_session=True) as process:

        def is_up() -> bool:
            assert process.poll() is None, "vLLM did not start"
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True
            return False

        try:
            eventually(is_up, seconds=1800)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def weather() -> Weather:
    return Weather()


def client(server: Server) -> openai.OpenAI:
    return openai.OpenAI(base_url=server.v1, api_key="none")


@both_ways
def test_a_cut_off_call_is_never_completed(server: Server, stream: bool) -> None:
    request = {"model": GRANITE, "messages": ASKED, "tools": TOOLS, "max_tokens": CUT_OFF_TOKENS}
    answer = client(server).chat.completions.create(**request, stream=stream)
    parts = [chunk.choices[0].delta for chunk in answer] if stream else [answer.choices[0].message]
    arguments = "".join(call.function.arguments for part in parts for call in part.tool_calls or [])
    assert arguments.startswith('{"city": "L') and not arguments.endswith("}")


@both_ways
@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": NAME}}])
def test_a_call_can_be_forced(server: Server, stream: bool, choice: Any) -> None:
    greeting = [{"role": "user", "content": f"Hello from {CITY}!"}]
    message = ask(server, greeting, stream, tool_choice=choice, max_tokens=64).choices[0].message
    assert json.loads(message.tool_calls[0].function.arguments) == {"city": CITY}


def test_json_output_and_stop_strings_are_vllm_s(server: Server) -> None:
    create = client(server).chat.completions.create
    schema = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
    assert "city" in json.loads(
        create(model=GRANITE, messages=ASKED, response_format=schema).choices[0].message.content
    )
    counting = [{"role": "user", "content": "Count from 1 to 9."}]
    content = create(model=GRANITE, messages=counting, stop="4", max_tokens=48).choices[0].message.content
    assert "1" in content and "4" not in content


@both_ways
def test_the_responses_api(server: Server, stream: bool) -> None:
    tools = [{"type": "function", **TOOLS[0]["function"]}]
    answer = client(server).responses.create(model=GRANITE, input=QUESTION, tools=tools, stream=stream)
    [call] = (list(answer)[-1].response if stream else answer).output
    assert (call.name, json.loads(call.arguments)) == (NAME, {"city": CITY})


def test_a_new_wasm_file_is_used_without_a_restart(server: Server, plugins: Path, install_plugin: Callable) -> None:
    def answer() -> str:
        # This plugin reads only text, which a stop string asks for.
        request = {"model": GRANITE, "messages": ASKED, "max_tokens": 1, "stop": "never"}
        return client(server).chat.completions.create(**request).choices[0].message.content or ""

    for version in ["1", "2"]:
        file = install_plugin(plugins, "hermes", version)
        eventually(lambda version=version: answer().startswith(f"{version}:"))
    file.unlink()
    eventually(lambda: not answer().startswith("2:"))
