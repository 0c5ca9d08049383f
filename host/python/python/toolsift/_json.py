"""Writes tools and messages as JSON for the native module."""

import json
from collections.abc import Mapping
from typing import Any


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"tools and messages are dicts or pydantic models, and cannot hold {type(value)}")


dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode
