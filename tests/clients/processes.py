"""Runs servers for the tests."""

import os
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# One thread that sleeps when idle, a small cache, and nothing but loopback.
VLLM_ENVIRONMENT = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    "KMP_BLOCKTIME": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}


@contextmanager
def running(command: list[str], announcement: str) -> Iterator[str]:
    """Runs a server, and gives the URL that it logs after `announcement`."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            log = ""
            while not (found := re.search(announcement + r" (http://[\d.:]+)", log)):
                line = process.stderr.readline()
                assert line, f"{command[0]} did not start:\n{log}"
                log += line
            # A pipe that nobody reads would block the server once it is full.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield found[1]
        finally:
            process.kill()


@contextmanager
def running_vllm(program: str, model: str, *flags: str) -> Iterator[str]:
    """Runs vLLM on the CPU, and gives its URL once it answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Many processors only emulate bfloat16.
    settings = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", "--max-model-len", "4096"]
    command = [program, "serve", model, *settings, "--enforce-eager", *flags]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=VLLM_ENVIRONMENT | os.environ, start_new_session=True) as process:
        try:
            while not is_healthy(url):
                assert process.poll() is None, "vLLM did not start"
                time.sleep(1)
            yield url
        finally:
            # Its engine is a process of its own.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def is_healthy(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
        return True
    return False
