"""toolsift as SGLang's reasoning parser and tool call parser.

SGLang passes the text that its reasoning parser returns to its tool call parser, and tells only the second
which tools there are and why the turn ended. So the first returns a `_Handover`: text that also carries the
`_Turn`. The second takes that turn over, and from then on both read the deltas of one stream.
"""

import logging
from collections.abc import Sequence
from typing import Any, Unpack

from sglang.srt.function_call import core_types
from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser import reasoning_parser
from sglang.srt.plugins.hook_registry import HookRegistry, HookType

from .. import Delta, FinishReason, Options, Result
from .served import NAME, Served, served

_LOGGER = logging.getLogger("sglang.plugins.toolsift")
_TOOL_PARSER = "sglang.srt.function_call.function_call_parser.FunctionCallParser"
_CHAT = "sglang.srt.entrypoints.openai.serving_chat.OpenAIServingChat"


def register() -> None:
    """Registers both parsers. Calling it again changes nothing."""
    if NAME in FunctionCallParser.ToolCallParserEnum:
        return
    FunctionCallParser.ToolCallParserEnum[NAME] = ToolsiftDetector
    reasoning_parser.ReasoningParser.DetectorMap[NAME] = ToolsiftReasoningDetector
    HookRegistry.register(f"{_TOOL_PARSER}.has_tool_call", _note_tools, HookType.BEFORE)
    HookRegistry.register(f"{_TOOL_PARSER}.parse_stream_segments", _note_stream_end, HookType.BEFORE)
    HookRegistry.register(f"{_TOOL_PARSER}.raise_for_unparsed_call", _note_turn_end, HookType.BEFORE)
    HookRegistry.register(f"{_CHAT}._patch_reasoning_skip_special_tokens", _keep_special_tokens, HookType.BEFORE)


def _note_tools(parser: Any, text: str) -> None:
    if isinstance(parser.detector, ToolsiftDetector):
        parser.detector.tools = parser.tools


def _note_stream_end(parser: Any, *_: Any, finish_reason: Any = None, stop_token_ids: Any = None, **__: Any) -> None:
    if finish_reason:
        _note_turn_end(parser, finish_reason, stop_token_ids)


def _note_turn_end(parser: Any, finish_reason: Any, stop_token_ids: Sequence[int] | None = None) -> None:
    if isinstance(parser.detector, ToolsiftDetector) and finish_reason:
        matched = finish_reason.get("matched")
        if finish_reason["type"] != "stop":
            parser.detector.set_reason("length")
        elif isinstance(matched, str) or matched in (stop_token_ids or ()):
            parser.detector.set_reason("stop_string")


def _keep_special_tokens(server: Any, request: Any) -> None:
    """Many formats' markers are special tokens, which SGLang otherwise keeps only where there are tools."""
    if server.reasoning_parser == NAME:
        request.skip_special_tokens = False


class _Turn:
    """One choice's output. Until it is told of tools, the markup of calls is content."""

    def __init__(self, model: Served, **options: Unpack[Options]) -> None:
        self._served = model
        self._options = options
        self._chunks: list[str] = []
        self._functions: list[Any] = []
        self._stream = model.open([], **options)
        self.has_tools = False
        self.answer: list[Delta] = []
        """The content and calls that nobody has taken yet."""

    def offer(self, tools: Sequence[Any]) -> None:
        """Reads the output so far again, with the tools. The reasoning in it has gone out already."""
        self._functions = [tool.function for tool in tools]
        self._stream = self._served.open(self._functions, **self._options)
        self.has_tools = True
        self.answer = []
        self._sort(self._stream.push("".join(self._chunks)))

    def push(self, text: str) -> str:
        """Returns the new reasoning."""
        self._chunks.append(text)
        return self._sort(self._stream.push(text))

    def finish(self, reason: FinishReason) -> str:
        """Returns the last reasoning."""
        return self._sort(self._stream.finish(reason))

    def take_content(self) -> str:
        """For a turn without tools."""
        deltas, self.answer = self.answer, []
        return "".join(delta.text for delta in deltas if delta.type == "content")

    def result(self, reason: FinishReason, any_tool: bool = False) -> Result:
        """What the turn would be if it ended now. The stream goes on."""
        functions = None if any_tool else self._functions
        stream = self._served.open(functions, **self._options)
        stream.push("".join(self._chunks))
        stream.finish(reason)
        return stream.result

    def _sort(self, deltas: list[Delta]) -> str:
        self.answer += (delta for delta in deltas if delta.type != "reasoning")
        return "".join(delta.text for delta in deltas if delta.type == "reasoning")


