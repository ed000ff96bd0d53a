"""The timed loop."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import repeat
from typing import Any, NamedTuple

clock = time.perf_counter


class Wait(NamedTuple):
    """Given a step's output, `until_done` returns once its work is over."""

    until_done: Callable[[Any], object]
    # Waiting after every call keeps a step's time independent of the calls in a sample.
    every_call: bool = True


def waiter(output: Any, synchronize: Callable[[], object] | None) -> Wait:
    """How to wait for a step that returns outputs like this one."""
    if isinstance(output, Future):
        return Wait(lambda future: future.result())
    if _is_jax(output):
        return Wait(lambda array: array.block_until_ready())
    if isinstance(output, tuple | list) and any(map(_is_jax, output[:8])):
        return Wait(lambda arrays: [array.block_until_ready() for array in filter(_is_jax, arrays)])
    if synchronize is None:
        return Wait(lambda _: None, every_call=False)
    # A step that copies its result to the host has waited; asking again takes microseconds.
    on_host = str(getattr(output, "device", "")) == "cpu"
    return Wait(lambda _: synchronize(), every_call=not on_host)


def _is_jax(value: Any) -> bool:
    return hasattr(value, "block_until_ready")


def time_calls(step: Callable[[], Any], wait: Wait, calls: int) -> float:
    until_done = wait.until_done
    start = clock()
    if wait.every_call:
        for _ in repeat(None, calls):
            until_done(step())
    else:
        for _ in repeat(None, calls):
            step()
        until_done(None)
    return clock() - start
