from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, Self, Unpack, final

from ._result import Result
from ._types import CallStatus, FinishReason, Ids, Messages, Options, Output, Prompt, Tools

__all__ = [
    "VERSION",
    "Delta",
    "Model",
    "Parser",
    "ParserFailure",
    "Parsers",
    "Rollout",
    "Stream",
    "Tokenizer",
    "UnknownTokenError",
]

VERSION: str

class ParserFailure(RuntimeError):
    """The parser trapped, ran into a limit or broke the interface's rules. Its stream has ended."""

    undelivered: str
    """The input that no delta has accounted for."""

class UnknownTokenError(ValueError):
    """A token id is not in the vocabulary. Nothing of that push was read, and the stream can go on."""

@final
class Delta:
    """A piece of the message, which is never taken back."""

    @property
    def type(self) -> Literal["reasoning", "content", "call-start", "arguments", "call-end", "diagnostic"]: ...
    @property
    def text(self) -> str:
        """More reasoning, content or arguments, or a diagnostic's message. Otherwise empty."""
    @property
    def index(self) -> int | None:
        """Which call it belongs to."""
    @property
    def id(self) -> str | None:
        """The id of a call that starts."""
    @property
    def name(self) -> str | None:
        """The tool of a call that starts."""
    @property
    def complete(self) -> bool:
        """Whether a call ends here and may be run."""
    @property
    def status(self) -> CallStatus | None:
        """How a call ended."""
    def to_openai(self) -> dict[str, Any] | None:
        """The `delta` of a chat completion chunk. A call's end and a diagnostic have none."""

@final
class Stream:
    """One generation on its way through a parser. One thread may use it at a time."""

    def push(self, output: Output, /) -> list[Delta]:
        """Reads text, a token id or token ids, and returns the deltas that are now certain."""
    def finish(self, reason: FinishReason | None = None) -> list[Delta]:
        """Ends the stream, and returns all that was held.

        The default reason is `stop`, but `length` for a `Model`'s ids that do not end with a stop id.
        """
    @property
    def result(self) -> Result:
        """What the deltas add up to, once the stream is finished."""
    def close(self) -> None:
        """Abandons the stream, unless it is finished."""
    def __enter__(self) -> Self: ...
    def __exit__(self, _type: object, _value: object, _traceback: object, /) -> None: ...

@final
class Tokenizer:
    """The text of each token id."""

    @staticmethod
    def from_pretrained(model: str | PathLike[str]) -> Tokenizer:
        """Reads the `tokenizer.json` of a hub id or a folder."""

@final
class Parser:
    """One format's parser. The constructor finds a built-in one by its name or alias."""

    def __new__(cls, name: str = "auto") -> Self: ...
    @staticmethod
    def from_file(path: str | PathLike[str], name: str | None = None) -> Parser:
        """Loads a plugin. `name` picks one of its parsers, and is needed if it has several."""
    @property
    def name(self) -> str: ...
    @property
    def aliases(self) -> list[str]: ...
    def open(self, **options: Unpack[Options]) -> Stream:
        """Starts a stream."""
    def parse(self, output: Output, *, finish: FinishReason | None = None, **options: Unpack[Options]) -> Result:
        """Parses a whole output."""
    def parse_batch(
        self, outputs: Iterable[Output], *, finish: FinishReason | None = None, **options: Unpack[Options]
    ) -> list[Result]:
        """Parses many outputs on all cores, without the GIL."""

@final
class Parsers:
    """The built-in parsers, and the plugins in a folder. With `watch`, the folder's changes take effect at once."""

    def __new__(
        cls, plugins: str | PathLike[str] | None = None, *, watch: bool = True, allow_override: bool = False
    ) -> Self: ...
    def find(self, name: str) -> Parser:
        """The parser of this name or alias. Each of its streams uses the latest version."""
    @property
    def names(self) -> list[str]: ...
    @property
    def errors(self) -> list[str]:
        """Why each refused file of the folder was refused."""
    def identify(self, text: str, **options: Unpack[Options]) -> list[str]:
        """The names of the parsers that read `text` best."""

@final
class Model:
    """A model's chat template and tokenizer, with the parser that reads its output.

    A `prompt` tells whether the output starts inside a reasoning block. Without one, the template's defaults do.
    """

    @staticmethod
    def from_pretrained(
        model: str | PathLike[str],
        *,
        chat_template: str | None = None,
        parser: str | None = None,
        reasoning_parser: str | None = None,
        parsers: Parsers | None = None,
    ) -> Model:
        """Reads the template and the tokenizer of a hub id or a folder, and detects the format."""
    @staticmethod
    def from_files(files: Mapping[str, str], *, parsers: Parsers | None = None) -> Model:
        """The same, from the text of a checkpoint's files by their names."""
    def with_parser(self, parser: str | None = None, reasoning_parser: str | None = None) -> Model:
        """The same model with another parser or reasoning style. `None` means the detected one."""
    @property
    def parser(self) -> Parser:
        """The parser that reads its output now."""
    @property
    def detection(self) -> str:
        """The parser that the template calls for, and why."""
    @property
    def stop_token_ids(self) -> list[int]:
        """The tokens that end a turn."""
    @property
    def reasoning_markers(self) -> tuple[str, str] | None:
        """The usual markers around its reasoning, unless it is not known to reason."""
    def render(
        self, messages: Messages, tools: Tools | None = None, *, add_generation_prompt: bool = True, **variables: Any
    ) -> list[int]:
        """The token ids of a conversation. No message can spell a control token. `variables` go to the template."""
    def render_text(
        self, messages: Messages, tools: Tools | None = None, *, add_generation_prompt: bool = True, **variables: Any
    ) -> str:
        """The same as text. A control token that a message spells has a word joiner in it."""
    def stream(self, *, prompt: Prompt | None = None, **options: Unpack[Options]) -> Stream:
        """Starts a stream."""
    def parse(
        self,
        output: Output,
        *,
        prompt: Prompt | None = None,
        finish: FinishReason | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Parses a whole output. Ids that do not end with a stop id count as cut off, unless `finish` is given."""
    def parse_batch(
        self,
        outputs: Iterable[Output],
        *,
        prompt: Prompt | None = None,
        finish: FinishReason | None = None,
        **options: Unpack[Options],
    ) -> list[Result]:
        """Parses many outputs on all cores, without the GIL."""
    def rollout(self, messages: Messages, tools: Tools | None = None, **variables: Any) -> Rollout:
        """Starts a conversation that keeps every sampled id."""
    def expects_reasoning(self, prompt: Prompt | None = None, thinking: bool | None = None) -> bool:
        """Whether the output after `prompt` starts with reasoning. `thinking` is the request's switch."""
    def ends_reasoning(self, output: Prompt) -> bool:
        """Whether `output` ends with a marker that closes reasoning."""
    def count_reasoning_tokens(self, ids: Ids, *, prompt: Prompt | None = None) -> int:
        """How many of `ids` hold the reasoning that they start with, its markers aside."""

@final
class Rollout:
    """A conversation as token ids, which grows without changing any id that the model sampled."""

    @property
    def ids(self) -> list[int]:
        """The prompt, and all that was sampled and added since."""
    @property
    def mask(self) -> list[bool]:
        """For each id, whether the model sampled it."""
    def add_completion(self, ids: Ids) -> Result:
        """Appends the ids that the model sampled, its stop id included, and parses them."""
    def add_messages(self, messages: Messages) -> None:
        """Appends tool results or a user's message, and the start of the model's next turn.

        If the template cannot be extended, this raises `ValueError` with the reason and changes nothing.
        """
