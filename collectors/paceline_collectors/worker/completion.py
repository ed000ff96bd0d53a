"""Finishes the work that a step only starts: coroutines, streams, futures and lazy arrays."""

import inspect
import io
import operator
import sys
import warnings
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from itertools import islice
from typing import Any, TypeVar

from ..errors import InputError

Value = TypeVar("Value")
# Told of each of a stream's first items as it arrives.
Arrival = Callable[[], None]

# Items of a container that are looked at, and the levels of containers.
_PEEKED, _DEPTH = 8, 2
# Items whose arrival is timed. Reading the clock for more would weigh on a quick stream.
_TIMED_ITEMS = 1000
# A first call that yields more is taken to be endless.
_MOST_ITEMS = 10**7
_CONTAINERS = (list, tuple, set, dict)


def _waiter(value: Any) -> Callable[[], Any] | None:
    kind = type(value)
    if hasattr(kind, "block_until_ready"):  # JAX
        return value.block_until_ready  # type: ignore[no-any-return]
    if hasattr(kind, "add_done_callback") and not inspect.isawaitable(value):
        return getattr(value, "result", None) or getattr(
            value, "wait", None
        )  # the latter is torch's
    return value.get if hasattr(kind, "successful") else None  # multiprocessing


def _is_stream(value: Any) -> bool:
    is_iterator = isinstance(value, Iterator) and not isinstance(value, io.IOBase)
    return is_iterator or isinstance(value, AsyncIterator)


def _is_pending(value: Any, depth: int = _DEPTH) -> bool:
    if not isinstance(value, _CONTAINERS):
        return inspect.isawaitable(value) or _waiter(value) is not None
    items = list(islice(value.values() if isinstance(value, dict) else value, _PEEKED))
    # An iterator beside other outputs is more likely state than a result.
    are_streams = bool(items) and all(
        inspect.isgenerator(i) or inspect.isasyncgen(i) for i in items
    )
    return are_streams or (depth > 0 and any(_is_pending(item, depth - 1) for item in items))


def is_done(value: Any) -> bool:
    """Whether outputs like this one need no waiting for. An empty list may hold futures later."""
    return not (_is_stream(value) or _is_pending(value) or (type(value) is list and not value))


def event_loop() -> Any:
    """The one that the workload uses, or else one that lasts as long as the process."""
    import asyncio

    with warnings.catch_warnings(action="ignore"):
        try:
            loop = asyncio.get_event_loop()
        except RuntimeError:
            loop = None
    if loop is None or loop.is_closed():
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


class Completer:
    """Its coroutines need no event loop until one of them meets something to await."""

    def __init__(self) -> None:
        # Set-up may bind a client to the current loop.
        self._loop = event_loop() if "asyncio" in sys.modules else None
        self._needs_loop = self._is_in_loop = self._keeps_items = False

    def run(self, work: Coroutine[Any, Any, Value]) -> Value:
        if self._needs_loop:
            return self._in_loop(work)
        try:
            work.send(None)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        raise AssertionError("only an event loop can suspend")

    def awaited(self, work: Awaitable[Value]) -> Value:
        """For an async set-up, whose step may yet be a plain one."""
        return event_loop().run_until_complete(work)  # type: ignore[no-any-return]

    def _in_loop(self, work: Awaitable[Value]) -> Value:
        if not self._needs_loop:
            self._loop, self._needs_loop = event_loop(), True
        assert self._loop
        self._is_in_loop = True
        try:
            return self._loop.run_until_complete(work)  # type: ignore[no-any-return]
        finally:
            self._is_in_loop = False

    async def complete(
        self, value: Any, arrival: Arrival | None = None, *, keep: bool = True
    ) -> Any:
        """The finished output. A stream gives the list of its items, if they are to be kept."""
        if not self._is_in_loop and (
            inspect.isawaitable(value) or isinstance(value, AsyncIterator)
        ):
            return self._in_loop(self.complete(value, arrival, keep=keep))
        if inspect.isawaitable(value):
            return await self.complete(await value, arrival, keep=keep)
        if _is_stream(value):
            items = await self._drained(value, arrival or (lambda: None), keep or self._keeps_items)
            self._keeps_items = self._keeps_items or _is_pending(items)
            return await self.complete(items) if self._keeps_items else items
        if wait := _waiter(value):
            result = wait()
            return result if result is value else await self.complete(result, arrival, keep=keep)
        return await self._each(value) if _is_pending(value) else value

    async def _each(self, container: Any) -> Any:
        items = list(container.values() if isinstance(container, dict) else container)
        if any(inspect.isawaitable(item) or inspect.isasyncgen(item) for item in items):
            import asyncio

            if not self._is_in_loop:
                return self._in_loop(self._each(container))
            done = list(await asyncio.gather(*map(self._part, items)))
        else:
            done = [await self._part(item) for item in items]
        if all(map(operator.is_, done, items)):  # arrays that were only waited for
            return container
        return dict(zip(container, done, strict=True)) if isinstance(container, dict) else done

    async def _part(self, item: Any) -> Any:
        is_state = _is_stream(item) and not (inspect.isgenerator(item) or inspect.isasyncgen(item))
        return item if is_state else await self.complete(item)

    async def _drained(self, stream: Any, arrival: Arrival, keep: bool) -> list[Any]:
        items: deque[Any] = deque(maxlen=None if keep else 0)
        if isinstance(stream, AsyncIterator):
            count = 0
            async for item in stream:
                if (count := count + 1) <= _TIMED_ITEMS:
                    arrival()
                items.append(item)
                if len(items) > _MOST_ITEMS:
                    break
        else:
            for item in islice(stream, _TIMED_ITEMS):
                arrival()
                items.append(item)
            items.extend(islice(stream, _MOST_ITEMS) if keep else stream)
        if len(items) > _MOST_ITEMS:
            raise InputError(f"the step's stream did not end within {_MOST_ITEMS:,} items")
        return list(items)
