"""Starts toolsift and llama-server on loopback, and asks them for chat completions."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

START_SECONDS = 300


@dataclass
class Answer:
    seconds: float
    choice: Json
    usage: Json

    @property
    def calls(self) -> list[tuple[str, Any]]:
        functions = [call["function"] for call in self.choice["message"].get("tool_calls") or []]
        return [(function["name"], json.loads(function["arguments"])) for function in functions]

    @property
    def tokens(self) -> int:
        return int(self.usage["completion_tokens"])


@dataclass
class Server:
    url: str

    def ask(self, question: str, **fields: Any) -> Answer:
        """One greedy request, unless `fields` say otherwise, timed until its last byte."""
        body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 200, **fields}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/v1/chat/completions", json.dumps(body).encode(), headers)
        start = time.perf_counter()
        with urllib.request.urlopen(request) as response:
            completion = json.load(response)
        return Answer(time.perf_counter() - start, completion["choices"][0], completion["usage"])


@contextlib.contextmanager
def serve(*command: str) -> Iterator[Server]:
    """Runs a server that takes `--port`, from when it is healthy until the block ends."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = Server(f"http://127.0.0.1:{port}")
    process = subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_healthy(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{' '.join(command)} did not start")
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


def is_healthy(server: Server) -> bool:
    try:
        with urllib.request.urlopen(f"{server.url}/health"):
            return True
    except urllib.error.URLError:
        return False
