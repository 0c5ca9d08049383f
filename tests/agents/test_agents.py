"""Real agents, set up as docs/clients.md says, each run a tool and use its result.

TOOLSIFT is the path of the binary. Each agent gets a clean environment and a scratch home.
"""

import base64
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from processes import running
from scripted import ScriptedModel

MODEL = "ibm-granite/granite-4.0-350m"
PACKAGES = Path(__file__).with_name("node_modules")
SECRET = "secret-4711"
RED_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"


@dataclass
class Setup:
    model: ScriptedModel
    url: str
    home: Path

    def run(self, command: list[str], **variables: str) -> str:
        environment = {"HOME": str(self.home), "PATH": os.environ["PATH"], **variables}
        done = subprocess.run(
            command,
            cwd=self.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def setup(tmp_path: Path) -> Iterator[Setup]:
    (tmp_path / "note.txt").write_text(SECRET)
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        command = [os.environ["TOOLSIFT"], "serve", "--port", "0", "--model", MODEL, "--upstream", model.url]
        with running(command, "listening on") as url:
            yield Setup(model, url, tmp_path)
        model.shutdown()


def program(pattern: str) -> str:
    """The program in a package's build for this platform."""
    return str(min(PACKAGES.glob(pattern)))


def codex(setup: Setup, *flags: str) -> str:
    provider = f'model_providers.toolsift={{name="toolsift", base_url="{setup.url}/v1"}}'
    settings = ["-c", "model_provider=toolsift", "-c", provider, *flags]
    return setup.run([program(".bin/codex"), "exec", "--skip-git-repo-check", *settings, "Read note.txt."])


def test_codex(setup: Setup) -> None:
    setup.model.calls = [{"name": "exec_command", "arguments": {"cmd": "cat note.txt"}}]
    assert f"I found {SECRET}." in codex(setup, "--model", MODEL), setup.model.results


def test_codex_with_its_default_model_calls_a_custom_tool(setup: Setup) -> None:
    script = 'text((await tools.exec_command({cmd: "cat note.txt"})).output)'
    setup.model.calls = [{"name": "exec", "arguments": {"input": script}}]
    assert f"I found {SECRET}." in codex(setup), setup.model.results


def test_claude_code_reads_a_picture_and_goes_on(setup: Setup) -> None:
    (setup.home / "red.png").write_bytes(base64.b64decode(RED_PIXEL))
    files = ["red.png", "note.txt"]
    setup.model.calls = [{"name": "Read", "arguments": {"file_path": str(setup.home / name)}} for name in files]
    answer = setup.run(
        [program("@anthropic-ai/claude-code-*/claude"), "--print", "Read both files."],
        ANTHROPIC_BASE_URL=setup.url,
        ANTHROPIC_AUTH_TOKEN="none",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
    )
    assert "An image was left out" in setup.model.results[0]
    assert f"I found {SECRET}." in answer, setup.model.results


def test_opencode(setup: Setup) -> None:
    setup.model.calls = [{"name": "read", "arguments": {"filePath": str(setup.home / "note.txt")}}]
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{setup.url}/v1"}, "models": {"local": {}}}
    settings = {"model": "toolsift/local", "provider": {"toolsift": provider}}
    (setup.home / "opencode.json").write_text(json.dumps(settings))
    command = [program("opencode-*/bin/opencode"), "run", "Read note.txt."]
    answer = setup.run(command, OPENCODE_DISABLE_MODELS_FETCH="1", OPENCODE_DISABLE_AUTOUPDATE="1")
    assert f"I found {SECRET}." in answer, setup.model.results


AGENTS_SDK_PROGRAM = """
from pathlib import Path
from agents import Agent, Runner, function_tool

@function_tool
def read_file(path: str) -> str:
    return Path(path).read_text()

print(Runner.run_sync(Agent(name="Reader", tools=[read_file]), "Read note.txt.").final_output)
"""


def test_openai_agents_sdk(setup: Setup) -> None:
    setup.model.calls = [{"name": "read_file", "arguments": {"path": "note.txt"}}]
    answer = setup.run(
        [sys.executable, "-c", AGENTS_SDK_PROGRAM],
        OPENAI_BASE_URL=f"{setup.url}/v1",
        OPENAI_API_KEY="none",
        OPENAI_AGENTS_DISABLE_TRACING="1",
    )
    assert f"I found {SECRET}." in answer, setup.model.results
