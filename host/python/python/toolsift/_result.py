"""What a stream's deltas add up to."""

from dataclasses import dataclass
from typing import Any, Literal

from ._types import CallStatus


@dataclass(slots=True)
class ToolCall:
    """A call to a tool."""

    id: str
    name: str
    arguments: str
    """A JSON object if the call is complete, else the unterminated start of one."""
    complete: bool
    """False if it was cut off or unreadable, and must not be run."""
    status: CallStatus

    def to_openai(self) -> dict[str, Any]:
        """The call in OpenAI's form, with `"incomplete": true` if it must not be run."""
        call = {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}
        return call if self.complete else {**call, "incomplete": True}


@dataclass(slots=True)
class Diagnostic:
    """A parser's remark on its input."""

    kind: Literal["unknown_tool", "mended", "unreadable", "other"]
    message: str
    offset: int
    """The place that it is about, in UTF-8 bytes from the start of the output."""


@dataclass(slots=True)
class Result:
    """One turn of the model."""

    reasoning: str
    content: str
    tool_calls: list[ToolCall]
    diagnostics: list[Diagnostic]
    finish_reason: Literal["stop", "length", "tool_calls"]

    def to_openai(self) -> dict[str, Any]:
        """The `message` of a chat completion."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content or None}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [call.to_openai() for call in self.tool_calls]
        return message
