"""Runs servers for the tests."""

import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
