"""Threads, batches and `fork`."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import toolsift
from waiting import eventually


def call(number: int) -> str:
    return f'<tool_call>{{"name": "find", "arguments": {{"n": {number}}}}}</tool_call>'


def arguments(result: toolsift.Result) -> str:
    return result.tool_calls[0].arguments


def test_a_batch_keeps_its_order_in_any_number_of_threads() -> None:
    outputs, expected = [call(number) for number in range(500)], [f'{{"n": {number}}}' for number in range(500)]
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(toolsift.parse_batch, [outputs] * 8):
            assert list(map(arguments, results)) == expected


def test_a_batch_lets_other_threads_run(install_plugin: Callable, tmp_path: Path) -> None:
    parser = toolsift.Parser.from_file(install_plugin(tmp_path, "mine", "1"))
    ticks, stop = [], threading.Event()

    def tick() -> None:
        while not stop.is_set():
            ticks.append(None)
            time.sleep(0.001)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now this thread keeps the GIL unless it lets go.
    threading.Thread(target=tick).start()
    try:
        before = len(ticks)
        with pytest.raises(toolsift.ParserFailure):
            parser.parse_batch(["!loop"])
        assert len(ticks) > before
    finally:
        stop.set()
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_forked_children_parse_while_the_parent_s_threads_do() -> None:
    stop = threading.Event()

    def keep_parsing() -> None:
        while not stop.is_set():
            toolsift.parse_batch([call(0)] * 64)

    with ThreadPoolExecutor(2) as threads:
        busy = [threads.submit(keep_parsing) for _ in range(2)]
        try:
            with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
                batches = pool.map_async(toolsift.parse_batch, [[call(n)] * 32 for n in range(16)], 1).get(120)
        finally:
            stop.set()
        [future.result() for future in busy]
    assert [arguments(batch[-1]) for batch in batches] == [f'{{"n": {number}}}' for number in range(16)]
    assert len({batch[0].tool_calls[0].id for batch in batches}) == 16


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_time_limits_and_hot_loading_survive_a_fork(install_plugin: Callable, tmp_path: Path) -> None:
    install_plugin(tmp_path, "mine", "1")
    parser = toolsift.Parsers(tmp_path).find("mine")
    assert parser.parse("hi").content == "1:hi;"

    def in_child() -> None:
        with pytest.raises(toolsift.ParserFailure, match="time limit"):
            parser.parse("!loop")
        install_plugin(tmp_path, "mine", "2")
        eventually(lambda: parser.parse("hi").content == "2:hi;")

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(180)
    assert child.exitcode == 0
