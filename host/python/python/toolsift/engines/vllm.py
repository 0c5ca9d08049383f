"""toolsift as vLLM's reasoning parser and tool call parser.

vLLM serves a request through one `Parser`, which it normally builds from two separate parsers. Here that
`Parser` is one toolsift stream. The two registered classes only answer vLLM's questions about grammars.
"""

import contextlib
import logging
from collections.abc import Iterable, Sequence
from functools import wraps
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall, FunctionCall
from vllm.parser.abstract_parser import DelegatingParser
from vllm.parser.metrics import record_tool_parser_invocation
from vllm.parser.parser_manager import ParserManager
from vllm.parser.utils import count_history_tool_calls
from vllm.reasoning import ReasoningParser, ReasoningParserManager
from vllm.tool_parsers import ToolParser, ToolParserManager
from vllm.tool_parsers.utils import get_function_tools

from .. import Delta, FinishReason, Stream, UnknownTokenError
from .served import NAME, Served, served

# vLLM prints only the loggers under its own.
_LOGGER = logging.getLogger("vllm.plugins.toolsift")
# More than any marker has tokens.
_PROMPT_END = 64
_STOP_IDS: dict[tuple[int, int], frozenset[int]] = {}


def register() -> None:
    """Registers both parsers, and has vLLM join them as one. Calling it again changes nothing."""
    if NAME in ToolParserManager.list_registered():
        return
    ToolParserManager.register_module(NAME, module=ToolsiftToolParser)
    ReasoningParserManager.register_module(NAME, module=ToolsiftReasoningParser)
    get_parser = ParserManager.get_parser

    @wraps(get_parser)
    def get_joined_parser(*args: Any, **kwargs: Any) -> Any:
        return _joined(get_parser(*args, **kwargs), is_harmony=kwargs.get("is_harmony", False))

    ParserManager.get_parser = staticmethod(get_joined_parser)


def _joined(composed: Any, is_harmony: bool) -> Any:
    """A `ToolsiftParser` in place of the class that vLLM composed, if that has toolsift's parts."""
    parts = {composed.reasoning_parser_cls, composed.tool_parser_cls} - {None} if composed else set()
    ours = {ToolsiftReasoningParser, ToolsiftToolParser}
    if parts.isdisjoint(ours):
        return composed
    if is_harmony:
        raise ValueError("vLLM reads gpt-oss with its own parser only. Use `toolsift serve --upstream` in front of it.")
    if not parts <= ours:
        raise ValueError(
            "toolsift reads reasoning and calls together, so give `toolsift` to both --tool-call-parser and "
            "--reasoning-parser. TOOLSIFT_PARSER and TOOLSIFT_REASONING_PARSER choose the formats."
        )
    settings = ("reasoning_parser_cls", "tool_parser_cls", "tool_strict_level")
    return type("ToolsiftParser", (ToolsiftParser,), {name: getattr(composed, name) for name in settings})


def _readable(model: Served, ids: Sequence[int]) -> str | Sequence[int]:
    """The end of `ids`, in a form that the model reads."""
    end = ids[-_PROMPT_END:]
    return end if model.reads_ids else str(model.tokenizer.decode(list(end), skip_special_tokens=False))


