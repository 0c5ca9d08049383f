"""Starts one real `toolsift serve` for all the tests. TOOLSIFT is the path of the binary."""

import os
from collections.abc import Iterator
from contextlib import ExitStack

import openai
import pytest
from processes import running, running_vllm
from weather import Server, Weather


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--llama-server", help="generate with this llama-server, as an upstream")
    parser.addoption("--gguf", help="the file for it to load")
    parser.addoption("--vllm", help="generate with this `vllm` program, as an upstream")
    parser.addoption("--upstream", help="generate with the upstream that already runs at this URL")


@pytest.fixture(scope="session")
def server(pytestconfig: pytest.Config) -> Iterator[Server]:
    with ExitStack() as stack:
        command = [os.environ["TOOLSIFT"], "serve", "--port", "0"]
        if llama_server := pytestconfig.getoption("llama_server"):
            # Without a temperature from the client, llama-server would sample at 0.8.
            flags = ["--model", pytestconfig.getoption("gguf"), "--temp", "0", "--ctx-size", "8192"]
            upstream = running([llama_server, *flags, "--port", "0"], "listening on")
            command += ["--upstream", stack.enter_context(upstream)]
        elif vllm := pytestconfig.getoption("vllm"):
            greedy = ["--override-generation-config", '{"temperature": 0}']
            command += ["--upstream", stack.enter_context(running_vllm(vllm, "ibm-granite/granite-4.0-350m", *greedy))]
        elif upstream_url := pytestconfig.getoption("upstream"):
            command += ["--upstream", upstream_url]
        url = stack.enter_context(running(command, "listening on"))
        models = openai.OpenAI(base_url=f"{url}/v1", api_key="none").models.list()
        yield Server(url, models.data[0].id)


@pytest.fixture
def weather() -> Weather:
    return Weather()
