"""Parses while transformers generates."""

from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Unpack

from ._native import Delta, Model, Stream
from ._result import Result
from ._types import Array, Options


class Streamer:
    """The `streamer` of one call of transformers' `generate`, for a single sequence.

    `on_delta` is called with each delta. Another thread can instead iterate over the streamer, which
    raises `queue.Empty` if it has waited `timeout` seconds for a delta.
    """

    def __init__(
        self,
        model: Model,
        *,
        on_delta: Callable[[Delta], object] | None = None,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> None:
        model.stream(**options).close()  # Bad options fail here, not in the thread that generates.
        self._model = model
        self._options = options
        self._on_delta = on_delta
        self._timeout = timeout
        self._stream: Stream | None = None
        self._queue: SimpleQueue[Delta | None] = SimpleQueue()

    def put(self, value: Array) -> None:
        """Takes the prompt from `generate`, and then each new token."""
        ids = value.tolist()
        has_rows = bool(ids) and isinstance(ids[0], list)
        if has_rows and len(ids) > 1:
            raise ValueError("a Streamer reads one sequence; use Model.parse_batch for a batch")
        if has_rows:
            [ids] = ids
        if self._stream is None:
            self._stream = self._model.stream(prompt=ids, **self._options)
        else:
            self._release(self._stream.push(ids))

    def end(self) -> None:
        """Hears from `generate` that the turn is over."""
        try:
            self._release(self._started().finish())
        finally:
            self._queue.put(None)

    @property
    def result(self) -> Result:
        """The turn, once it is over."""
        return self._started().result

    def __iter__(self) -> Iterator[Delta]:
        while (delta := self._queue.get(timeout=self._timeout)) is not None:
            yield delta
        self._queue.put(None)  # A second iteration ends at once.

    def _started(self) -> Stream:
        if self._stream is None:
            raise ValueError("generation has not started")
        return self._stream

    def _release(self, deltas: list[Delta]) -> None:
        for delta in deltas:
            self._queue.put(delta)
            if self._on_delta:
                self._on_delta(delta)