class ToolsiftReasoningParser(ReasoningParser):
    """Tells vLLM where reasoning ends, so that a grammar applies to the answer alone."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self.served = served(tokenizer, _LOGGER)
        self._variables = kwargs.get("chat_template_kwargs") or {}

    @property
    def reasoning_start_str(self) -> str | None:
        markers = self.served.model.reasoning_markers
        return markers[0] if markers else None

    @property
    def reasoning_end_str(self) -> str | None:
        markers = self.served.model.reasoning_markers
        return markers[1] if markers else None

    def is_reasoning_end(self, input_ids: Sequence[int] | None) -> bool:
        switch = self._variables.get("enable_thinking", self._variables.get("thinking"))
        prompt = _readable(self.served, input_ids or [])
        return not self.served.model.expects_reasoning(prompt, None if switch is None else bool(switch))

    def is_reasoning_end_streaming(self, input_ids: Sequence[int], delta_ids: Iterable[int]) -> bool:
        ends = range(len(input_ids) - len(list(delta_ids)) + 1, len(input_ids) + 1)
        outputs = (input_ids[max(end - _PROMPT_END, 0) : end] for end in ends)
        model = self.served.model
        return any(model.ends_reasoning(_readable(self.served, ids)) for ids in outputs)


class ToolsiftToolParser(ToolParser):
    """Lends vLLM its own structural tag for the model's format. Without one, vLLM forces calls as plain JSON."""

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        self.served = served(tokenizer, _LOGGER)

    def choose_grammar(self) -> None:
        """Follows the parser that reads the model now."""
        name = self.served.name_among(ToolParserManager.list_registered())
        own = ToolParserManager.get_tool_parser(name) if name else ToolParser
        self.structural_tag_model = None if own.supports_required_and_named else own.structural_tag_model
        self.supports_required_and_named = self.structural_tag_model is None


class _ForcedJsonParser(DelegatingParser):
    """vLLM's own reading of the plain JSON that it forces for a `required` or named `tool_choice`."""

    tool_parser_cls = ToolParser


def _stop_ids(tokenizer: Any, model_config: Any) -> frozenset[int]:
    """The ids on which vLLM ends a turn. Reading the model's settings takes a file, so it is done once."""
    key = id(tokenizer), id(model_config)
    if key not in _STOP_IDS:
        listed = model_config.try_get_generation_config().get("eos_token_id") if model_config else None
        ids = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        _STOP_IDS[key] = frozenset(ids) - {None}
    return _STOP_IDS[key]


