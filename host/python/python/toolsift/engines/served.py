"""The model that an engine serves, read from the engine's tokenizer and from the environment."""

import json
import logging
import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Unpack

from .. import Model, Options, Parsers, Stream
from .._types import Prompt

NAME = "toolsift"

# For a model whose prompts the engine builds by code. Detection then gives `auto`.
_PLAIN_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
# For a tokenizer that has no `tokenizer.json`. The output is then read as text.
_EMPTY_TOKENIZER = json.dumps({"version": "1.0", "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}})

_VARIABLES = (
    "TOOLSIFT_PLUGINS",
    "TOOLSIFT_PARSER",
    "TOOLSIFT_REASONING_PARSER",
    "TOOLSIFT_UNKNOWN_TOOLS",
    "TOOLSIFT_PARSER_OPTIONS",
)


@dataclass
class Served:
    """A model, and the settings that all its requests share."""

    model: Model
    tokenizer: Any
    options: Options
    reads_ids: bool
    logger: logging.Logger
    plugins: Parsers | None
    _reported: set[str] = field(default_factory=set)

    def report_refused_plugins(self) -> None:
        """Logs each refusal once."""
        if self.plugins:
            errors = set(self.plugins.errors)
            for error in errors - self._reported:
                self.logger.warning("toolsift: %s", error)
            self._reported = errors

    def name_among(self, names: Container[str]) -> str | None:
        """The engine's name for the same format. Its parser has the grammars that force calls."""
        parser = self.model.parser
        return next((name for name in [parser.name, *parser.aliases] if name in names), None)

    def open(self, functions: Iterable[Any] | None, prompt: Prompt | None = None, **options: Unpack[Options]) -> Stream:
        """Starts a stream for a request that offers `functions`, which are the engine's own objects."""
        if functions is not None:
            options["tools"] = [{"name": function.name, "parameters": function.parameters} for function in functions]
        return self.model.stream(prompt=prompt, **(self.options | options))


class _Identity:
    """Lets a tokenizer be a key, and keeps it alive so that no other gets its address."""

    __slots__ = ("tokenizer",)

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def __hash__(self) -> int:
        return id(self.tokenizer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.tokenizer is other.tokenizer


def served(tokenizer: Any, logger: logging.Logger) -> Served:
    """Loads a model once for each tokenizer."""
    return _configure(_Identity(tokenizer), logger, *map(os.environ.get, _VARIABLES))


@cache
def _configure(key: _Identity, logger: logging.Logger, *variables: str | None) -> Served:
    plugins, parser, reasoning_parser, unknown_tools, dialect_options = (value or None for value in variables)
    model = _load(key, plugins).with_parser(parser, reasoning_parser)
    options: Any = {"unknown_tools": unknown_tools, "dialect_options": dialect_options}
    model.stream(**options).finish()  # Bad settings stop the engine now, not each request later.
    logger.info("toolsift: parser %s", f"{parser}, as asked" if parser else model.detection)
    return Served(model, key.tokenizer, options, _has_json(key.tokenizer), logger, _watch(plugins) if plugins else None)


@cache
def _watch(folder: str) -> Parsers:
    return Parsers(folder, allow_override=os.environ.get("TOOLSIFT_ALLOW_OVERRIDE") == "1")


@cache
def _load(key: _Identity, plugins: str | None) -> Model:
    tokenizer = key.tokenizer
    settings = {
        **getattr(tokenizer, "special_tokens_map", {}),
        "chat_template": _templates(getattr(tokenizer, "chat_template", None)),
        "response_template": getattr(tokenizer, "response_template", None),
    }
    files = {
        "tokenizer.json": tokenizer.backend_tokenizer.to_str() if _has_json(tokenizer) else _EMPTY_TOKENIZER,
        "tokenizer_config.json": json.dumps(settings, default=str),
    }
    return Model.from_files(files, parsers=_watch(plugins) if plugins else None)


def _has_json(tokenizer: Any) -> bool:
    return hasattr(tokenizer, "backend_tokenizer")


def _templates(template: str | Mapping[str, str] | None) -> str | Sequence[Mapping[str, str]]:
    if isinstance(template, Mapping):
        return [{"name": name, "template": source} for name, source in template.items()]
    return template or _PLAIN_TEMPLATE
