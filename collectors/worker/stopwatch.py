"""The timed loop."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import repeat
from typing import Any

Wait = Callable[[Any], object]

clock = time.perf_counter


def waiter(output: Any, synchronize: Callable[[], object] | None) -> Wait | None:
    """What ends a step that returns outputs like this one; None if it is over on return."""
    if isinstance(output, Future):
        return lambda future: future.result()
    if hasattr(output, "block_until_ready"):  # JAX
        return lambda array: array.block_until_ready()
    if isinstance(output, tuple | list) and any(
        hasattr(o, "block_until_ready") for o in output[:8]
    ):
        return lambda arrays: [a.block_until_ready() for a in arrays if waiter(a, None)]
    return (lambda _: synchronize()) if synchronize else None


def time_calls(
    step: Callable[[], Any],
    wait: Wait | None,
    calls: int,
) -> float:
    """Waits after every call, so that a step's time does not depend on `calls`."""
    start = clock()
    if wait is None:
        for _ in repeat(None, calls):
            step()
    else:
        for _ in repeat(None, calls):
            wait(step())
    return clock() - start