class ToolsiftParser(DelegatingParser):
    """Reads one choice of a request."""

    always_adjust_request = True

    def __init__(self, tokenizer: Any, tools: Any = None, *args: Any, model_config: Any = None, **kwargs: Any) -> None:
        super().__init__(tokenizer, tools, *args, model_config=model_config, **kwargs)
        self._served: Served = (self.tool_parser or self.reasoning_parser).served
        self._model_config = model_config
        self._prompt: str | Sequence[int] | None = None
        self._earlier_calls: int | None = None
        self._stream: Stream | None = None
        self._forced_json: _ForcedJsonParser | None = None
        self._reads_ids = False
        self._offers_tools = False
        self._shows_reasoning = True
        self._last_id: int | None = None

    def adjust_request(self, request: Any) -> Any:
        self._served.report_refused_plugins()
        if self.tool_parser:
            self.tool_parser.choose_grammar()
        request = super().adjust_request(request)
        if not self._can_read_ids(request):
            request.skip_special_tokens = False
        return request

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._prompt = _readable(self._served, prompt_token_ids)

    def set_history_tool_call_count(self, count: int) -> None:
        self._earlier_calls = count

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        if not self._served.reads_ids:
            return 0
        return self._served.model.count_reasoning_tokens(token_ids, prompt=self._prompt)

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> tuple[str | None, str | None, list[Any] | None]:
        stream = self._open(request, has_ids=bool(model_output_token_ids))
        self._read_last(stream, model_output, model_output_token_ids, request)
        result = stream.result
        if self._forced_json:
            _, content, calls = self._forced_json.parse(result.content, request, enable_auto_tools)
            return result.reasoning or None, content, calls
        calls = [FunctionCall(id=call.id, name=call.name, arguments=call.arguments) for call in result.tool_calls]
        if self._offers_tools:
            record_tool_parser_invocation(is_tool_called=bool(calls), is_streaming=False, request=request)
        return result.reasoning or None, result.content or None, calls

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        stream = self._stream
        if stream is None:
            if prompt_token_ids is not None:
                self.set_prompt_token_ids(prompt_token_ids)
            stream = self._stream = self._open(request, has_ids=bool(delta_token_ids))
        if finished:
            self._stream = None
            deltas = self._read_last(stream, delta_text, delta_token_ids, request)
        else:
            if delta_token_ids:
                self._last_id = delta_token_ids[-1]
            try:
                deltas = stream.push(delta_token_ids if self._reads_ids else delta_text)
            except UnknownTokenError:
                deltas = _push_known(stream, delta_token_ids)

        message = _to_message(deltas, self._shows_reasoning) if deltas else None
        if self._forced_json:
            return self._with_forced_calls(message, request, finished)
        if self._offers_tools:
            is_call = message is not None and bool(message.tool_calls)
            record_tool_parser_invocation(is_tool_called=is_call, is_streaming=True, request=request)
        return message

    def _can_read_ids(self, request: Any) -> bool:
        """Only the text shows where a stop string cuts, and a grammar lets ordinary tokens spell a marker."""
        return self._served.reads_ids and not request.stop and request.structured_outputs is None

    def _open(self, request: Any, has_ids: bool) -> Stream:
        tool_parser, choice = self.tool_parser, request.tool_choice
        tools = get_function_tools(request.tools) if tool_parser and request.tools and choice != "none" else []
        self._forced_json = None
        if tools and choice not in ("auto", None) and getattr(choice, "mode", None) != "auto":
            tool_parser.choose_grammar()
            if tool_parser.supports_required_and_named:
                self._forced_json = _ForcedJsonParser(self.model_tokenizer, tools, model_config=self._model_config)
                tools = []
        self._offers_tools = bool(tools)
        self._shows_reasoning = request.include_reasoning
        self._reads_ids = has_ids and self._can_read_ids(request)
        self._last_id = None
        functions = (getattr(tool, "function", tool) for tool in tools)
        earlier_calls = count_history_tool_calls(request) if self._earlier_calls is None else self._earlier_calls
        return self._served.open(functions, self._prompt, earlier_calls=earlier_calls)

    def _read_last(self, stream: Stream, text: str, ids: Sequence[int], request: Any) -> list[Delta]:
        """vLLM does not say why a turn ended, so its last token does. Any but a stop token means it was cut off."""
        last_id = ids[-1] if ids else self._last_id
        reason: FinishReason = "length"
        if last_id is None or last_id in _stop_ids(self.model_tokenizer, self._model_config):
            reason = "stop"
        elif last_id in (getattr(request, "stop_token_ids", None) or ()):
            reason = "stop_string"
        if not self._reads_ids:
            return stream.push(text) + stream.finish(reason)
        return _push_known(stream, ids if reason == "length" else ids[:-1]) + stream.finish(reason)

    def _with_forced_calls(self, message: Any, request: Any, finished: bool) -> Any:
        assert self._forced_json
        content = message.content if message else None
        if not content:
            return message
        calls = self._forced_json.parse_delta(content, [], request, prompt_token_ids=[], finished=finished)
        if not message.reasoning:
            return calls
        return DeltaMessage(reasoning=message.reasoning, tool_calls=calls.tool_calls if calls else [])


def _push_known(stream: Stream, ids: Sequence[int]) -> list[Delta]:
    """A model may sample an id that only pads its vocabulary. vLLM gives such an id no text."""
    with contextlib.suppress(UnknownTokenError):
        return stream.push(ids)
    deltas = []
    for token_id in ids:
        with contextlib.suppress(UnknownTokenError):
            deltas += stream.push(token_id)
    return deltas


def _to_message(deltas: list[Delta], shows_reasoning: bool) -> Any:
    fields: dict[str, Any] = {}
    for delta in deltas:
        kind = delta.type
        if kind == "content" or (kind == "reasoning" and shows_reasoning):
            fields[kind] = fields.get(kind, "") + delta.text
        elif kind == "call-start":
            function = DeltaFunctionCall(name=delta.name, arguments="")
            call = DeltaToolCall(id=delta.id, type="function", index=delta.index, function=function)
            fields.setdefault("tool_calls", []).append(call)
        elif kind == "arguments" and "tool_calls" in fields:
            fields["tool_calls"][-1].function.arguments += delta.text
        elif kind == "arguments":
            fields["tool_calls"] = [DeltaToolCall(index=delta.index, function=DeltaFunctionCall(arguments=delta.text))]
    return DeltaMessage(**fields) if fields else None
