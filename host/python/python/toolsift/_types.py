"""The types of arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict

from ._native import Tokenizer


class Array(Protocol):
    """A tensor or a NumPy array."""

    def tolist(self) -> Any: ...


class Dumpable(Protocol):
    """A pydantic model, such as a message from the `openai` client."""

    def model_dump(self) -> Any: ...


FinishReason: TypeAlias = Literal["stop", "stop_string", "length", "abort"]
CallStatus: TypeAlias = Literal["complete", "mended", "cut_off", "unreadable"]
Ids: TypeAlias = Iterable[SupportsIndex] | Array
Output: TypeAlias = str | bytes | SupportsIndex | Ids
Prompt: TypeAlias = str | Sequence[int] | Array
Messages: TypeAlias = Sequence[Mapping[str, Any] | Dumpable]
Tools: TypeAlias = Sequence[Mapping[str, Any] | Dumpable] | str


class Options(TypedDict, total=False):
    """What a stream is opened with. `None` leaves an option at its default."""

    tools: Tools | None
    """The tools on offer. Without them any name is accepted, and with an empty list nothing is a call."""
    unknown_tools: Literal["forward", "text"] | None
    """Whether a call to a tool that was not offered stays a call or becomes content."""
    reasoning_open: bool | None
    """The prompt ended inside a reasoning block."""
    reasoning_parser: str | None
    """A reasoning style in place of the parser's own."""
    dialect_options: Mapping[str, Any] | str | None
    """Options that the parser defines."""
    earlier_calls: int | None
    """The number of calls so far, for formats whose ids count them."""
    tokenizer: Tokenizer | None
    """Lets a `Parser` read token ids. A `Model` has its own."""