class _Handover(str):
    """Content for any reader, and the whole turn for toolsift's tool call parser."""

    turn: _Turn
    is_awaited: bool

    @classmethod
    def of(cls, content: str, turn: _Turn, is_awaited: bool) -> "_Handover":
        handover = cls(content)
        handover.turn, handover.is_awaited = turn, is_awaited
        return handover

    def __bool__(self) -> bool:
        """SGLang skips the tool call parser when there is no text, but there may be calls."""
        return self.is_awaited or len(self) > 0

    def __add__(self, more: str) -> "_Handover":
        return self.of(str.__add__(self, more), self.turn, self.is_awaited)


class ToolsiftReasoningDetector(reasoning_parser.BaseReasoningFormatDetector):
    """Reads one choice, and returns its reasoning."""

    _in_reasoning: bool

    def __init__(
        self,
        stream_reasoning: bool = True,
        force_reasoning: bool = False,
        tokenizer: Any = None,
        tool_call_parser_active: bool = False,
        **settings: Any,
    ) -> None:
        self._served = served(tokenizer, _LOGGER)
        self._served.report_refused_plugins()
        model = self._served.model
        start, end = model.reasoning_markers or ("<think>", "</think>")
        super().__init__(start, end, force_reasoning=force_reasoning, stream_reasoning=stream_reasoning, **settings)
        # For a template that SGLang does not know, this decides whether a turn starts inside reasoning.
        self.reasoning_default = "always" if model.expects_reasoning() else None
        self._turn = _Turn(self._served, reasoning_open=self.in_reasoning)
        self._expects_tools = tool_call_parser_active
        self._reasoning_sent = 0
        self._reasoning_held = ""

    def detect_and_parse(self, text: str) -> Any:
        self._turn.push(text)
        content = self._turn.result("stop").content
        reasoning = self._turn.result("stop", any_tool=self._expects_tools).reasoning
        return self._maybe_apply_force_nonempty_content(self._result(reasoning, content))

    def parse_streaming_increment(self, new_text: str) -> Any:
        self._reasoning_held += self._turn.push(new_text)
        self._in_reasoning = not self._turn.answer and (self._in_reasoning or bool(self._reasoning_held))
        reasoning = ""
        if self.stream_reasoning or not self._in_reasoning:
            reasoning, self._reasoning_held = self._reasoning_held, ""
        self._reasoning_sent += len(reasoning)
        return self._result(reasoning, "" if self._turn.has_tools else self._turn.take_content())

    def finish(self) -> Any:
        if self._turn.has_tools:
            # The tool call parser finishes the stream, once it knows why the turn ended.
            return self._result(self._turn.result("stop").reasoning[self._reasoning_sent :], "")
        reasoning = self._reasoning_held + self._turn.finish("stop")
        return self._result(reasoning, self._turn.take_content())

    def _result(self, reasoning: str, content: str) -> Any:
        handover = _Handover.of(content, self._turn, self._expects_tools)
        return reasoning_parser.StreamingParseResult(handover, reasoning)


