"""Streaming parsers for the reasoning and tool calls of open models."""

from collections.abc import Iterable
from typing import Unpack

from ._native import (
    VERSION,
    Delta,
    Model,
    Parser,
    ParserFailure,
    Parsers,
    Rollout,
    Stream,
    Tokenizer,
    UnknownTokenError,
)
from ._result import Diagnostic, Result, ToolCall
from ._streamer import Streamer
from ._types import FinishReason, Options, Output

__all__ = [
    "Delta",
    "Diagnostic",
    "FinishReason",
    "Model",
    "Options",
    "Parser",
    "ParserFailure",
    "Parsers",
    "Result",
    "Rollout",
    "Stream",
    "Streamer",
    "Tokenizer",
    "ToolCall",
    "UnknownTokenError",
    "identify",
    "parse",
    "parse_batch",
]
__version__ = VERSION


def parse(output: Output, parser: str = "auto", *, finish: FinishReason = "stop", **options: Unpack[Options]) -> Result:
    """Parses a whole output with a built-in parser."""
    return Parser(parser).parse(output, finish=finish, **options)


def parse_batch(
    outputs: Iterable[Output], parser: str = "auto", *, finish: FinishReason = "stop", **options: Unpack[Options]
) -> list[Result]:
    """Parses many outputs with a built-in parser, on all cores and without the GIL."""
    return Parser(parser).parse_batch(outputs, finish=finish, **options)


def identify(text: str, **options: Unpack[Options]) -> list[str]:
    """The names of the built-in parsers that read `text` best."""
    return Parsers().identify(text, **options)
