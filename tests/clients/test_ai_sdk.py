"""The Vercel AI SDK, which posts to Responses."""

import json
import subprocess
from pathlib import Path
from typing import Any

from weather import CITY, CUT_OFF_TOKENS, DEGREES, FOLLOW_UP, QUESTION, Server


def converse(server: Server, *turns: dict[str, Any]) -> list[dict[str, Any]]:
    command = ["node", str(Path(__file__).with_name("ai-sdk.mjs")), server.v1, server.model, json.dumps(turns)]
    return json.loads(subprocess.check_output(command))


def test_a_streamed_tool_loop_and_a_turn_after_it(server: Server) -> None:
    loop, after = converse(server, {"question": QUESTION}, {"question": FOLLOW_UP})
    assert (loop["cities"], loop["errors"], after["errors"]) == ([CITY], [], [])
    assert DEGREES in loop["text"]
    assert after["text"]


def test_a_cut_off_call_runs_nothing_and_the_conversation_goes_on(server: Server) -> None:
    cut, after = converse(server, {"question": QUESTION, "maxOutputTokens": CUT_OFF_TOKENS}, {"question": FOLLOW_UP})
    assert cut["cities"] == []
    assert "cut off" in cut["errors"][0]
    assert after["text"] and not after["errors"]