class ToolsiftDetector(BaseFormatDetector):
    """Returns one choice's content and calls. SGLang's own detector for the format supplies the grammars."""

    def __init__(self, tokenizer: Any = None) -> None:
        super().__init__()
        self._served = served(tokenizer, _LOGGER)
        self._turn: _Turn | None = None
        self._is_handed_over = False
        self._reason: FinishReason = "stop"
        self._calls: list[Any] | None = None
        self.tools: Sequence[Any] | None = None
        self.incomplete_tool_call_indices: set[int] = set()

    def set_reason(self, reason: FinishReason) -> None:
        """SGLang gives the reason for a whole output after parsing it, so the calls that it holds are corrected."""
        self._reason = reason
        if self._turn and self._calls is not None:
            self._calls[:] = self._items(self._turn.result(reason))

    def has_tool_call(self, text: str) -> bool:
        return self.tools is None or bool(self._read_whole(text, self.tools).tool_calls)

    def detect_and_parse(self, text: str, tools: Sequence[Any]) -> Any:
        result = self._read_whole(text, tools)
        parsed = core_types.StreamingParseResult(normal_text=result.content, calls=self._items(result))
        self._calls = parsed.calls
        return parsed

    def parse_streaming_segments(self, new_text: str, tools: Sequence[Any]) -> list[Any]:
        return self._segments(self._read(new_text, tools))

    def finish_streaming_segments(self, tools: Sequence[Any]) -> list[Any]:
        turn = self._read("", tools)
        turn.finish(self._reason)
        return self._segments(turn)

    def parse_streaming_increment(self, new_text: str, tools: Sequence[Any]) -> Any:
        return _joined(self.parse_streaming_segments(new_text, tools))

    def finish(self, tools: Sequence[Any]) -> Any:
        return _joined(self.finish_streaming_segments(tools))

    def supports_structural_tag(self) -> bool:
        own = self._own_detector()
        return bool(own and own.supports_structural_tag())

    def structure_info(self) -> Any:
        return self._own_detector().structure_info()

    def get_structural_tag(self, *args: Any, **kwargs: Any) -> Any:
        return self._own_detector().get_structural_tag(*args, **kwargs) if self.supports_structural_tag() else None

    def _own_detector(self) -> Any:
        """`None` if SGLang has none for the format, or if that one refuses this tokenizer."""
        name = self._served.name_among(FunctionCallParser.ToolCallParserEnum)
        try:
            return FunctionCallParser([], name, tokenizer=self._served.tokenizer).detector if name else None
        except ValueError:
            return None

    def _read(self, text: str, tools: Sequence[Any]) -> _Turn:
        if self._turn is None:
            self._is_handed_over = isinstance(text, _Handover)
            # Where SGLang has separated no reasoning, it is to stay in the content.
            self._turn = text.turn if isinstance(text, _Handover) else _Turn(self._served, reasoning_parser="none")
            self._turn.offer(tools)
        if not self._is_handed_over:
            self._turn.push(text)
        return self._turn

    def _read_whole(self, text: str, tools: Sequence[Any]) -> Result:
        self._turn = None
        return self._read(text, tools).result(self._reason)

    def _items(self, result: Result) -> list[Any]:
        calls = list(enumerate(result.tool_calls))
        self.incomplete_tool_call_indices = {index for index, call in calls if not call.complete}
        return [
            core_types.ToolCallItem(tool_index=index, name=call.name, parameters=call.arguments)
            for index, call in calls
        ]

    def _segments(self, turn: _Turn) -> list[Any]:
        """SGLang sends a segment's text before its calls."""
        segments: list[Any] = []
        deltas, turn.answer = turn.answer, []
        for delta in deltas:
            if delta.type == "content":
                segments.append(core_types.StreamingParseResult(normal_text=delta.text))
            elif delta.type in ("call-start", "arguments"):
                call = core_types.ToolCallItem(tool_index=delta.index, name=delta.name, parameters=delta.text)
                segments.append(core_types.StreamingParseResult(calls=[call]))
            elif delta.type == "call-end" and delta.index is not None and not delta.complete:
                self.incomplete_tool_call_indices.add(delta.index)
        return segments


def _joined(segments: list[Any]) -> Any:
    text = "".join(segment.normal_text for segment in segments)
    calls = [call for segment in segments for call in segment.calls]
    return core_types.StreamingParseResult(normal_text=text, calls=calls)
